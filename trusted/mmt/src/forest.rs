//! The subtrees, the root tree that protects their roots, and the mount table between the two.

use crate::mounts::{Mount, Root, Set};
use crate::node::{Counter, Leaf};
use crate::tree::{LEAF_LEVEL, ROOT_LINE_LEVEL, Stamps, Tree};
use crate::{Error, LEAF_ITEMS, Platform, Result, SUBTREE_BYTES, SUBTREE_ITEMS, SUBTREES};

const ROOTS_IN_LINE: u32 = 4;

/// All that must be in trusted memory. The mount table has `SETS` sets of 32 roots.
///
/// Every call must be given the same memory.
#[derive(Clone)]
pub struct Forest<const SETS: usize = 1> {
    meta_zone: u64,
    /// The stamp of the root tree's top node.
    root_of_roots: u64,
    stamps: Stamps,
    sets: [Set; SETS],
    mountings: u64,
    locked: Option<Error>,
}

/// An item's leaf before and after [`Forest::advance`].
#[derive(Clone, Copy, Debug)]
pub struct Advanced {
    item: u64,
    old: Leaf,
    new: Leaf,
}

impl Advanced {
    /// What the item is to be sealed under.
    pub fn counter(&self) -> Counter {
        self.new.counter(self.item)
    }

    /// The other items whose counters changed, each with its old and its new one. The caller must
    /// open and seal them again.
    pub fn displaced(&self) -> impl Iterator<Item = (u64, Counter, Counter)> {
        let renewed = self.old.counter(0).global != self.new.counter(0).global;
        let first = self.item - self.item % LEAF_ITEMS;
        (first..first + if renewed { LEAF_ITEMS } else { 0 })
            .map(|item| (item, self.old.counter(item), self.new.counter(item)))
            .filter(|&(item, old, _)| item != self.item && old.is_written())
    }
}

impl<const SETS: usize> Forest<SETS> {
    /// A forest with no subtree, whose stamps stay below `stamp_limit`. `meta_zone` is the address
    /// of [`META_ZONE_BYTES`](crate::META_ZONE_BYTES) of memory.
    pub fn new(meta_zone: u64, stamp_limit: u64) -> Self {
        Self {
            meta_zone,
            root_of_roots: 0,
            stamps: Stamps { next: 1, first_of_key: 1, limit: stamp_limit },
            sets: [Set::default(); SETS],
            mountings: 0,
            locked: None,
        }
    }

    /// Starts a subtree of unwritten items, in [`SUBTREE_BYTES`] of memory at `nodes`.
    ///
    /// # Errors
    /// Any but [`Error::Unallocated`].
    pub fn allocate(&mut self, on: &mut impl Platform, subtree: u64, nodes: u64) -> Result<()> {
        nodes.checked_add(SUBTREE_BYTES).ok_or(Error::OutOfRange)?;
        self.with_root(on, subtree, |_, _, root| match root.nodes {
            0 => Ok((Root { nodes: nodes + 1, stamp: 0 }, ())),
            _ => Err(Error::Allocated),
        })
    }

    /// Ends a subtree, and returns the address of its nodes.
    ///
    /// # Errors
    /// Any but [`Error::Allocated`].
    pub fn revoke(&mut self, on: &mut impl Platform, subtree: u64) -> Result<u64> {
        self.with_root(on, subtree, |_, _, root| Ok((Root::default(), address_of(root)?)))
    }

    /// The address of a subtree's nodes.
    ///
    /// # Errors
    /// Any but [`Error::Allocated`].
    pub fn nodes(&mut self, on: &mut impl Platform, subtree: u64) -> Result<u64> {
        self.with_root(on, subtree, |_, _, root| Ok((root, address_of(root)?)))
    }

    /// The leaf that has the item's counter.
    ///
    /// # Errors
    /// Any but [`Error::Allocated`].
    pub fn leaf(&mut self, on: &mut impl Platform, item: u64) -> Result<Leaf> {
        self.with_root(on, item / SUBTREE_ITEMS, |on, _, root| {
            Ok((root, Leaf(subtree_of(on, item, root)?.read(root.stamp, leaf_of(item))?.last)))
        })
    }

    /// Gives the item a counter that it has never had, in this subtree or in an earlier one.
    ///
    /// # Errors
    /// Any but [`Error::Allocated`].
    pub fn advance(&mut self, on: &mut impl Platform, item: u64) -> Result<Advanced> {
        self.with_root(on, item / SUBTREE_ITEMS, |on, stamps, root| {
            let mut tree = subtree_of(on, item, root)?;
            let mut path = tree.read(root.stamp, leaf_of(item))?;
            let old = Leaf(path.last);
            let mut new = old;
            if !(stamps.is_current(old.counter(item)) && new.raise(item)) {
                new = old.renewed(stamps.take()?, item);
            }
            path.last = new.0;
            Ok((Root { stamp: tree.write(&path, stamps)?, ..root }, Advanced { item, old, new }))
        })
    }

    /// Makes every item of this item's leaf unwritten. The leaf's next write renews it, so none of
    /// its counters returns.
    ///
    /// # Errors
    /// Any but [`Error::Allocated`].
    pub fn clear_leaf(&mut self, on: &mut impl Platform, item: u64) -> Result<()> {
        self.with_root(on, item / SUBTREE_ITEMS, |on, stamps, root| {
            let mut tree = subtree_of(on, item, root)?;
            let mut path = tree.read(root.stamp, leaf_of(item))?;
            path.last = Leaf::default().0;
            Ok((Root { stamp: tree.write(&path, stamps)?, ..root }, ()))
        })
    }

    /// Returns the first stamp for which [`Platform::key`] must give a new key. Nothing is written
    /// under an older one from now on. A copy of a forest needs this, or the two would give the
    /// same counters to different contents.
    pub fn new_key(&mut self) -> u64 {
        self.stamps.first_of_key = self.stamps.next;
        self.stamps.next
    }

    /// How often a root has been brought into the mount table.
    pub fn mountings(&self) -> u64 {
        self.mountings
    }

    /// Runs `work` on a mounted root, which it may replace.
    fn with_root<P: Platform, R>(
        &mut self,
        on: &mut P,
        subtree: u64,
        work: impl FnOnce(&mut P, &mut Stamps, Root) -> Result<(Root, R)>,
    ) -> Result<R> {
        self.locked.map_or(Ok(()), Err)?;
        let number = u32::try_from(subtree).ok().filter(|_| subtree < SUBTREES);
        let subtree = number.ok_or(Error::OutOfRange)?;
        let set = subtree as usize % SETS;
        let outcome = self.mount(on, set, subtree).and_then(|way| {
            let Mount { root, changed, .. } = &mut self.sets[set].mounts[way];
            let (new, result) = work(on, &mut self.stamps, *root)?;
            *changed |= new != *root;
            *root = new;
            Ok(result)
        });
        if let Err(error @ (Error::Tampered | Error::Exhausted)) = outcome {
            self.locked = Some(error);
        }
        outcome
    }

    fn mount(&mut self, platform: &mut impl Platform, set: usize, subtree: u32) -> Result<usize> {
        let set = &mut self.sets[set];
        if let Some(way) = set.find(subtree) {
            return Ok(way);
        }
        let address = self.meta_zone;
        let mut tree = Tree { platform, name: SUBTREES, address, depth: ROOT_LINE_LEVEL };
        let line = |subtree| u64::from(subtree / ROOTS_IN_LINE);
        let word = |subtree| (subtree % ROOTS_IN_LINE * 2) as usize;

        let (way, leaving) = set.victim();
        if let Some(leaving) = leaving.filter(|_| set.mounts[way].changed) {
            let Root { nodes, stamp } = set.mounts[way].root;
            let mut path = tree.read(self.root_of_roots, line(leaving))?;
            path.last[word(leaving)..][..2].copy_from_slice(&[nodes, stamp]);
            self.root_of_roots = tree.write(&path, &mut self.stamps)?;
        }
        let roots = tree.read(self.root_of_roots, line(subtree))?.last;
        let root = Root { nodes: roots[word(subtree)], stamp: roots[word(subtree) + 1] };
        set.fill(way, subtree, root);
        self.mountings += 1;
        Ok(way)
    }
}

fn address_of(root: Root) -> Result<u64> {
    root.nodes.checked_sub(1).ok_or(Error::Unallocated)
}

fn subtree_of<P>(platform: &mut P, item: u64, root: Root) -> Result<Tree<'_, P>> {
    Ok(Tree { platform, name: item / SUBTREE_ITEMS, address: address_of(root)?, depth: LEAF_LEVEL })
}

fn leaf_of(item: u64) -> u64 {
    item % SUBTREE_ITEMS / LEAF_ITEMS
}
