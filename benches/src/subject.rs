//! What the benchmarks of the tuner share: a recorded workload, a grid of policies, and tuning.

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use ringfort_base::Pages;
use ringfort_bench::{Recorded, Scale, Workload, cpu};
use ringfort_pages::{Keep, Policy};
use ringfort_record::Recording;
use ringfort_sgx_model::Driver;
use ringfort_tune::{Advice, Choice, Costs, Goal, Program, Question, Setup, Tally, replay};

/// A workload that is ready to be replayed.
pub struct Subject {
    pub name: &'static str,
    pub recorded: Recorded,
    pub program: Program,
}

impl Subject {
    pub fn new(workload: &Workload) -> Result<Self> {
        let recorded = workload.build(Scale::FULL)?.recorded()?;
        let program = Program::new(std::slice::from_ref(&recorded.recording))?;
        Ok(Self { name: workload.name, recorded, program })
    }

    /// Replays on the stock driver, in the smallest enclave that will do.
    pub fn replay(&self, policy: Policy) -> Result<Tally> {
        Ok(replay(&self.program, policy, Setup::default())?)
    }
}

/// The likeliest time spent managing memory.
pub fn run_ms(tally: &Tally) -> f64 {
    Costs::default().run_ms(&tally.counts).middle
}

/// `static`, and every combination of these pools, ten ways to commit and five limits on kept pages.
pub fn grid(pools: &[Pages]) -> impl Iterator<Item = Policy> {
    let batch = Policy { batch: true, ..Policy::EDMM };
    let windows = [1, 4, 8, 32, 64, 128, 512].map(NonZeroU32::new);
    let modes = [Policy::AUTO, Policy::EDMM, batch].into_iter();
    let limits =
        [Keep::Size(Pages::mib(32)), Keep::Percent(5), Keep::Percent(15), Keep::Percent(100)];
    let policies = modes
        .chain(windows.map(|demand| Policy { demand, ..batch }))
        .flat_map(|mode| pools.iter().map(move |&pre| Policy { pre, ..mode }))
        .flat_map(move |policy| {
            let keeps = [None].into_iter().chain(limits.map(Some));
            keeps.map(move |keep| Policy { keep, ..policy })
        });
    policies.chain([Policy::STATIC])
}

/// Opens a recording and does all that `ringfort tune` does with it. Returns the page manager's
/// choice and the CPU time of it all.
pub fn tune(path: &Path, goal: &Goal, driver: Driver) -> Result<(Choice, Duration)> {
    let start = cpu::thread()?;
    let question = Question { goal: *goal, driver, ..Question::default() };
    let advice = Advice::new(&[Recording::open(path)?], &question, &mut |_| ())?;
    Ok((advice.choice, cpu::thread()?.saturating_sub(start)))
}
