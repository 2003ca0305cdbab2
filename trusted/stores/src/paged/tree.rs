//! The pages beyond the flat table. Their counters are in a Mountable Merkle Tree, outside.
//!
//! A change to one counter can displace the other 63 of its leaf, whose pages are then sealed again.
//! So a page is used only with its leaf's lock, which is taken before the other two. A counter never
//! goes back, so a forgotten page is a *tombstone*: the seal of no bytes at all.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ringfort_mmt::{
    Counter, Error, Forest, Key, LEAF_ITEMS, Leaf, META_ZONE_BYTES, Platform, SUBTREE_BYTES,
    SUBTREE_ITEMS, SUBTREES,
};

use super::pages::{Generation, Pages};
use super::segments::Segments;
use crate::raw::export::word;
use crate::raw::lock::{Guard, Lock};
use crate::{Fork, Untrusted};

/// The mount table covers 128 GiB of 4 KiB pages.
const MOUNT_SETS: usize = 16;
const LEAF_LOCKS: usize = 64;
const LOCAL_BITS: u32 = 6;
/// With a local counter, a stamp fills the count of a nonce.
const STAMP_LIMIT: u64 = 1 << (56 - LOCAL_BITS);
/// A node's address has one more than its subtree's number from this bit up.
const SUBTREE_SHIFT: u32 = 32;

const LEAF: usize = word(LEAF_ITEMS);
const SUBTREE: usize = word(SUBTREE_ITEMS);

pub struct Tree {
    forest: Lock<Forest<MOUNT_SETS>>,
    leaves: [Lock<()>; LEAF_LOCKS],
    /// For displaced pages.
    frame: Lock<&'static mut [u8]>,
    meta_zone: Untrusted,
    nodes: Segments,
    /// How many displaced pages have been sealed again.
    pub reseals: AtomicU64,
}

/// A tree, with the pages that it protects.
#[derive(Clone, Copy)]
pub struct Protected<'a> {
    pub tree: &'a Tree,
    pub pages: &'a Pages,
}

impl Tree {
    pub fn new(pages: &Pages) -> Option<Self> {
        let host = pages.params.host;
        Some(Self {
            forest: Lock::new(Forest::new(0, STAMP_LIMIT)),
            leaves: [const { Lock::new(()) }; _],
            meta_zone: host.untrusted(word(META_ZONE_BYTES))?,
            frame: Lock::new(host.trusted(pages.params.page_size)?),
            nodes: Segments::new(host, word(SUBTREE_BYTES)),
            reseals: 0.into(),
        })
    }

    /// Makes room for the nodes of so many pages. None is touched before its subtree is used.
    pub fn reserve(&self, pages: usize) -> Option<()> {
        self.nodes.reserve(Some(pages.div_ceil(SUBTREE)).filter(|&count| count <= word(SUBTREES))?)
    }

    pub fn bytes(&self) -> usize {
        self.meta_zone.size() + self.nodes.bytes()
    }

    fn locate(&self, address: u64) -> (Untrusted, usize) {
        let within = word(address % (1 << SUBTREE_SHIFT));
        match word(address >> SUBTREE_SHIFT).checked_sub(1).map(|subtree| self.nodes.place(subtree))
        {
            Some(place) => (place.memory, place.data + within),
            None => (self.meta_zone, within),
        }
    }
}

impl Platform for Protected<'_> {
    fn read(&mut self, address: u64, to: &mut [u8]) {
        let (memory, offset) = self.tree.locate(address);
        memory.read(offset, to);
    }

    fn write(&mut self, address: u64, from: &[u8]) {
        let (memory, offset) = self.tree.locate(address);
        memory.write(offset, from);
    }

    fn key(&self, stamp: u64) -> &Key {
        &self.generation(stamp).tree_key
    }
}

fn count(counter: Counter) -> u64 {
    counter.global << LOCAL_BITS | counter.local
}

impl<'a> Protected<'a> {
    pub fn load(self, page: usize, frame: &mut [u8]) -> bool {
        let _leaf = self.lock_leaf(page);
        self.counter(page).is_some_and(|counter| !self.open(page, counter, frame).is_empty())
    }

    pub fn save(self, page: usize, frame: &mut [u8]) {
        let _leaf = self.lock_leaf(page);
        self.replace(page, frame);
    }

    pub fn forget(self, page: usize) {
        let _leaf = self.lock_leaf(page);
        if self.counter(page).is_some_and(|counter| !self.opens(page, counter, &mut [])) {
            self.replace(page, &mut []);
        }
    }

    pub fn first_saved(self, mut pages: Range<usize>) -> Option<usize> {
        while !pages.is_empty() {
            let leaf = self.leaf(pages.start);
            let end =
                (pages.start + 1).next_multiple_of(if leaf.is_some() { LEAF } else { SUBTREE });
            let written = |leaf: Leaf| {
                (pages.start..end.min(pages.end))
                    .find(|&page| leaf.counter(page as u64).is_written())
            };
            if let Some(page) = leaf.and_then(written) {
                return Some(page);
            }
            pages.start = end;
        }
        None
    }

    /// Revokes the subtrees that lie wholly among these pages.
    pub fn revoke(mut self, pages: Range<usize>) {
        for subtree in pages.start.div_ceil(SUBTREE)..pages.end / SUBTREE {
            let revoked = self.forest().revoke(&mut self, subtree as u64);
            self.allocated(revoked);
        }
    }

    /// The cache holds off every use of the locks but that for statistics.
    pub fn fork(self, phase: Fork) {
        self.tree.forest.fork(self.pages.params.host, phase);
    }

    pub fn forest(self) -> Guard<'a, Forest<MOUNT_SETS>> {
        self.tree.forest.lock(self.pages.params.host)
    }

    fn lock_leaf(self, page: usize) -> Guard<'a, ()> {
        self.tree.leaves[page / LEAF % LEAF_LOCKS].lock(self.pages.params.host)
    }

    fn leaf(mut self, page: usize) -> Option<Leaf> {
        let leaf = self.forest().leaf(&mut self, page as u64);
        self.allocated(leaf)
    }

    fn counter(self, page: usize) -> Option<Counter> {
        Some(self.leaf(page)?.counter(page as u64)).filter(|counter| counter.is_written())
    }

    /// `None` if the subtree is not allocated.
    fn allocated<T>(self, outcome: Result<T, Error>) -> Option<T> {
        match outcome {
            Ok(value) => Some(value),
            Err(Error::Unallocated) => None,
            Err(error) => self.pages.stop(format_args!("{error}")),
        }
    }

    fn replace(mut self, page: usize, frame: &mut [u8]) {
        let (item, mut forest) = (page as u64, self.forest());
        let mut advanced = forest.advance(&mut self, item);
        if matches!(advanced, Err(Error::Unallocated)) {
            let subtree = item / SUBTREE_ITEMS;
            let made = forest.allocate(&mut self, subtree, (subtree + 1) << SUBTREE_SHIFT);
            advanced = made.and_then(|()| forest.advance(&mut self, item));
        }
        drop(forest);
        let advanced = self.allocated(advanced).expect("the subtree has just been allocated");
        self.pages.seal(page, count(advanced.counter()), frame);

        for (other, old, new) in advanced.displaced() {
            let mut frame = self.tree.frame.lock(self.pages.params.host);
            self.pages.seal(word(other), count(new), self.open(word(other), old, &mut frame));
            self.tree.reseals.fetch_add(1, Relaxed);
        }
    }

    /// Returns the frame with the page in it, or none of it for a tombstone.
    fn open(self, page: usize, counter: Counter, frame: &mut [u8]) -> &mut [u8] {
        match () {
            () if self.opens(page, counter, frame) => frame,
            () if self.opens(page, counter, &mut []) => &mut [],
            () => self.pages.tampered(page),
        }
    }

    fn opens(self, page: usize, counter: Counter, frame: &mut [u8]) -> bool {
        self.pages.open(self.generation(counter.global), page, count(counter), frame)
    }

    fn generation(self, stamp: u64) -> &'static Generation {
        self.pages.generation(|generation| generation.first_stamp <= stamp)
    }
}
