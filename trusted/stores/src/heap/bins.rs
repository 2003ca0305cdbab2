//! The small blocks that one thread keeps at hand, so that it seldom needs a lock.

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use super::classes::{BIN_BLOCKS, CLASSES};
use super::span::{Field, mark};
use crate::Host;
use crate::raw::memory::{Link, zeroed};

/// A small block.
#[derive(Clone, Copy)]
pub struct Small {
    pub offset: usize,
    pub mark: &'static AtomicU8,
}

zeroed! {
    struct Entry {
        offset: Field,
        mark: Link<AtomicU8>,
    }
}

zeroed! {
    /// A stack of blocks for each class. Only its thread writes it; statistics read the heights.
    pub struct Bins {
        heights: [Field; CLASSES],
        stacks: [[Entry; BIN_BLOCKS]; CLASSES],
        next: Link<Bins>,
        next_idle: Link<Bins>,
    }
}

impl Bins {
    #[inline]
    pub fn height(&self, class: usize) -> usize {
        self.heights[class].get()
    }

    #[inline]
    pub fn push(&self, class: usize, block: Small) {
        let height = self.height(class);
        let entry = &self.stacks[class][height];
        self.heights[class].set(height + 1);
        entry.offset.set(block.offset);
        entry.mark.set(Some(block.mark));
        block.mark.store(mark::IN_BIN, Relaxed);
    }

    #[inline]
    pub fn pop(&self, class: usize) -> Option<Small> {
        let height = self.height(class).wrapping_sub(1);
        let entry = self.stacks[class].get(height)?;
        self.heights[class].set(height);
        Some(Small { offset: entry.offset.get(), mark: entry.mark.get()? })
    }
}

/// The bins of all threads. Those of a thread that has ended go to the next new one.
#[derive(Default)]
pub struct Registry {
    all: Option<&'static Bins>,
    idle: Option<&'static Bins>,
}

impl Registry {
    pub fn take(&mut self, host: Host) -> Option<&'static Bins> {
        if let Some(bins) = self.idle {
            self.idle = bins.next_idle.get();
            return Some(bins);
        }
        let bins: &Bins = host.zeros(1)?.first()?;
        bins.next.set(self.all.replace(bins));
        Some(bins)
    }

    /// Takes back bins that are empty.
    pub fn give(&mut self, bins: &'static Bins) {
        bins.next_idle.set(self.idle.replace(bins));
    }

    pub fn iter(&self) -> impl Iterator<Item = &'static Bins> + use<> {
        core::iter::successors(self.all, |bins| bins.next.get())
    }
}
