//! Whether the tuner finds the best policy, and what that costs.

use std::time::Duration;

use anyhow::Result;
use ringfort_base::Pages;
use ringfort_bench::report::{Table, Target};
use ringfort_bench::{stats, workloads};
use ringfort_sgx_model::Driver;
use ringfort_tune::{Costs, Goal, Objective, Setup, Tally, replay};

use crate::subject::{Subject, grid, tune};

const OBJECTIVES: [Objective; 4] =
    [Objective::Total, Objective::Startup, Objective::Memory, Objective::Harmony];
const POOLS_MIB: [u64; 8] = [0, 16, 64, 128, 256, 512, 1024, 2048];
/// Only a run this long is promised to cost more to record than to tune.
const LONG_RUN: Duration = Duration::from_secs(2);

/// Each objective with no limit, with either and with both. The limits bind: there is time to load
/// half of what is touched, and memory for a tenth more than the least that will do.
fn goals(subject: &Subject) -> Result<Vec<Goal>> {
    let least = subject.replay("edmm+demand".parse()?)?.peak_committed;
    let memory = least + Pages(least.0 / 10);
    let half = Costs::default().startup_ms(Pages(subject.program.peaks.touched.0 / 2));
    let startup = Duration::from_secs_f64(half.middle / 1e3);
    let limits =
        [(None, None), (Some(startup), None), (None, Some(memory)), (Some(startup), Some(memory))];
    let with_limits = |objective| {
        limits.map(|(max_startup, max_memory)| Goal {
            objective,
            max_startup,
            max_memory,
            ..Goal::default()
        })
    };
    Ok(OBJECTIVES.into_iter().flat_map(with_limits).collect())
}

/// Infinite if a limit is broken.
fn objective(goal: &Goal, tally: &Tally) -> f64 {
    let score = goal.score(tally);
    if score.excess > 0.0 { f64::INFINITY } else { score.objective }
}

/// One goal on one driver.
struct Case {
    /// The objective of the tuner's choice, over the best in the grid.
    ratio: f64,
    seconds: f64,
}

fn cases(subject: &Subject, driver: Driver) -> Result<Vec<Case>> {
    let (pools, setup) = (POOLS_MIB.map(Pages::mib), Setup { enclave_size: None, driver });
    let tallies = grid(&pools).map(|policy| replay(&subject.program, policy, setup));
    let tallies = tallies.collect::<Result<Vec<_>, _>>()?;
    let case = |goal: &Goal| {
        let (choice, time) = tune(&subject.recorded.path, goal, driver)?;
        let scores: Vec<_> = tallies.iter().map(|tally| objective(goal, tally)).collect();
        let ratio = objective(goal, &choice.tally) / stats::min(&scores);
        Ok(Case { ratio, seconds: time.as_secs_f64() })
    };
    goals(subject)?.iter().map(case).collect()
}

pub fn run() -> Result<Vec<Target>> {
    let mut table = Table::new([
        "Workload",
        "Choice over grid, best",
        "Worst",
        "Recording, s",
        "Tuning, s",
        "Slowest goal, s",
        "Ratio",
    ]);
    let (mut ratios, mut costs) = (Vec::new(), Vec::new());
    for workload in workloads() {
        let subject = Subject::new(workload)?;
        let recorded = &subject.recorded;
        let both = [cases(&subject, Driver::Stock)?, cases(&subject, Driver::Batch)?];
        let (own, times): (Vec<_>, Vec<_>) =
            both.iter().flatten().map(|case| (case.ratio, case.seconds)).unzip();
        let cost = stats::max(&times) / recorded.cpu_time.as_secs_f64();
        table.row([
            workload.name.into(),
            format!("{:.4}", stats::min(&own)),
            format!("{:.4}", stats::max(&own)),
            format!("{:.2}", recorded.cpu_time.as_secs_f64()),
            format!("{:.2}", times[0]),
            format!("{:.2}", stats::max(&times)),
            format!("{cost:.2}"),
        ]);
        ratios.extend(own);
        costs.extend((recorded.recording.wall_time >= LONG_RUN).then_some(cost));
    }
    println!("{table}");
    Ok(vec![
        Target::at_most(
            "Score of the choice over the grid's best, worst",
            stats::max(&ratios),
            1.0,
        ),
        Target::below("Tuning over recording CPU time, worst", stats::max(&costs), 1.0),
    ])
}
