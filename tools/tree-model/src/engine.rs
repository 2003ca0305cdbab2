//! The three schemes, and the paging that two of them need in the paper's setting.

use std::iter;

use ringfort_mmt::{LEAF_ITEMS, SUBTREE_ITEMS};
use ringfort_tree_trace::Shape;

use crate::Tally;
use crate::clock::Clock;
use crate::counters::Node;
use crate::tree::{Content, Controller, Tree};

/// The roots in the mount table. Each has 16 bytes.
const MOUNTS: usize = 32;
/// The counters of 8 bytes that the other schemes keep in as much storage.
const ROOT_COUNTERS: u64 = 2 * MOUNTS as u64;

const LEAF: Node = split(LEAF_ITEMS);
const HYBRID: Node = Node { children: 32, bits: Some(11), hybrid: true };
const ROOTS: Node = Node { children: 4, bits: None, hybrid: false };
/// Eight counters of 56 bits.
const SGX: Node = Node { children: 8, bits: None, hybrid: false };

const _: () = assert!(LEAF.children * HYBRID.children * HYBRID.children == SUBTREE_ITEMS);

/// A node whose children share the 384 bits that its global counter and its tag leave.
const fn split(children: u64) -> Node {
    Node { children, bits: Some(384 / children as u32), hybrid: false }
}

/// One tree over a fixed range of lines.
pub struct Whole {
    tree: Tree,
    controller: Controller,
}

impl Whole {
    /// SGX's tree.
    pub fn sgx(lines: u64, cache: Shape) -> Self {
        Self::new(iter::repeat(SGX), lines, cache)
    }

    /// VAULT, whose nodes have fewer children and wider counters towards the top.
    pub fn vault(lines: u64, cache: Shape) -> Self {
        Self::new([LEAF, split(32)].into_iter().chain(iter::repeat(split(16))), lines, cache)
    }

    /// Takes levels until the chip can hold the counters of the highest.
    fn new(nodes: impl Iterator<Item = Node>, lines: u64, cache: Shape) -> Self {
        let levels = nodes.scan(lines, |below, node| {
            let needed = *below > ROOT_COUNTERS;
            *below = below.div_ceil(node.children);
            needed.then_some((Content::Node, node))
        });
        Self { tree: Tree::new(levels), controller: Controller::new(cache) }
    }

    /// Reads or writes a line.
    pub fn access(&mut self, line: u64, write: bool) {
        self.controller.tag(write);
        self.tree.access(&mut self.controller, line, write);
    }

    /// What it has done since it was last asked.
    pub fn take(&mut self) -> Tally {
        std::mem::take(&mut self.controller.tally)
    }
}

/// The Mountable Merkle Tree, with every subtree allocated. It has the traffic of
/// [`ringfort_mmt::Forest`], behind a cache and without computing a tag.
pub struct Forest {
    subtrees: Tree,
    root_tree: Tree,
    table: Clock,
    /// For each slot of the table, whether the meta-zone has an older root.
    changed: [bool; MOUNTS],
    controller: Controller,
}

impl Forest {
    /// A forest with nothing mounted.
    pub fn new(cache: Shape) -> Self {
        let above_roots = [(Content::RootNode, HYBRID); 3];
        Self {
            subtrees: Tree::new([LEAF, HYBRID, HYBRID].map(|node| (Content::Node, node))),
            root_tree: Tree::new(iter::once((Content::Roots, ROOTS)).chain(above_roots)),
            table: Clock::new(MOUNTS),
            changed: [false; MOUNTS],
            controller: Controller::new(cache),
        }
    }

    /// Reads or writes a line.
    pub fn access(&mut self, line: u64, write: bool) {
        let subtree = line / SUBTREE_ITEMS;
        let slot = self.table.find(subtree).unwrap_or_else(|| self.mount(subtree));
        self.changed[slot] |= write;
        self.controller.tag(write);
        self.subtrees.access(&mut self.controller, line, write);
    }

    /// What it has done since it was last asked.
    pub fn take(&mut self) -> Tally {
        std::mem::take(&mut self.controller.tally)
    }

    fn mount(&mut self, subtree: u64) -> usize {
        let (slot, leaving) = self.table.insert(subtree);
        if let (Some(leaving), true) = (leaving, std::mem::take(&mut self.changed[slot])) {
            self.root_tree.access(&mut self.controller, leaving, true);
        }
        self.root_tree.access(&mut self.controller, subtree, false);
        self.controller.tally.mounts += 1;
        slot
    }
}

/// Keeps the pages that are in use in a small protected memory.
pub struct Pager {
    resident: Clock,
    swaps: u64,
}

impl Pager {
    /// An empty protected memory of so many pages.
    pub fn new(pages: usize) -> Self {
        Self { resident: Clock::new(pages), swaps: 0 }
    }

    /// The page's place in protected memory, if it is there.
    pub fn find(&mut self, page: u64) -> Option<u64> {
        self.resident.find(page).map(|place| place as u64)
    }

    /// Its place, after it has been brought in if need be.
    pub fn bring(&mut self, page: u64) -> u64 {
        self.find(page).unwrap_or_else(|| {
            let (place, leaving) = self.resident.insert(page);
            self.swaps += u64::from(leaving.is_some());
            place as u64
        })
    }

    /// Frees a page.
    pub fn release(&mut self, page: u64) {
        self.resident.remove(page);
    }

    /// How many pages have had to make room since it was last asked.
    pub fn take(&mut self) -> u64 {
        std::mem::take(&mut self.swaps)
    }
}
