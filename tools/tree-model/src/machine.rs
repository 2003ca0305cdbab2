//! All that is behind the cores: every scheme in both settings, and every walker, side by side.

use std::mem::take;

use ringfort_mmt::{SUBTREE_ITEMS, SUBTREES};
use ringfort_tree_trace::{CoreShape, PAGE_LINES, Shape};

use crate::walks::{Path, Walker};
use crate::{Counts, Forest, Pager, Tally, Translation, Whole};

/// The frames for data: all that the mountable tree reaches. Page tables come after them.
pub const MEMORY_PAGES: u64 = SUBTREES * SUBTREE_ITEMS / PAGE_LINES;
/// The 128 MiB that the other trees cover in the paper's setting.
pub const PROTECTED_PAGES: u64 = 1 << 15;

/// The sizes of the caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hardware {
    /// Each thread's core. A walker has a cache as large as that of data.
    pub core: CoreShape,
    /// Each scheme's cache of nodes, in lines.
    pub metadata: Shape,
}

impl Hardware {
    /// That of the gem5 model that goes with the paper.
    pub const PAPER: Self = Self {
        core: CoreShape { cache: Shape::new(1024, 2).unwrap(), tlb: Shape::new(64, 8).unwrap() },
        metadata: Shape::new(64, 8).unwrap(),
    };
}

/// Its addresses are physical.
pub struct Machine {
    counts: Counts,
    forest: Forest,
    pager: Pager,
    /// SGX's tree and VAULT, behind the pager.
    paged: [Whole; 2],
    full_size: [Whole; 2],
    walkers: [Walker; 3],
}

impl Machine {
    pub fn new(Hardware { core, metadata }: Hardware) -> Self {
        let trees = |pages| [Whole::sgx, Whole::vault].map(|new| new(pages * PAGE_LINES, metadata));
        let entries = Shape::new(core.cache.entries(), 8).unwrap_or(core.cache);
        Self {
            counts: Counts::default(),
            forest: Forest::new(metadata),
            pager: Pager::new(PROTECTED_PAGES as usize),
            paged: trees(PROTECTED_PAGES),
            full_size: trees(MEMORY_PAGES),
            walkers: Translation::ALL.map(|translation| Walker::new(translation, entries)),
        }
    }

    pub fn run(&mut self, instructions: u64) {
        self.counts.instructions += instructions;
    }

    pub fn access(&mut self, line: u64, write: bool) {
        *if write { &mut self.counts.writes } else { &mut self.counts.reads } += 1;
        self.forest.access(line, write);
        for tree in &mut self.full_size {
            tree.access(line, write);
        }
        // A swap takes the page's cached lines with it, so a late write-back causes no other.
        let frame = line / PAGE_LINES;
        let place = if write { self.pager.find(frame) } else { Some(self.pager.bring(frame)) };
        if let Some(place) = place {
            for tree in &mut self.paged {
                tree.access(place * PAGE_LINES + line % PAGE_LINES, write);
            }
        }
    }

    pub fn walk(&mut self, path: Path) {
        self.counts.walks += 1;
        for walker in &mut self.walkers {
            walker.walk(path);
        }
    }

    pub fn pager(&mut self) -> &mut Pager {
        &mut self.pager
    }

    /// What has happened since it was last asked.
    pub fn take(&mut self) -> Counts {
        let (forest, swaps) = (self.forest.take(), self.pager.take());
        let setting = |trees: &mut [Whole; 2], swaps| {
            let [sgx, vault] = trees.each_mut().map(|tree| Tally { swaps, ..tree.take() });
            [forest, sgx, vault]
        };
        Counts {
            tallies: [setting(&mut self.paged, swaps), setting(&mut self.full_size, 0)],
            walk_tallies: self.walkers.each_mut().map(|walker| take(&mut walker.tally)),
            ..take(&mut self.counts)
        }
    }
}
