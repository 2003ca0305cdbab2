//! The runtimes that have a heap, a stack for each thread and no `mmap`: the Intel SGX SDK, Open
//! Enclave, EGo and Fortanix EDP.
//!
//! Whatever a native run makes accessible, other than files and stacks, would come from that heap.
//! It is placed by first fit, which stands in for their `dlmalloc`. Only the SDK has EDMM: its
//! `sbrk` commits at once above the static heap, and trims at once (`sbrk.c`, `malloc.c`).

use ringfort_base::Pages;
use ringfort_config::{Limits, Runtime};
use ringfort_sgx_model::Counts;

use super::blocks::{Blocks, Move};
use super::sizing::rounded;
use super::space::{depth, reaches};
use super::{Draws, Fit, Margin, Plan, Plans, Rules, Sizing, static_sizes};
use crate::script::{Script, Source};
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
fn breaks(script: &Script) -> Vec<Option<Pages>> {
    let blocks = heap(script);
    let moves = blocks.moves.iter().zip(reaches(&blocks));
    moves.map(|(next, reach)| (!matches!(next, Move::Warm)).then_some(reach)).collect()
}

fn count(processes: &[Vec<Option<Pages>>], limits: &Limits) -> Tally {
    let threads = Pages((limits.stack + THREAD_PAGES).0 * u64::from(limits.threads));
    let loaded = limits.static_memory + threads;
    let mut tally = Tally { loaded, peak_committed: loaded, ..Tally::default() };
    for breaks in processes {
        let (mut counts, mut committed) = (Counts::default(), limits.static_memory);
        for &end in breaks.iter().filter(|_| limits.edmm) {
            match end.map(|end| end.max(limits.static_memory)) {
                None => counts = Counts::default(),
                Some(end) if end > committed => {
                    let pages = (end - std::mem::replace(&mut committed, end)).0;
                    counts +=
                        Counts { eaug: pages, aex: pages, eaccept: pages, ..Counts::default() };
                    tally.peak_committed = tally.peak_committed.max(end + threads);
                }
                Some(end) if committed - end > TRIM_THRESHOLD => {
                    counts += super::trim(1, (std::mem::replace(&mut committed, end) - end).0);
                }
                Some(_) => {}
            }
        }
        tally.counts += Counts { ecreate: 1, eadd: loaded.0, ..counts };
    }
    Tally { peak_anonymous: tally.peak_committed, ..tally }
}
