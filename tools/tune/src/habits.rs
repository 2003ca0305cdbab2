//! What a process did natively that its steps do not show, and that a runtime or a finding asks.

use std::ops::Range;
use std::time::Duration;

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_record::{AddressSpace, Backing, Event};

use crate::lower::everything;

/// The size and alignment of glibc's heaps for threads (`HEAP_MAX_SIZE` in `arena.c`).
pub(crate) const ARENA: Pages = Pages::mib(64);
/// An executable that is not position-independent lies below this page.
const LOW_ADDRESSES: Page = Page::containing(1 << 32);
/// The last three levels of the page summary that Go's runtime reserves as it starts
/// (`mpagealloc_64bit.go`).
const GO_SUMMARY: [Pages; 3] = [Pages::mib(8), Pages::mib(64), Pages::mib(512)];

/// A language runtime whose settings are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Go,
    Java,
    Node,
    Python,
}

impl Language {
    fn named(program: &str) -> Option<Self> {
        match program {
            "java" => Some(Self::Java),
            "node" | "nodejs" => Some(Self::Node),
            _ if program.starts_with("python") => Some(Self::Python),
            _ => None,
        }
    }
}

/// How a process came from its parent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Birth {
    /// The accessible memory that it was given a copy of.
    pub copied: Pages,
    /// The part of that which was writable and meant to be shared.
    pub shared: Pages,
    /// It went on to run a program, so it had no use for the copy.
    pub spawned: bool,
}

/// Buffers that grew by `mremap`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Growths {
    pub count: u64,
    /// The sum of their old sizes.
    pub copied: Pages,
    /// The largest old size.
    pub largest: Pages,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Habits {
    pub name: String,
    /// What the user called the first program. Its file may have another name, behind a link.
    called: Option<String>,
    pub language: Option<Language>,
    pub fixed_executable: bool,
    /// `None` for a run's first process.
    pub birth: Option<Birth>,
    /// The most threads at once.
    pub threads: u32,
    pub growths: Growths,
    /// The touched pages that it discarded, in all.
    pub discarded: Pages,
    /// Whether it used a page that was mapped with `MAP_NORESERVE`.
    pub uses_no_reserve: bool,
    /// The program that it was running when it last forked, if it has since run another.
    pub wrapper: Option<String>,
    has_forked: bool,
    /// Each change in the amount of touched memory, with its time.
    touched: Vec<(Duration, Pages)>,
    last_reservations: [Pages; 3],
}

impl Habits {
    /// The habits of a run's first process.
    pub fn first(program: &str) -> Self {
        Self { called: Some(program.into()), ..Self::default() }
    }

    /// The habits of a new child, whose parent's memory is `space`.
    pub fn child(&self, space: &AddressSpace) -> Self {
        let shared = space
            .mappings_in(everything())
            .filter(|(_, mapping)| mapping.shared && mapping.perm.contains(Perm::WRITE));
        let birth = Birth {
            copied: space.mapped() - space.inaccessible(),
            shared: shared.map(|(range, _)| range.len()).sum(),
            spawned: false,
        };
        Self {
            name: self.name.clone(),
            language: self.language,
            fixed_executable: self.fixed_executable,
            birth: Some(birth),
            threads: 1,
            ..Self::default()
        }
    }

    /// Notes an event that is about to change `space`.
    pub fn before(&mut self, event: &Event, space: &AddressSpace) {
        match *event {
            Event::Exec { ref name, .. } => {
                let new = self.called.take().unwrap_or_else(|| name.clone());
                let old = std::mem::replace(&mut self.name, new);
                if std::mem::take(&mut self.has_forked) {
                    self.wrapper = Some(old);
                }
                self.language = Language::named(name);
                self.fixed_executable = false;
                self.birth = self.birth.map(|birth| Birth { spawned: true, ..birth });
            }
            Event::Fork => (self.has_forked, self.wrapper) = (true, None),
            Event::Map(range, mapping) if mapping.backing == Backing::File => {
                self.fixed_executable |= range.start() < LOW_ADDRESSES;
            }
            Event::Map(range, mapping) if mapping.perm == Perm::NONE => {
                let [_, second, third] = self.last_reservations;
                self.last_reservations = [second, third, range.len()];
                if self.last_reservations == GO_SUMMARY {
                    self.language = Some(Language::Go);
                }
            }
            Event::Remap { from, to } if to.len() > from.len() => {
                self.growths.count += 1;
                self.growths.copied += from.len();
                self.growths.largest = self.growths.largest.max(from.len());
            }
            Event::Discard(range) => {
                self.discarded += space.touched_in(range).map(PageRange::len).sum();
            }
            Event::Touch(range) if !self.uses_no_reserve => {
                self.uses_no_reserve = space.mappings_in(range).any(|(_, m)| m.no_reserve);
            }
            _ => {}
        }
    }

    /// Notes what an event at `time` left.
    pub fn after(&mut self, time: Duration, space: &AddressSpace) {
        self.threads = self.threads.max(space.threads());
        if self.touched.last().is_none_or(|&(_, last)| last != space.touched()) {
            self.touched.push((time, space.touched()));
        }
    }

    /// Each amount of touched memory that it had during `times`.
    pub fn touched_in(&self, times: Range<Duration>) -> impl Iterator<Item = Pages> {
        let until = |time| self.touched.partition_point(|&(at, _)| at <= time);
        let changes = &self.touched[until(times.start).saturating_sub(1)..until(times.end)];
        changes.iter().map(|&(_, touched)| touched)
    }

    /// The peak of touched memory up to `time`.
    pub fn peak_by(&self, time: Duration) -> Pages {
        self.touched_in(Duration::ZERO..time).max().unwrap_or_default()
    }

    /// Its birth, if it is a child that kept running its parent's program.
    pub fn true_fork(&self) -> Option<Birth> {
        self.birth.filter(|birth| !birth.spawned)
    }
}

/// Whether giving `range` these permissions is the last step of glibc's `new_heap`: the start of an
/// aligned reservation becomes writable.
pub(crate) fn starts_arena(range: PageRange, perm: Perm, space: &AddressSpace) -> bool {
    let heap = PageRange::at(range.start(), ARENA);
    let reserved = || {
        let first = space.mappings_in(heap).next();
        first.is_some_and(|(part, m)| part == heap && m.no_reserve && m.perm == Perm::NONE)
    };
    perm == Perm::RW && range.start().0.is_multiple_of(ARENA.0) && reserved()
}
