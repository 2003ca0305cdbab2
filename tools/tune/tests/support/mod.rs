//! Small recordings, written by hand or drawn at random.

#![allow(dead_code, reason = "each test crate uses a part")]

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_record::{Backing, Entry, Event, Mapping, Outcome, ProcessId, Recording};

/// A recording in the making.
pub struct Run {
    entries: Vec<Entry>,
    time: Duration,
    process: ProcessId,
    newest: ProcessId,
    unused: Page,
}

impl Run {
    pub fn new() -> Self {
        let (time, first) = (Duration::ZERO, ProcessId(0));
        let mut run = Self {
            entries: Vec::new(),
            time,
            process: first,
            newest: first,
            unused: Page(1 << 20),
        };
        run.push(exec());
        run
    }

    /// A run whose program is linked dynamically, and so can load a library.
    pub fn dynamic() -> Self {
        let mut run = Self::new();
        for _ in ["the program", "the loader"] {
            run.map(Pages(1), Backing::File, Perm::READ | Perm::EXEC);
        }
        run
    }

    pub fn wait(&mut self, time: Duration) {
        self.time += time;
    }

    pub fn push(&mut self, event: Event) {
        self.newest.0 += u32::from(event == Event::Fork);
        self.entries.push(Entry { time: self.time, process: self.process, event });
    }

    /// Maps addresses that have not been used before.
    pub fn map(&mut self, len: Pages, backing: Backing, perm: Perm) -> PageRange {
        let range = PageRange::at(self.unused, len);
        self.unused = range.end() + Pages(1);
        self.push(Event::Map(range, mapping(backing, perm)));
        range
    }

    /// Maps memory and touches all of it.
    pub fn allocate(&mut self, len: Pages) -> PageRange {
        let range = self.map(len, Backing::Anonymous, Perm::RW);
        self.push(Event::Touch(range));
        range
    }

    /// Forks a child that does `body` and exits.
    pub fn child(&mut self, body: impl FnOnce(&mut Self)) {
        self.push(Event::Fork);
        let parent = std::mem::replace(&mut self.process, self.newest);
        body(self);
        self.push(Event::Exit);
        self.process = parent;
    }

    /// Ends the run, and passes it through a file so that it is one which the reader accepts.
    pub fn finish(mut self) -> Recording {
        self.push(Event::Exit);
        let recording = Recording {
            program: "test".into(),
            cores: 1,
            entries: self.entries,
            samples: Vec::new(),
            outcome: Outcome::Exited(0),
            wall_time: self.time,
            cpu_time: Duration::ZERO,
        };
        let mut file = Vec::new();
        recording.write(&mut file).expect("the recording keeps the rules");
        Recording::read(file.as_slice()).expect("what was written can be read")
    }
}

pub fn exec() -> Event {
    Event::Exec { name: "test".into(), stack_limit: Some(Pages::mib(8)) }
}

pub fn mapping(backing: Backing, perm: Perm) -> Mapping {
    Mapping { backing, perm, shared: false, no_reserve: false }
}

/// Seeded, with a number of cases that is `divisor` times less than usual.
pub fn config(divisor: u32) -> ProptestConfig {
    let usual = ProptestConfig::default();
    ProptestConfig {
        cases: usual.cases.div_ceil(divisor),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..usual
    }
}

/// What a program does next. Most act on some eighths of an earlier mapping.
#[derive(Clone, Debug)]
enum Deed {
    Map(Pages, Backing, Perm),
    Touch { stride: usize },
    Unmap,
    Protect(Perm),
    Discard,
    Fork,
    Wait(Duration),
}

/// Programs that behave as real ones might.
pub fn programs() -> impl Strategy<Value = Recording> {
    let len = || prop_oneof![1..40u64, 1..1500u64].prop_map(Pages);
    let perm = || prop_oneof![4 => Just(Perm::RW), 1 => Just(Perm::READ), 1 => Just(Perm::NONE)];
    let backing = prop_oneof![
        6 => Just(Backing::Anonymous),
        2 => Just(Backing::File),
        1 => Just(Backing::ThreadStack),
    ];
    let deed = prop_oneof![
        12 => (len(), backing, perm()).prop_map(|(len, backing, perm)| Deed::Map(len, backing, perm)),
        16 => Just(Deed::Touch { stride: 1 }),
        2 => (2..40usize).prop_map(|stride| Deed::Touch { stride }),
        8 => Just(Deed::Unmap),
        3 => perm().prop_map(Deed::Protect),
        3 => Just(Deed::Discard),
        1 => Just(Deed::Fork),
        1 => (1..12u64).prop_map(|seconds| Deed::Wait(Duration::from_secs(seconds))),
    ];
    let eighths = prop_oneof![2 => Just((0, 8)), 1 => (0..8u64, 1..8u64)];
    prop::collection::vec((deed, 0..4usize, eighths), 1..50).prop_map(|deeds| {
        let mut run = Run::dynamic();
        let mut ranges = vec![run.allocate(Pages(8))];
        for (deed, age, (skipped, taken)) in deeds {
            let whole = ranges[ranges.len().saturating_sub(age + 1)];
            let part = whole.from_page(whole.start() + Pages(whole.len().0 * skipped / 8));
            let part = part.first(Pages((whole.len().0 * taken).div_ceil(8)));
            match deed {
                Deed::Map(len, backing, perm) => ranges.push(run.map(len, backing, perm)),
                Deed::Touch { stride: 1 } => run.push(Event::Touch(part)),
                Deed::Touch { stride } => {
                    for page in part.pages().step_by(stride) {
                        run.push(Event::Touch(PageRange::single(page)));
                    }
                }
                Deed::Unmap => run.push(Event::Unmap(part)),
                Deed::Protect(perm) => run.push(Event::Protect(part, perm)),
                Deed::Discard => run.push(Event::Discard(part)),
                Deed::Fork => run.child(|child| child.push(Event::Touch(part))),
                Deed::Wait(time) => run.wait(time),
            }
        }
        run.finish()
    })
}

/// Any events on any ranges, however senseless, as long as the reader accepts them.
pub fn nonsense() -> impl Strategy<Value = Recording> {
    const END: u64 = 1 << 44;
    let start = || prop_oneof![8 => 0..40u64, 1 => 4000..4040u64, 1 => END - 40..END];
    let len = || prop_oneof![60 => 1..20u64, 8 => 1..5000u64, 1 => 1 << 32..END];
    let range =
        || (start(), len()).prop_map(|(at, len)| PageRange::new(Page(at), Page(END.min(at + len))));
    let perm = || prop_oneof![Just(Perm::RW), (0..8u8).prop_map(Perm::from_bits_retain)];
    let backing = prop::sample::select(
        &[
            Backing::Anonymous,
            Backing::File,
            Backing::Brk,
            Backing::MainStack,
            Backing::ThreadStack,
        ][..],
    );
    let limit = prop::option::of(prop_oneof![0..20u64, Just(END)].prop_map(Pages));
    let event = prop_oneof![
        8 => (range(), backing, perm()).prop_map(|(at, what, perm)| Event::Map(at, mapping(what, perm))),
        6 => range().prop_map(Event::Touch),
        3 => range().prop_map(Event::Unmap),
        2 => range().prop_map(Event::Discard),
        3 => (range(), perm()).prop_map(|(range, perm)| Event::Protect(range, perm)),
        2 => (range(), range()).prop_map(|(from, to)| Event::Remap { from, to }),
        1 => limit.prop_map(|stack_limit| Event::Exec { name: "test".into(), stack_limit }),
        1 => start().prop_map(|page| Event::ThreadStart { stack: Page(page) }),
        1 => Just(Event::Fork),
    ];
    let pause = prop_oneof![20 => Just(0), 2 => 0..20u64, 1 => Just(1 << 36)];
    prop::collection::vec((event, pause), 1..30).prop_map(|events| {
        let mut run = Run::new();
        for (event, seconds) in events {
            run.time += Duration::from_secs(seconds);
            run.push(event);
        }
        run.finish()
    })
}
