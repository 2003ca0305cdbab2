//! Recordings, made ready to be replayed many times.

use std::ops::Range;
use std::time::Duration;

use ringfort_base::Pages;
use ringfort_record::{Event, Peaks, Recording};

use crate::extent::Extent;
use crate::habits::Language;
use crate::host::Trend;
use crate::lower::Lowering;
use crate::replay::ReplayError;
use crate::script::{Kind, Script};
use crate::{impact, stacks};

/// How production differs from the recorded runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Production {
    /// The host's cores. By default, those of each run.
    pub cores: Option<u32>,
    /// The start of each run, whose running costs do not matter. Sizes still cover it.
    pub warm_up: Duration,
}

/// The runs of one program. Costs add up over them, and peaks are those of the largest.
pub struct Program {
    /// Every process of every run. The first is the first run's first.
    pub(crate) scripts: Vec<Script>,
    /// When each process lived, counted in the entries of all runs.
    lives: Vec<Range<usize>>,
    pub(crate) extent: Extent,
    /// The CPU time of the runs, which bounds the effort worth spending on them.
    pub(crate) cpu_time: Duration,
    /// The peaks of the native runs.
    pub peaks: Peaks,
    /// The most threads of one process in production.
    pub threads: u32,
    /// Harmony's impact score, from 0 to 1.
    pub impact_score: f64,
    /// The most that was used of the main stack, or of a thread stack of the default size.
    pub stack_depth: Pages,
    /// The size that those stacks are given in every replay.
    pub stack_size: Pages,
    /// The most that was used of any stack.
    pub any_stack_depth: Pages,
    /// The furthest that the break moved.
    pub peak_brk: Pages,
}

impl Program {
    /// Prepares some recordings of one program, as they were run.
    ///
    /// # Errors
    ///
    /// A process maps more than the largest enclave could hold.
    pub fn new(recordings: &[Recording]) -> Result<Self, ReplayError> {
        Self::in_production(recordings, Production::default())
    }

    /// Prepares some recordings of one program, as they would be in `production`.
    ///
    /// # Errors
    ///
    /// As [`Self::new`].
    pub fn in_production(
        recordings: &[Recording],
        production: Production,
    ) -> Result<Self, ReplayError> {
        let peaks: Vec<_> = recordings.iter().map(Recording::peaks).collect();
        let samples: Vec<_> =
            recordings.iter().zip(&peaks).map(|(run, peaks)| (run.cores, peaks.threads)).collect();
        let trend = production.cores.map(|cores| Trend::new(cores, &samples));

        let (mut scripts, mut ledgers, mut lives) = (Vec::new(), Vec::new(), Vec::new());
        let mut entries_before = 0;
        for recording in recordings {
            for (lowering, life) in lower(recording, production.warm_up) {
                let (mut script, ledger) = lowering.finish();
                if let Some(trend) = trend {
                    trend.apply(&mut script, recording.cores);
                }
                scripts.push(script);
                ledgers.push(ledger);
                lives.push(entries_before + life.start..entries_before + life.end);
            }
            entries_before += recording.entries.len();
        }

        let most = |of: fn(&Script) -> Pages| scripts.iter().map(of).max().unwrap_or_default();
        let (stack_depth, any_stack_depth) = (most(stacks::depth), most(stacks::any_depth));
        let peak_brk = most(peak_brk);
        let stack_size = stacks::size_for(stack_depth).max(stacks::SMALLEST);
        for script in &mut scripts {
            stacks::resize(script, stack_size);
        }
        Ok(Self {
            lives,
            extent: Extent::of(&scripts)?,
            cpu_time: recordings
                .iter()
                .fold(Duration::ZERO, |t, run| t.saturating_add(run.cpu_time)),
            peaks: peaks.into_iter().fold(Peaks::default(), larger),
            threads: scripts.iter().map(|script| script.habits.threads).max().unwrap_or(1),
            impact_score: impact::score(&ledgers),
            stack_depth,
            stack_size,
            any_stack_depth,
            peak_brk,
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

    /// The number of recorded runs.
    pub(crate) fn runs(&self) -> u64 {
        self.scripts.iter().filter(|script| script.habits.birth.is_none()).count() as u64
    }

    /// Whether some events are left out, as a warm-up's.
    pub(crate) fn warms_up(&self) -> bool {
        self.scripts[0].warms_up
    }

    pub(crate) fn speaks(&self, language: Language) -> bool {
        self.scripts.iter().any(|script| script.habits.language == Some(language))
    }

    /// The highest sum of `need` over the processes that were alive at once.
    pub(crate) fn together(&self, need: impl Fn(&Script) -> u64) -> u64 {
        let needs = self.scripts.iter().map(need).zip(&self.lives);
        let mut changes: Vec<_> = needs
            .flat_map(|(need, life)| [(life.start, true, need), (life.end, false, need)])
            .collect();
        changes.sort_unstable();
        let sums = changes.into_iter().scan(0, |sum, (_, starts, need)| {
            *sum = if starts { *sum + need } else { *sum - need };
            Some(*sum)
        });
        sums.max().unwrap_or_default()
    }
}

/// Each process of a run, with the entries from its birth to its last.
fn lower(recording: &Recording, warm_up: Duration) -> Vec<(Lowering, Range<usize>)> {
    let end = recording.entries.len().max(1);
    let mut processes = vec![(Lowering::first(&recording.program, warm_up), 0..end)];
    for (position, entry) in recording.entries.iter().enumerate() {
        let (process, life) = &mut processes[entry.process.0 as usize];
        process.take(entry.time, &entry.event);
        match entry.event {
            Event::Exit => life.end = position + 1,
            Event::Fork => {
                let child = process.fork();
                processes.push((child, position..end));
            }
            _ => {}
        }
    }
    processes
}

fn peak_brk(script: &Script) -> Pages {
    let breaks = script.regions.iter().filter(|region| region.kind == Kind::Brk);
    breaks.map(|region| region.len).max().unwrap_or_default()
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
