//! The record of one run of the store: free space, a large block or a slab of small ones.
//!
//! Records are reused but never freed, and their fields are atomic. So `free` can read one without
//! a lock, and even a wild offset finds nothing worse than a record that does not match it.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicUsize};

use crate::raw::memory::{Link, zeroed};

/// Every span's size and offset are multiples of this.
pub const GRAIN: usize = 4096;
/// The most blocks in a slab.
pub const SLAB_BLOCKS: usize = 256;

/// What a span is. From `SLAB` up, it is a slab of the class `kind - SLAB`.
pub mod kind {
    /// The record describes nothing, or something that is on its way to being free.
    pub const NONE: usize = 0;
    pub const FREE: usize = 1;
    pub const LARGE: usize = 2;
    pub const SLAB: usize = 3;
}

/// Where a small block is.
pub mod mark {
    /// The slab has no such block.
    pub const NONE: u8 = 0;
    pub const IN_SLAB: u8 = 1;
    pub const IN_BIN: u8 = 2;
    pub const IN_USE: u8 = 3;
}

zeroed! {
    /// A number that a lock or its owner guards, and that others may only glance at.
    #[derive(Default)]
    pub struct Field {
        value: AtomicUsize,
    }
}

impl Field {
    #[inline]
    pub fn get(&self) -> usize {
        self.value.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, value: usize) {
        self.value.store(value, Relaxed);
    }
}

zeroed! {
    #[repr(C, align(64))]
    pub struct Span {
        pub kind: Field,
        pub start: Field,
        pub end: Field,
        /// Of a slab: how many blocks it has.
        pub blocks: Field,
        /// Of a slab: how many are [`mark::IN_SLAB`].
        pub available: Field,
        /// Of a slab: none before this one is [`mark::IN_SLAB`].
        pub lowest: Field,
        previous: Link<Span>,
        next: Link<Span>,
        /// Of a slab: a whole byte for each block, so that its owner can write it without a lock.
        pub marks: [AtomicU8; SLAB_BLOCKS],
    }
}

impl Span {
    pub fn bytes(&self) -> Range<usize> {
        self.start.get()..self.end.get()
    }
}

/// A list of spans. A span is in at most one.
#[derive(Clone, Copy, Default)]
pub struct List(Option<&'static Span>);

impl List {
    pub fn first(self) -> Option<&'static Span> {
        self.0
    }

    pub fn iter(self) -> impl Iterator<Item = &'static Span> {
        core::iter::successors(self.0, |span| span.next.get())
    }

    pub fn push(&mut self, span: &'static Span) {
        span.previous.set(None);
        span.next.set(self.0);
        if let Some(first) = self.0.replace(span) {
            first.previous.set(Some(span));
        }
    }

    pub fn remove(&mut self, span: &Span) {
        let (previous, next) = (span.previous.get(), span.next.get());
        match previous {
            Some(previous) => previous.next.set(next),
            None => self.0 = next,
        }
        if let Some(next) = next {
            next.previous.set(previous);
        }
    }
}
