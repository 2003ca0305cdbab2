//! Gramine's random layouts (`libos_vma.c`, `libos_brk.c`).
//!
//! Gramine draws a top for the program's mappings, up to five sixths of the way down its heap. It
//! places each in the highest gap below that top, and one that does not fit there in the highest
//! gap of all. The top thus cuts the heap in two, and a large mapping may fit in neither part.

use std::cmp::Reverse;

use ringfort_base::{Page, Pages};

use crate::Program;
use crate::stock::blocks::{Blocks, Move, Sizes};
use crate::stock::space::{Space, depth};
use crate::stock::{Draws, Fit};

/// The share of the heap that is always below the top.
const LOWEST_TOP: f64 = 1.0 / 6.0;
/// The break starts up to this far past the executable.
const BRK_OFFSET: Pages = Pages::mib(32);
/// Where an executable that is not position-independent starts.
const FIXED_EXECUTABLE: Page = Page::containing(0x40_0000);

/// The processes that are tried, from the largest.
const MOST_PROCESSES: usize = 4;
/// The moves to replay for one size, and the limits on the layouts that they are spent on.
const EFFORT: usize = 1_000_000;
const FEWEST_LAYOUTS: usize = 16;
const MOST_LAYOUTS: usize = 1000;
/// A search tries several sizes, so each gets this many times fewer layouts.
const SEARCH_DIVISOR: usize = 8;

#[derive(Clone, Copy)]
struct Layout {
    /// The share of the heap that is below the top.
    top: f64,
    brk_offset: Pages,
}

/// One layout from each of `count` equal ranges of the top.
fn draw(count: usize, seed: u64) -> Vec<Layout> {
    let mut random = fastrand::Rng::with_seed(seed);
    let layout = |range: usize| Layout {
        top: LOWEST_TOP + (1.0 - LOWEST_TOP) * (range as f64 + random.f64()) / count as f64,
        brk_offset: Pages(random.u64(..BRK_OFFSET.0)),
    };
    (0..count).map(layout).collect()
}

struct Process {
    blocks: Blocks,
    depth: Pages,
    fixed_executable: bool,
}

impl Process {
    fn fits(&self, heap: Pages, layout: Layout) -> bool {
        let mut space = Space::new(heap);
        let top = Page((heap.0 as f64 * layout.top) as u64);
        // A movable executable is the first mapping, so it ends at the top.
        let brk = if self.fixed_executable { FIXED_EXECUTABLE } else { top } + layout.brk_offset;
        for &next in &self.blocks.moves {
            let anywhere =
                |len| space.highest(len, top).or_else(|| space.highest(len, space.end()));
            let place = match next {
                Move::Take(len) => anywhere(len),
                Move::TakeBrk(len) => space.at(brk, len).or_else(|| anywhere(len)),
                Move::Give(span) => {
                    space.give(span);
                    continue;
                }
                Move::Warm => continue,
            };
            let Some(range) = place else { return false };
            space.take(range);
        }
        true
    }
}

/// A program's largest processes, each of which has an enclave to itself.
pub(super) struct Mappings(Vec<Process>);

impl Mappings {
    pub fn new(program: &Program, sizes: Sizes) -> Self {
        let processes = program.scripts.iter().map(|script| {
            let blocks = Blocks::mapped(script, sizes, |_| true);
            let fixed_executable = script.habits.fixed_executable;
            Process { depth: depth(&blocks), blocks, fixed_executable }
        });
        let mut processes: Vec<_> = processes.collect();
        processes.sort_by_key(|process| Reverse(process.depth));
        processes.truncate(MOST_PROCESSES);
        Self(processes)
    }

    /// The most that one process maps at once.
    pub fn peak(&self) -> Pages {
        self.0.iter().map(|process| process.blocks.peak).max().unwrap_or_default()
    }

    /// The heap that they need if nothing is random.
    pub fn depth(&self) -> Pages {
        self.0.first().map_or(Pages::ZERO, |process| process.depth)
    }

    pub fn fit(&self, heap: Pages, draws: Draws) -> Fit {
        let count = draws.count.map_or_else(|| self.affordable(), |count| count as usize);
        let failed = draw(count, draws.seed).into_iter().filter(|&at| !self.fits(heap, at)).count();
        Fit { layouts: count as u32, failed: failed as u32 }
    }

    /// Whether no layout of the default draws fails.
    pub fn always_fits(&self, heap: Pages) -> bool {
        draw(self.affordable(), Draws::default().seed).into_iter().all(|at| self.fits(heap, at))
    }

    /// The smallest heap that fits in every layout of a sample, to within a hundredth.
    pub fn least_heap(&self) -> Pages {
        let mut layouts = draw(self.affordable() / SEARCH_DIVISOR, 0);
        let mut fits = |heap| {
            let failed = layouts.iter().position(|&layout| !self.fits(heap, layout));
            // The layout that failed is the likeliest to fail again.
            layouts.rotate_left(failed.unwrap_or(0));
            failed.is_none()
        };
        let (mut low, mut high) = (self.depth(), self.depth() + self.depth() + BRK_OFFSET);
        while !fits(high) {
            (low, high) = (high, high + high);
        }
        while (high - low).0 > (low.0 / 100).max(1) {
            let middle = Pages(low.0.midpoint(high.0));
            *(if fits(middle) { &mut high } else { &mut low }) = middle;
        }
        high
    }

    fn fits(&self, heap: Pages, layout: Layout) -> bool {
        self.0.iter().all(|process| process.fits(heap, layout))
    }

    fn affordable(&self) -> usize {
        let moves: usize = self.0.iter().map(|process| process.blocks.moves.len()).sum();
        (EFFORT / moves.max(1)).clamp(FEWEST_LAYOUTS, MOST_LAYOUTS)
    }
}
