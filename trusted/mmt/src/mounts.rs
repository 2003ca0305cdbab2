//! The mount table: the roots of the subtrees in use, in trusted memory, replaced by a clock.

/// The paper's whole table is one set of so many.
pub const WAYS: usize = 32;

/// Where a subtree's nodes are, and the stamp of its top one. All zeros is an unallocated subtree.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Root {
    /// One more than their address.
    pub nodes: u64,
    /// Zero until the first write.
    pub stamp: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Mount {
    pub root: Root,
    /// Whether the meta-zone has an older root.
    pub changed: bool,
    used: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Set {
    subtrees: [Option<u32>; WAYS],
    pub mounts: [Mount; WAYS],
    hand: usize,
}

impl Set {
    pub fn find(&mut self, subtree: u32) -> Option<usize> {
        let way = self.subtrees.iter().position(|&each| each == Some(subtree))?;
        self.mounts[way].used = true;
        Some(way)
    }

    /// The way to fill next, and the subtree that is in it.
    pub fn victim(&mut self) -> (usize, Option<u32>) {
        loop {
            self.hand = (self.hand + 1) % WAYS;
            if !core::mem::take(&mut self.mounts[self.hand].used) {
                return (self.hand, self.subtrees[self.hand]);
            }
        }
    }

    pub fn fill(&mut self, way: usize, subtree: u32, root: Root) {
        self.subtrees[way] = Some(subtree);
        self.mounts[way] = Mount { root, changed: false, used: true };
    }
}
