//! A sparse array, with a value for each page.

use core::ops::Range;
use core::sync::atomic::AtomicU64;

use crate::raw::lock::Lock;
use crate::raw::memory::{Link, Zeroed};
use crate::{Fork, Host};

const LEAF: usize = 1 << 12;
const BRANCH: usize = 1 << 12;
/// Enough for a whole store in pages of 512 bytes.
const ROOT: usize = 1 << 13;

type Leaf<T> = [T; LEAF];
type Branch<T> = [Link<Leaf<T>>; BRANCH];

/// A tree of three levels that only grows. A look-up takes no lock.
pub struct Sparse<T: 'static> {
    host: Host,
    root: &'static [Link<Branch<T>>; ROOT],
    growing: Lock<()>,
}

impl<T: Zeroed> Sparse<T> {
    pub fn new(host: Host) -> Option<Self> {
        Some(Self { host, root: host.zeros(1)?.first()?, growing: Lock::new(()) })
    }

    /// The value at `index`, if [`Sparse::make`] has made it or one near it.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&'static T> {
        let branch = self.root.get(index / LEAF / BRANCH)?.get()?;
        Some(&branch[index / LEAF % BRANCH].get()?[index % LEAF])
    }

    /// The value at `index`, which starts as zeros, or `None` if there is no memory for it.
    #[inline]
    pub fn make(&self, index: usize) -> Option<&'static T> {
        self.get(index).or_else(|| self.grow(index))
    }

    #[cold]
    fn grow(&self, index: usize) -> Option<&'static T> {
        let _growing = self.growing.lock(self.host);
        let branch = self.follow(self.root.get(index / LEAF / BRANCH)?)?;
        Some(&self.follow(&branch[index / LEAF % BRANCH])?[index % LEAF])
    }

    fn follow<N: Zeroed>(&self, link: &Link<N>) -> Option<&'static N> {
        if link.get().is_none() {
            link.set(self.host.zeros(1)?.first());
        }
        link.get()
    }
}

/// A word of trusted memory for each page number below 2^37. Each starts as zero.
///
/// Memory is taken for 4,096 neighbouring words at a time, and is never given back. A look-up is
/// three loads, and takes no lock.
pub struct PageTable(Sparse<AtomicU64>);

impl PageTable {
    /// An empty table, or `None` if there is no memory for one.
    pub fn new(host: Host) -> Option<Self> {
        Sparse::new(host).map(Self)
    }

    /// The page's word, or `None` if it has no memory yet, and so is zero.
    #[inline]
    pub fn get(&self, page: usize) -> Option<&AtomicU64> {
        self.0.get(page)
    }

    /// The page's word, or `None` if there is no memory for it.
    #[inline]
    pub fn make(&self, page: usize) -> Option<&AtomicU64> {
        self.0.make(page)
    }

    /// Makes the words of all these pages, or returns false.
    pub(crate) fn make_all(&self, pages: Range<usize>) -> bool {
        (pages.start / LEAF..pages.end.div_ceil(LEAF)).all(|leaf| self.make(leaf * LEAF).is_some())
    }

    /// Takes a step of a `fork`. A table that only a [`Backing`](crate::blocks::Backing) uses has
    /// no need to, since its cache holds off every call.
    pub fn fork(&self, phase: Fork) {
        self.0.growing.fork(self.0.host, phase);
    }
}
