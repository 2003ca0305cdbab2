//! The runtimes that have a heap, a stack for each thread and no `mmap`: the Intel SGX SDK, Open
//! Enclave, EGo and Fortanix EDP.
//!
//! Whatever a native run makes accessible, other than files and stacks, would come from that heap.
//! It is placed by first fit, which stands in for their `dlmalloc`. Only the SDK has EDMM: its
//! `sbrk` commits at once above the static heap, and trims at once (`sbrk.c`, `malloc.c`).

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_config::{Limits, Runtime};
use ringfort_sgx_model::Counts;

use super::blocks::{Blocks, Move};
use super::sizing::rounded;
use super::space::{depth, reaches};
use super::{Draws, Fit, Margin, Plan, Plans, Rules, Sizing, static_sizes};
use crate::script::{Script, Source, Span, Step};
use crate::{Program, Tally, stacks};

/// `dlmalloc` shrinks the heap once this much at its top is free.
const TRIM_THRESHOLD: Pages = Pages::mib(2);
/// A thread's TCS, saved state and thread-local pages.
const THREAD_PAGES: Pages = Pages(5);
/// With EDMM unused addresses are free, so the ceiling is this many times the need.
const CEILING_FACTOR: u64 = 4;

pub(super) struct HeapOnly {
    runtime: Runtime,
    /// The runtime's default, or what its samples use.
    least_stack: Pages,
    /// The heap's size is a multiple of this.
    unit: Pages,
    /// An allowance for what the runtime takes from the heap.
    own_share: Pages,
}

pub(super) const SDK: HeapOnly = HeapOnly::new(Runtime::SgxSdk, Pages(64));
pub(super) const OPEN_ENCLAVE: HeapOnly = HeapOnly::new(Runtime::OpenEnclave, Pages(64));
pub(super) const FORTANIX: HeapOnly = HeapOnly::new(Runtime::Fortanix, Pages(32));
/// Its heap also holds its in-memory file system and the start of Go's runtime.
pub(super) const EGO: HeapOnly = HeapOnly {
    unit: Pages::mib(1),
    own_share: Pages::mib(16),
    ..HeapOnly::new(Runtime::Ego, Pages::mib(4))
};

impl HeapOnly {
    const fn new(runtime: Runtime, least_stack: Pages) -> Self {
        Self { runtime, least_stack, unit: Pages(1), own_share: Pages::mib(1) }
    }

    fn sizing(&self, program: &Program) -> Sizing {
        let sizes = program.scripts.iter().map(heap).map(|blocks| (depth(&blocks), blocks.peak));
        let (packed, reserved) = sizes.max().unwrap_or_default();
        Sizing { reserved, holes: packed - reserved, runtime: self.own_share, ..Sizing::default() }
    }
}

impl Rules for HeapOnly {
    fn plans(&self, program: &Program, margin: Margin) -> Plans {
        let sizing = self.sizing(program).with(margin);
        let memory = Pages(rounded(sizing.needed()).0.next_multiple_of(self.unit.0));
        let mut fixed = Limits { memory, static_memory: memory, ..self.runtime.defaults() };
        // EGo's signer fixes both.
        if self.runtime != Runtime::Ego {
            fixed.threads = margin.with_threads(program.threads);
            fixed.stack = stacks::size_for(program.any_stack_depth).max(self.least_stack);
        }
        let ceiling = Pages((CEILING_FACTOR * memory.0).next_power_of_two());
        let sizes = static_sizes(sizing.needed() - sizing.margin);
        let dynamic = sizes.filter(|_| self.runtime.has_edmm()).map(|static_memory| Limits {
            edmm: true,
            memory: ceiling,
            static_memory,
            ..fixed
        });
        let breaks: Vec<_> = program.scripts.iter().map(breaks).collect();
        let plan = |limits| Plan { limits, tally: count(&breaks, &limits) };
        let fit = Fit::certain(true);
        Plans { sizing, fit, fixed: plan(fixed), dynamic: dynamic.map(plan).collect() }
    }

    fn count(&self, program: &Program, limits: &Limits) -> Tally {
        count(&program.scripts.iter().map(breaks).collect::<Vec<_>>(), limits)
    }

    fn fit(&self, program: &Program, limits: &Limits, _: Draws) -> Fit {
        Fit::certain(self.sizing(program).needed() <= limits.memory)
    }

    fn own_share(&self, _: &Limits) -> Pages {
        self.own_share
    }

    fn stack_depth(&self, program: &Program) -> Pages {
        program.any_stack_depth
    }
}

fn heap(script: &Script) -> Blocks {
    Blocks::accessible(script, |region, source| source != Source::File && !region.is_stack())
}

/// Where the heap must end after each move. `None` marks the end of the warm-up.
pub(crate) fn breaks(script: &Script) -> Vec<Option<Pages>> {
    let blocks = heap(script);
    let moves = blocks.moves.iter().zip(reaches(&blocks));
    moves.map(|(next, reach)| (!matches!(next, Move::Warm)).then_some(reach)).collect()
}

/// The calls to `sbrk` that commit or trim, as steps in a region that starts where the static heap
/// ends.
pub(crate) fn sbrk(breaks: &[Option<Pages>], static_heap: Pages) -> impl Iterator<Item = Step> {
    let mut top = Page(0);
    breaks.iter().filter_map(move |end| {
        let Some(end) = end.map(|end| Page(end.saturating_sub(static_heap).0)) else {
            return Some(Step::Warm);
        };
        let span = Span { region: 0, pages: PageRange::new(top.min(end), top.max(end)) };
        let step = match span.pages.len() {
            _ if end > top => Step::Map(span, Perm::RW, Source::Zeroes),
            free if free > TRIM_THRESHOLD => Step::Shrink(span),
            _ => return None,
        };
        top = end;
        Some(step)
    })
}

/// The pages that an enclave starts with.
pub(crate) fn loaded(limits: &Limits) -> Pages {
    limits.static_memory + Pages((limits.stack + THREAD_PAGES).0 * u64::from(limits.threads))
}

fn count(processes: &[Vec<Option<Pages>>], limits: &Limits) -> Tally {
    let mut tally = Tally::default();
    for breaks in processes.iter().filter(|_| limits.edmm) {
        let (mut counts, mut peak) = (Counts::default(), Pages::ZERO);
        for step in sbrk(breaks, limits.static_memory) {
            match step {
                Step::Map(span, ..) => {
                    let pages = span.pages.len().0;
                    counts +=
                        Counts { eaug: pages, aex: pages, eaccept: pages, ..Counts::default() };
                    peak = peak.max(Pages(span.pages.end().0));
                }
                Step::Shrink(span) => counts += super::trim(1, span.pages.len().0),
                _ => counts = Counts::default(),
            }
        }
        let process = Tally { counts, peak_committed: peak, peak_anonymous: peak, ..tally };
        tally = tally.with(process);
    }
    tally.on_top_of(loaded(limits), processes.len())
}
