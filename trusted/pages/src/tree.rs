//! A B+ tree of weighted entries, in a table that the caller owns.
//!
//! Each branch knows the greatest weight below it, so the first or last entry of a given weight
//! is found in one descent. The nodes that `n` entries can need are known, so after
//! [`Tree::reserve`] no change can fail.
//!
//! One request looks up and changes the same few entries many times, so the tree remembers the last
//! leaf that it reached, and most operations never leave that leaf.

use core::cell::Cell;
use core::iter;
use core::ops::{Range, RangeInclusive};

use ringfort_base::{Page, PageRange};

use crate::{Full, Metadata, Table};

/// Every node but the root has from `MIN` to `MAX` entries.
const MIN: usize = 14;
const MAX: usize = 30;
/// A splice may add two entries to a full leaf before it is split.
const CAPACITY: usize = MAX + 2;

/// In a leaf, one item. In a branch, the lowest key and greatest weight under a child.
#[derive(Clone, Copy, Default)]
pub(crate) struct Entry<V> {
    pub key: Page,
    pub weight: u32,
    child: u32,
    pub value: V,
}

impl<V> Entry<V> {
    pub fn new(key: Page, weight: u32, value: V) -> Self {
        Self { key, weight, child: 0, value }
    }
}

/// Each field of the entries has its own array, so that a search reads few cache lines.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Node<V> {
    len: usize,
    keys: [Page; CAPACITY],
    children: [u32; CAPACITY],
    weights: [u32; CAPACITY],
    values: [V; CAPACITY],
}

impl<V: Copy> Node<V> {
    fn entry(&self, slot: usize) -> Entry<V> {
        let (key, weight) = (self.keys[slot], self.weights[slot]);
        Entry { key, weight, child: self.children[slot], value: self.values[slot] }
    }

    fn entries(&self, slots: Range<usize>) -> impl ExactSizeIterator<Item = Entry<V>> {
        slots.map(|slot| self.entry(slot))
    }

    /// The number of entries with keys up to `key`. Counting has no branch to mispredict, and its
    /// loads do not wait for each other, so on a node this small it beats a binary search.
    fn rank(&self, key: Page) -> usize {
        self.keys[..self.len].iter().filter(|&&other| other <= key).count()
    }

    /// The last slot with a key up to `key`, and the next key, which is `end` after the last.
    fn floor(&self, key: Page, end: Page) -> (usize, Page) {
        let rank = self.rank(key);
        (rank - 1, if rank < self.len { self.keys[rank] } else { end })
    }

    fn heaviest(&self) -> u32 {
        self.weights[..self.len].iter().fold(0, |most, &weight| most.max(weight))
    }

    fn replace(&mut self, old: Range<usize>, new: impl ExactSizeIterator<Item = Entry<V>>) {
        let (tail, end) = (old.end..self.len, old.start + new.len());
        self.len = end + tail.len();
        if end != old.end {
            self.keys.copy_within(tail.clone(), end);
            self.children.copy_within(tail.clone(), end);
            self.weights.copy_within(tail.clone(), end);
            self.values.copy_within(tail, end);
        }
        for (slot, Entry { key, weight, child, value }) in (old.start..).zip(new) {
            (self.keys[slot], self.weights[slot]) = (key, weight);
            (self.children[slot], self.values[slot]) = (child, value);
        }
    }
}

/// A leaf, and the keys that lead to it.
#[derive(Clone, Copy, Default)]
struct Finger {
    leaf: u32,
    keys: PageRange,
}

pub(crate) struct Tree<V: Copy + Default, M: Metadata> {
    nodes: M::Table<Node<V>>,
    root: u32,
    /// The levels of branches above the leaves.
    height: u32,
    len: usize,
    /// The nodes ever taken from the table.
    taken: u32,
    /// A list of unused nodes, linked through their first children. It ends at zero: that node is
    /// the lowest leaf for good.
    unused: u32,
    finger: Cell<Finger>,
}

impl<V: Copy + Default, M: Metadata> Tree<V, M> {
    /// A tree of one entry, whose key stays the lowest.
    pub fn new(first: Entry<V>, metadata: &mut M) -> Result<Self, Full> {
        let (nodes, finger) = (metadata.table(), Cell::default());
        let mut tree = Self { nodes, finger, root: 0, height: 0, len: 1, taken: 1, unused: 0 };
        tree.reserve(0)?;
        *tree.node_mut(0) = Node::default();
        tree.node_mut(0).replace(0..0, iter::once(first));
        Ok(tree)
    }

    /// Makes room for `extra` more entries than there are now.
    pub fn reserve(&mut self, extra: usize) -> Result<(), Full> {
        // Each level has at most 1/MIN as many nodes as the one below has entries, and the root
        // and a root being split come on top.
        let nodes = (self.len + extra) / (MIN - 1) + 2;
        u32::try_from(nodes).map_err(|_| Full)?;
        if nodes <= self.nodes.as_ref().len() { Ok(()) } else { self.nodes.grow(nodes) }
    }

    /// The last entry with a key up to `key`, which is not below the lowest, and the next key, or
    /// else the highest possible.
    pub fn floor(&self, key: Page) -> (Entry<V>, Page) {
        let Finger { leaf, keys } = self.reach(key);
        let node = self.node(leaf);
        let (slot, next) = node.floor(key, keys.end());
        (node.entry(slot), next)
    }

    fn reach(&self, key: Page) -> Finger {
        if !self.finger.get().keys.contains(key) {
            let (mut index, mut end) = (self.root, Page(u64::MAX));
            for _ in 0..self.height {
                let node = self.node(index);
                let (slot, next) = node.floor(key, end);
                (index, end) = (node.children[slot], next);
            }
            let keys = PageRange::new(self.node(index).keys[0], end);
            self.finger.set(Finger { leaf: index, keys });
        }
        self.finger.get()
    }

    /// The lowest key whose entry weighs at least `weight`.
    pub fn first_weighing(&self, weight: u32) -> Option<Page> {
        let step = |index| {
            let node = self.node(index);
            let slot = node.weights[..node.len].iter().position(|&other| other >= weight)?;
            Some(node.entry(slot))
        };
        (0..self.height).try_fold(step(self.root)?, |entry, _| step(entry.child)).map(|e| e.key)
    }

    /// The highest key below `limit` whose entry weighs at least `weight`.
    pub fn last_weighing(&self, weight: u32, limit: Page) -> Option<Page> {
        self.last_under(self.root, self.height, weight, limit)
    }

    fn last_under(&self, index: u32, height: u32, weight: u32, limit: Page) -> Option<Page> {
        let node = self.node(index);
        let fits = |&slot: &usize| node.weights[slot] >= weight && node.keys[slot] < limit;
        (0..node.len).rev().filter(fits).find_map(|slot| match height.checked_sub(1) {
            Some(below) => self.last_under(node.children[slot], below, weight, limit),
            None => Some(node.keys[slot]),
        })
    }

    /// Replaces the entries with keys in `keys` by one to three others in the same interval. The
    /// interval starts at an existing key, and so does `new`.
    pub fn splice(&mut self, keys: &RangeInclusive<Page>, new: &[Entry<V>]) {
        while !self.splice_last_leaf(keys, new) {}
    }

    /// Clears the interval from the last leaf that it reaches. Returns whether that was also its
    /// first leaf, which then takes `new`.
    fn splice_last_leaf(&mut self, keys: &RangeInclusive<Page>, new: &[Entry<V>]) -> bool {
        let node = self.node_mut(self.reach(*keys.end()).leaf);
        let (lowest, heaviest) = (node.keys[0], node.heaviest());
        let end = node.rank(*keys.end());
        let first = node.keys[..end].iter().rposition(|key| key == keys.start());
        let (start, new) = first.map_or((0, &[][..]), |start| (start, new));
        node.replace(start..end, new.iter().copied());

        let reshaped = first.is_none() || !(MIN..=MAX).contains(&node.len);
        if reshaped || node.heaviest() != heaviest {
            self.repair_path(self.root, self.height, lowest);
            self.repair_root();
        }
        if reshaped {
            self.finger.take();
        }
        self.len = self.len - (end - start) + new.len();
        first.is_some()
    }

    /// Repairs the nodes on the way to `key`, from the leaf upwards, for as long as each changes
    /// the next. Returns whether the one at `index` changed.
    fn repair_path(&mut self, index: u32, height: u32, key: Page) -> bool {
        let Some(below) = height.checked_sub(1) else { return true };
        let slot = self.node(index).rank(key) - 1;
        self.repair_path(self.node(index).children[slot], below, key) && self.repair(index, slot)
    }

    /// Brings the child in a slot of `parent` back within its size limits, and summarises it anew.
    /// Returns whether `parent` changed.
    fn repair(&mut self, parent: u32, slot: usize) -> bool {
        let Entry { key, weight, child, .. } = self.node(parent).entry(slot);
        let len = self.node(child).len;
        if len > MAX {
            let sibling = self.take();
            self.share(child, sibling, len / 2);
            self.summarise(parent, slot..slot + 1, [child, sibling]);
        } else if len < MIN {
            let slot = slot.saturating_sub(1);
            let [low, high] = [slot, slot + 1].map(|slot| self.node(parent).children[slot]);
            let total = self.node(low).len + self.node(high).len;
            if total <= MAX {
                self.share(low, high, total);
                self.summarise(parent, slot..slot + 2, [low]);
                self.give_back(high);
            } else {
                self.share(low, high, total / 2);
                self.summarise(parent, slot..slot + 2, [low, high]);
            }
        } else {
            self.summarise(parent, slot..slot + 1, [child]);
            let summary = self.node(parent).entry(slot);
            return (summary.key, summary.weight) != (key, weight);
        }
        true
    }

    fn repair_root(&mut self) {
        let old = self.root;
        if self.node(old).len > MAX {
            self.root = self.take();
            self.height += 1;
            self.summarise(self.root, 0..0, [old]);
            self.repair(self.root, 0);
        } else if self.height > 0 && self.node(old).len == 1 {
            self.root = self.node(old).children[0];
            self.height -= 1;
            self.give_back(old);
        }
    }

    /// Moves entries between neighbours until the lower has `keep`.
    fn share(&mut self, low: u32, high: u32, keep: usize) {
        let (mut lower, mut upper) = (*self.node(low), *self.node(high));
        if let Some(taken) = keep.checked_sub(lower.len) {
            lower.replace(lower.len..lower.len, upper.entries(0..taken));
            upper.replace(0..taken, iter::empty());
        } else {
            upper.replace(0..0, lower.entries(keep..lower.len));
            lower.len = keep;
        }
        *self.node_mut(low) = lower;
        *self.node_mut(high) = upper;
    }

    fn summarise<const N: usize>(&mut self, parent: u32, slots: Range<usize>, children: [u32; N]) {
        let entries = children.map(|child| {
            let node = self.node(child);
            Entry { key: node.keys[0], weight: node.heaviest(), child, value: V::default() }
        });
        self.node_mut(parent).replace(slots, entries.into_iter());
    }

    fn take(&mut self) -> u32 {
        let index = if self.unused == 0 { self.taken } else { self.unused };
        if self.unused == 0 {
            self.taken += 1;
        } else {
            self.unused = self.node(index).children[0];
        }
        self.node_mut(index).len = 0;
        index
    }

    fn give_back(&mut self, index: u32) {
        self.node_mut(index).children[0] = self.unused;
        self.unused = index;
    }

    fn node(&self, index: u32) -> &Node<V> {
        &self.nodes.as_ref()[index as usize]
    }

    fn node_mut(&mut self, index: u32) -> &mut Node<V> {
        &mut self.nodes.as_mut()[index as usize]
    }
}
