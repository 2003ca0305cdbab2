//! Recordings, made ready to be replayed many times.

use std::time::Duration;

use ringfort_base::Pages;
use ringfort_record::{Event, Peaks, Recording};

use crate::extent::Extent;
use crate::lower::Lowering;
use crate::replay::ReplayError;
use crate::script::{Kind, Script};
use crate::{impact, stacks};

/// The runs of one program. Costs add up over them, and peaks are those of the largest.
pub struct Program {
    /// Every process of every run. The first is the first run's first.
    pub(crate) scripts: Vec<Script>,
    pub(crate) extent: Extent,
    /// The CPU time of the runs, which bounds the effort worth spending on them.
    pub(crate) cpu_time: Duration,
    /// The peaks of the native runs.
    pub peaks: Peaks,
    /// Harmony's impact score, from 0 to 1.
    pub impact_score: f64,
    /// The most that was used of the main stack, or of a thread stack of the default size.
    pub stack_depth: Pages,
    /// The size that those stacks are given in every replay.
    pub stack_size: Pages,
    /// The furthest that the break moved.
    pub peak_brk: Pages,
    /// Whether it runs a JVM, which handles its own memory faults.
    pub(crate) runs_java: bool,
}

impl Program {
    /// Prepares some recordings of one program.
    ///
    /// # Errors
    ///
    /// A process maps more than the largest enclave could hold.
    pub fn new(recordings: &[Recording]) -> Result<Self, ReplayError> {
        let processes = recordings.iter().flat_map(lower);
        let (mut scripts, ledgers): (Vec<_>, Vec<_>) = processes.map(Lowering::finish).unzip();
        let stack_depth = scripts.iter().map(stacks::depth).max().unwrap_or_default();
        let stack_size = stacks::size_for(stack_depth);
        for script in &mut scripts {
            stacks::resize(script, stack_size);
        }
        let regions = scripts.iter().flat_map(|script| &script.regions);
        let breaks = regions.filter(|region| region.kind == Kind::Brk).map(|region| region.len);
        let mut events = recordings.iter().flat_map(|run| &run.entries).map(|entry| &entry.event);
        Ok(Self {
            extent: Extent::of(&scripts)?,
            cpu_time: recordings
                .iter()
                .fold(Duration::ZERO, |t, run| t.saturating_add(run.cpu_time)),
            peaks: recordings.iter().map(Recording::peaks).fold(Peaks::default(), larger),
            impact_score: impact::score(&ledgers),
            stack_depth,
            stack_size,
            peak_brk: breaks.max().unwrap_or_default(),
            runs_java: events.any(|e| matches!(e, Event::Exec { name, .. } if name == "java")),
            scripts,
        })
    }

    /// The addresses that the page manager needs for the largest process, holes included.
    pub fn needed(&self) -> Pages {
        self.extent.low + self.extent.high
    }

    /// The smallest pool that holds every mapping but stacks and large reservations.
    pub fn full_pool(&self) -> Pages {
        self.extent.low
    }

    /// The number of processes, each of which is an enclave.
    pub fn enclaves(&self) -> usize {
        self.scripts.len()
    }
}

fn lower(recording: &Recording) -> Vec<Lowering> {
    let mut processes = vec![Lowering::default()];
    for entry in &recording.entries {
        let process = &mut processes[entry.process.0 as usize];
        process.advance(entry.time);
        if entry.event == Event::Fork {
            let child = process.fork();
            processes.push(child);
        } else {
            process.apply(&entry.event);
        }
    }
    processes
}

fn larger(a: Peaks, b: Peaks) -> Peaks {
    Peaks {
        mapped: a.mapped.max(b.mapped),
        inaccessible: a.inaccessible.max(b.inaccessible),
        touched: a.touched.max(b.touched),
        threads: a.threads.max(b.threads),
        processes: a.processes.max(b.processes),
    }
}
