//! What `auto` saves over eager EDMM, and how near it comes to a policy that was tuned by hand.

use std::time::Duration;

use anyhow::{Context, Result};
use ringfort_base::Pages;
use ringfort_bench::report::{Table, Target, mib};
use ringfort_bench::{stats, workloads};
use ringfort_pages::{Base, Policy};
use ringfort_record::{Event, Recording};
use ringfort_tune::{Program, Setup, Tally, replay};

use crate::subject::{Subject, grid, run_ms};

/// Smaller programs are mostly their libraries.
const LEAST_TOUCHED: Pages = Pages::mib(32);
const IDLE: Duration = Duration::from_secs(10);

struct Figures {
    name: &'static str,
    touched: Pages,
    eager: Tally,
    auto: Tally,
    /// Under `auto`, with some idle time before each process ends.
    rested: Tally,
    /// The fastest `edmm` policy without a pool, and its time.
    rival: (Policy, f64),
}

impl Figures {
    fn count(subject: &Subject) -> Result<Self> {
        let rivals = grid(&[Pages::ZERO]).filter(|policy| policy.base == Base::Edmm);
        let timed = rivals.map(|policy| Ok((policy, run_ms(&subject.replay(policy)?))));
        let rival =
            timed.collect::<Result<Vec<_>>>()?.into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
        let rested = Program::new(&[with_idle_end(subject.recorded.recording.clone())])?;
        Ok(Self {
            name: subject.name,
            touched: subject.program.peaks.touched,
            eager: subject.replay(Policy::EDMM)?,
            auto: subject.replay(Policy::AUTO)?,
            rested: replay(&rested, Policy::AUTO, Setup::default())?,
            rival: rival.context("the grid is empty")?,
        })
    }

    fn exit_gain(&self) -> f64 {
        self.eager.counts.exits() as f64 / self.auto.counts.exits() as f64
    }

    fn time_ratio(&self) -> f64 {
        run_ms(&self.auto) / self.rival.1
    }

    fn peak_ratio(&self) -> f64 {
        self.auto.peak_anonymous.0 as f64 / self.touched.0 as f64
    }

    fn returned(&self) -> Pages {
        Pages(self.rested.counts.eremove - self.auto.counts.eremove)
    }

    /// Discarded pages that prove to have been written again are in use, and count on neither side.
    fn returned_percent(&self) -> f64 {
        match self.returned() + self.rested.kept {
            Pages::ZERO => 100.0,
            unused => 100.0 * self.returned().0 as f64 / unused.0 as f64,
        }
    }
}

fn with_idle_end(mut recording: Recording) -> Recording {
    for entry in recording.entries.iter_mut().filter(|entry| entry.event == Event::Exit) {
        entry.time += IDLE;
    }
    recording.entries.sort_by_key(|entry| entry.time);
    recording
}

pub fn run() -> Result<Vec<Target>> {
    let mut all = Vec::new();
    for workload in workloads() {
        let subject = Subject::new(workload)?;
        if subject.program.peaks.touched > LEAST_TOUCHED {
            all.push(Figures::count(&subject)?);
        }
    }
    println!("{}\n{}", times(&all), memory(&all));

    let each = |figure: fn(&Figures) -> f64| all.iter().map(figure).collect::<Vec<_>>();
    let gains = each(Figures::exit_gain);
    Ok(vec![
        Target::at_least(
            "Exits of edmm over auto, geometric mean",
            stats::geometric_mean(&gains),
            20.0,
        ),
        Target::at_least("Exits of edmm over auto, worst", stats::min(&gains), 10.0),
        Target::at_most(
            "Run time of auto over the best edmm policy, worst",
            stats::max(&each(Figures::time_ratio)),
            1.1,
        ),
        Target::at_most(
            "Committed over touched peak, worst",
            stats::max(&each(Figures::peak_ratio)),
            1.3,
        ),
        Target::at_least(
            "Percent of kept pages back after 10 idle seconds, worst",
            stats::min(&each(Figures::returned_percent)),
            90.0,
        ),
    ])
}

fn times(all: &[Figures]) -> Table {
    let mut table = Table::new([
        "Workload",
        "Exits, edmm",
        "Exits, auto",
        "Ratio",
        "Best edmm policy",
        "Its run, ms",
        "auto's run, ms",
        "Ratio",
    ]);
    for figures in all {
        table.row([
            figures.name.into(),
            figures.eager.counts.exits().to_string(),
            figures.auto.counts.exits().to_string(),
            format!("{:.1}", figures.exit_gain()),
            figures.rival.0.to_string(),
            format!("{:.0}", figures.rival.1),
            format!("{:.0}", run_ms(&figures.auto)),
            format!("{:.3}", figures.time_ratio()),
        ]);
    }
    table
}

fn memory(all: &[Figures]) -> Table {
    let mut table = Table::new([
        "Workload",
        "Touched, MiB",
        "Committed, MiB",
        "Ratio",
        "Kept at the end, MiB",
        "Back in 10 s, MiB",
        "Still kept, MiB",
    ]);
    for figures in all {
        table.row([
            figures.name.into(),
            mib(figures.touched),
            mib(figures.auto.peak_anonymous),
            format!("{:.3}", figures.peak_ratio()),
            mib(figures.auto.kept),
            mib(figures.returned()),
            mib(figures.rested.kept),
        ]);
    }
    table
}
