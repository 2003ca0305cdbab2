//! How large an enclave Gramine needs, wherever its address randomisation falls (`libos_vma.c`).
//!
//! Gramine draws a top for the program's mappings, up to five sixths of the way down the heap. It
//! places each in the highest gap below that top, and one that does not fit there in the highest
//! gap of all. The top thus cuts the heap in two, and a large mapping may fit in neither part.

use ringfort_base::{Page, PageRange, Pages};
use ringfort_pages::{RunMap, Value};

use super::{THREAD_SLOT, margin};
use crate::script::{Kind, Script, Step};
use crate::{Heap, Program};

/// An allowance for the library OS, the parsed manifest and their heaps, which a native run cannot
/// show.
const RUNTIME: Pages = Pages::mib(32);
/// The library OS's stack for each thread.
const LIBOS_STACK: Pages = Pages(8);
/// The break is placed up to this far past the executable, which can leave a hole above the top.
const BRK_OFFSET: Pages = Pages::mib(32);
/// The heap is at most this many times the part below the top.
const ASLR_RATIO: u64 = 6;
/// The steps to spend on trying tops, and the limits on their number.
const EFFORT: usize = 1_000_000;
const FEWEST_TOPS: usize = 2;
const MOST_TOPS: usize = 48;

/// The parts of an enclave's size.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizing {
    /// The most that is mapped or reserved at once, under Gramine's rules.
    pub mapped: Pages,
    /// The gaps between mappings.
    pub holes: Pages,
    /// What the worst draw of the top wastes.
    pub aslr: Pages,
    /// Gramine's own memory.
    pub runtime: Pages,
    /// For runs that differ from those recorded.
    pub margin: Pages,
}

impl Sizing {
    pub(super) fn new(program: &Program, brk: Pages, threads: u32) -> Self {
        let steps: usize = program.scripts.iter().map(|script| script.steps.len()).sum();
        let tops = (EFFORT / steps.max(1)).clamp(FEWEST_TOPS, MOST_TOPS);
        let (mut mapped, mut packed, mut heap) = (Pages::ZERO, Pages::ZERO, Pages::ZERO);
        for script in &program.scripts {
            let uncut = Placement::of(script, brk, Pages::ZERO);
            (mapped, packed) = (mapped.max(uncut.mapped), packed.max(uncut.depth()));
            for below in uncut.awkward_tops(tops) {
                // A heap of ASLR_RATIO times this or more never has its top this low.
                let unreachable_from = Pages(below.0 * ASLR_RATIO + 1);
                if unreachable_from > heap {
                    let above = Placement::of(script, brk, below).depth();
                    heap = heap.max((below + BRK_OFFSET + above).min(unreachable_from));
                }
            }
        }
        let runtime = RUNTIME + Pages((THREAD_SLOT + LIBOS_STACK).0 * u64::from(threads));
        let aslr = heap.saturating_sub(packed);
        let margin = margin(packed + aslr + runtime);
        Self { mapped, holes: packed - mapped, aslr, runtime, margin }
    }

    /// The sum.
    pub fn needed(&self) -> Pages {
        self.mapped + self.holes + self.aslr + self.runtime + self.margin
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Taken(bool);

impl Value for Taken {
    fn weight(self, len: Pages) -> u32 {
        if self.0 { 0 } else { u32::try_from(len.0).unwrap_or(u32::MAX) }
    }
}

/// A process's mappings, placed with a given room below the top and endless room above it.
struct Placement {
    mapped: Pages,
    /// Each time that the mappings above the top reached further: from how deep, to how deep.
    advances: Vec<(Pages, Pages)>,
}

impl Placement {
    fn of(script: &Script, brk: Pages, below: Pages) -> Self {
        let span = PageRange::new(Page(0), Page::LIMIT);
        let mut heap = RunMap::new(span, &mut Heap).expect("a vector can grow");
        let set = |heap: &mut RunMap<_, _>, range, taken| {
            heap.reserve_for(range).expect("a vector can grow");
            heap.set(range, Taken(taken));
        };
        let top = span.start() + below;
        set(&mut heap, PageRange::single(top), true);

        let mut placement = Self { mapped: Pages::ZERO, advances: Vec::new() };
        let (mut starts, mut mapped) = (Vec::new(), Pages::ZERO);
        for step in &script.steps {
            let len = match *step {
                Step::Place(..) => script.regions[starts.len()].len,
                Step::PlaceBrk => brk,
                Step::Unmap(span) => {
                    let is_brk = script.regions[span.region].kind == Kind::Brk;
                    let range = span.placed(&starts);
                    let range = if is_brk { PageRange::at(range.start(), brk) } else { range };
                    set(&mut heap, range, false);
                    mapped -= range.len();
                    continue;
                }
                _ => continue,
            };
            let gap = |limit| heap.last_weighing(Taken(false).weight(len), limit);
            let (gap, _) = gap(top).or_else(|| gap(Page::LIMIT)).expect("the room is endless");
            let range = gap.last(len);
            set(&mut heap, range, true);
            starts.push(range.start());
            mapped += len;
            placement.mapped = placement.mapped.max(mapped);
            let depth = span.end() - range.start();
            if range.start() > top && depth > placement.depth() {
                placement.advances.push((placement.depth(), depth));
            }
        }
        placement
    }

    fn depth(&self) -> Pages {
        self.advances.last().map_or(Pages::ZERO, |&(_, depth)| depth)
    }

    /// The sizes of the lower part that are likeliest to waste most: one page short of what the
    /// largest mappings need, and others evenly spaced.
    fn awkward_tops(&self, count: usize) -> Vec<Pages> {
        let mut advances = self.advances.clone();
        advances.sort_by_key(|&(from, to)| std::cmp::Reverse(to - from));
        let just_short = advances.into_iter().take(count / 2).map(|(_, to)| to - Pages(1));
        let parts = (count / 2) as u64;
        just_short
            .chain((1..=parts).map(|part| Pages(self.depth().0 * part / (parts + 1))))
            .collect()
    }
}
