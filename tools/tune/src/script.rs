//! What one process did, in terms that hold wherever its mappings are placed.

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_pages::Usage;

use crate::habits::Habits;

/// One process, which becomes one enclave.
#[derive(Clone, Debug, Default)]
pub(crate) struct Script {
    pub regions: Vec<Region>,
    pub steps: Vec<Step>,
    /// Whether there is a [`Step::Warm`].
    pub warms_up: bool,
    pub habits: Habits,
}

/// Addresses that were obtained in one piece, and so must stay in one piece.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub len: Pages,
    pub kind: Kind,
    /// It is a copy that a fork made.
    pub inherited: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Ordinary,
    /// All that the break will ever cover.
    Brk,
    /// One of the heaps that glibc's `malloc` keeps for threads.
    Arena,
    /// A stack whose size the program chose.
    OwnStack,
    /// A stack whose size comes from the stack limit, above a guard of this size.
    LimitStack {
        guard: Pages,
    },
}

impl Region {
    pub fn usage(self) -> Usage {
        match self.kind {
            Kind::OwnStack | Kind::LimitStack { .. } => Usage::Stack,
            Kind::Ordinary | Kind::Brk | Kind::Arena => Usage::Ordinary,
        }
    }

    pub fn is_stack(self) -> bool {
        self.usage() == Usage::Stack
    }
}

/// Part of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub region: usize,
    /// Counted from the region's start.
    pub pages: PageRange,
}

impl Span {
    /// The pages, given where each region was placed.
    pub fn placed(self, starts: &[Page]) -> PageRange {
        PageRange::at(starts[self.region] + Pages(self.pages.start().0), self.pages.len())
    }
}

/// What a new mapping holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Zeroes,
    /// Zeroes with `MAP_NORESERVE`.
    LazyZeroes,
    /// Zeroes with `MAP_SHARED`.
    SharedZeroes,
    /// A file, which an enclave has to read in whole.
    File,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    /// Places the next region, and maps all of it.
    Place(Perm, Source),
    /// Places the next region, which is for the break, and maps none of it.
    PlaceBrk,
    /// Maps over part of a region.
    Map(Span, Perm, Source),
    /// Gives up part of a region.
    Unmap(Span),
    /// Moves the break down, keeping the addresses.
    Shrink(Span),
    Protect(Span, Perm),
    Discard(Span),
    /// Uses pages that have these permissions.
    Touch(Span, Perm),
    /// The next region is these pages, grown by `mremap`. The steps that follow copy and unmap
    /// them, as a runtime must.
    Grow(Span),
    /// The process forks.
    Fork,
    /// The process has this many pages of files mapped, from now on. A rise comes before the steps
    /// that map them and a fall after those that unmap them, so no file passes for anonymous memory.
    Files(Pages),
    /// This many ticks pass.
    Wait(u64),
    /// The warm-up is over. What the steps before this one cost is left out.
    Warm,
}

impl Step {
    pub fn span_mut(&mut self) -> Option<&mut Span> {
        match self {
            Self::Map(span, ..)
            | Self::Unmap(span)
            | Self::Shrink(span)
            | Self::Protect(span, _)
            | Self::Discard(span)
            | Self::Grow(span)
            | Self::Touch(span, _) => Some(span),
            Self::Place(..)
            | Self::PlaceBrk
            | Self::Fork
            | Self::Files(_)
            | Self::Wait(_)
            | Self::Warm => None,
        }
    }
}
