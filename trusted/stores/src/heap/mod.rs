//! An allocator whose every record is in trusted memory, so that it never touches the store.
//!
//! A small block comes from its thread's bin, which is filled from the slabs of its size class,
//! which are cut from the extents. A large block is an extent of its own. A class's lock is taken
//! before that of the extents.

mod bins;
mod classes;
mod extents;
mod slabs;
mod span;

use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use self::bins::{Bins, Registry, Small};
use self::classes::{CLASSES, Classes, SMALL};
use self::extents::{Extents, Map, look_up};
use self::slabs::Slabs;
use self::span::{GRAIN, Span, kind, mark};
use crate::raw::lock::Lock;
use crate::{Fork, Host, Params};

/// A block of a multiple of so many pages gets [`SKEW`] more. Otherwise equal arrays would lie a
/// power of two apart, and contend for the same entries of the direct-mapped TLB.
const SKEWED: usize = 256;
const SKEW: usize = 5;

/// The bytes that a [`Heap`] hands out. They start as zeros.
pub trait Space: Sync {
    /// Makes sure that the first `bytes` bytes can be used, or returns false.
    fn reserve(&self, bytes: usize) -> bool;

    /// Sets these bytes to zero.
    fn zero(&self, bytes: Range<usize>);

    /// Says that these bytes are free, and may hold anything from now on.
    fn discard(&self, _bytes: Range<usize>) {}
}

/// What one thread keeps for a [`Heap`]. It must be used with no other.
#[derive(Default)]
pub struct HeapThread(Option<&'static Bins>);

/// Allocates the bytes of a [`Space`]. Its methods are those of [`Store`](crate::Store).
///
/// Freeing or measuring anything but a block that is in use stops the program.
pub struct Heap<S> {
    host: Host,
    name: &'static str,
    page_size: usize,
    map: Map,
    classes: Classes,
    slabs: [Lock<Slabs>; CLASSES],
    extents: Lock<Extents>,
    registry: Lock<Registry>,
    large_bytes: AtomicUsize,
    space: S,
}

/// A block that is in use.
enum Block {
    Small { class: usize, block: Small },
    Large(&'static Span),
}

impl<S: Space> Heap<S> {
    /// A heap above the reserved bytes, or `None` if there is no memory for it or for them.
    pub fn new(params: &Params, space: S) -> Option<Self> {
        let Params { host, name, page_size, .. } = *params;
        let bottom = params.reserved.checked_next_multiple_of(GRAIN)?;
        if bottom > 0 && !space.reserve(bottom) {
            return None;
        }
        Some(Self {
            host,
            name,
            page_size,
            map: Map::new(host)?,
            classes: Classes::new(page_size),
            slabs: core::array::from_fn(|_| Lock::default()),
            extents: Lock::new(Extents::new(host, page_size, bottom)),
            registry: Lock::default(),
            large_bytes: 0.into(),
            space,
        })
    }

    /// What lies beneath.
    pub fn space(&self) -> &S {
        &self.space
    }

    /// The offset of a new block, or `None` if the space is full.
    #[inline]
    pub fn alloc(
        &self,
        thread: &mut HeapThread,
        size: usize,
        align: usize,
        zeroed: bool,
    ) -> Option<usize> {
        if !zeroed
            && align <= classes::QUANTUM
            && let Some(class) = self.classes.find(size, align)
            && let Some(block) = thread.0.and_then(|bins| bins.pop(class))
        {
            block.mark.store(mark::IN_USE, Relaxed);
            return Some(block.offset);
        }
        self.alloc_slowly(thread, size, align, zeroed)
    }

    /// Takes back a block, which any thread may have allocated.
    #[inline]
    pub fn free(&self, thread: &mut HeapThread, block: usize) {
        if let Some(Block::Small { class, block }) = self.identify(block)
            && let Some(bins) = thread.0
            && bins.height(class) < self.classes.all[class].kept
        {
            return bins.push(class, block);
        }
        self.free_slowly(thread, block);
    }

    /// The bytes of the block that may be used.
    #[inline]
    pub fn alloc_size(&self, block: usize) -> usize {
        match self.identify(block) {
            Some(Block::Small { class, .. }) => self.classes.all[class].size,
            Some(Block::Large(span)) => span.bytes().len(),
            None => self.refuse("the size", block),
        }
    }

    /// Makes the block hold `size` bytes where it is. Returns false if it cannot, or if the block
    /// would be far too large for them, or they would fit in a page and straddle two.
    pub fn resize(&self, block: usize, size: usize) -> bool {
        match self.identify(block) {
            Some(Block::Small { class, .. }) => {
                let room = self.classes.all[class].size;
                let straddles =
                    size <= self.page_size && block % self.page_size + size > self.page_size;
                size <= room && room <= (2 * size).max(classes::QUANTUM) && !straddles
            }
            Some(Block::Large(span)) => size > SMALL / 2 && self.resize_large(span, size).is_some(),
            None => self.refuse("a realloc", block),
        }
    }

    /// Takes back the blocks that a thread has kept.
    #[expect(clippy::needless_pass_by_value, reason = "the bins must not be used again")]
    pub fn thread_exit(&self, thread: HeapThread) {
        if let Some(bins) = thread.0 {
            (0..CLASSES).for_each(|class| self.drain(bins, class, 0));
            self.registry.lock(self.host).give(bins);
        }
    }

    /// Takes a step of a `fork`. The few blocks that other threads keep are lost to the child.
    pub fn fork(&self, phase: Fork) {
        self.registry.fork(self.host, phase);
        self.slabs.iter().for_each(|slabs| slabs.fork(self.host, phase));
        self.extents.fork(self.host, phase);
    }

    /// The usable bytes of the blocks that are in use. It is exact while no other thread allocates.
    pub fn allocated_bytes(&self) -> usize {
        let registry = self.registry.lock(self.host);
        let small = (0..CLASSES).map(|class| {
            let kept: usize = registry.iter().map(|bins| bins.height(class)).sum();
            self.slabs[class].lock(self.host).out.saturating_sub(kept)
                * self.classes.all[class].size
        });
        small.sum::<usize>() + self.large_bytes.load(Relaxed)
    }

    #[inline]
    fn identify(&self, offset: usize) -> Option<Block> {
        let span = look_up(&self.map, offset)?;
        let (what, within) = (span.kind.get(), offset.wrapping_sub(span.start.get()));
        let class = what.wrapping_sub(kind::SLAB);
        let Some(sizes) = self.classes.all.get(class) else {
            return (what == kind::LARGE && within == 0).then_some(Block::Large(span));
        };
        // A stale record is of a slab elsewhere, in which the index is beyond the last block.
        let mark = span.marks.get(sizes.index(within)?)?;
        (mark.load(Relaxed) == mark::IN_USE)
            .then_some(Block::Small { class, block: Small { offset, mark } })
    }

    #[cold]
    fn refuse(&self, what: &str, offset: usize) -> ! {
        self.host.stop(format_args!(
            "store {}: {what} of the block at {offset:#x}, which is already free or was never allocated",
            self.name
        ))
    }

    #[inline]
    fn bins(&self, thread: &mut HeapThread) -> Option<&'static Bins> {
        if thread.0.is_none() {
            thread.0 = self.registry.lock(self.host).take(self.host);
        }
        thread.0
    }

    #[inline(never)]
    fn alloc_slowly(
        &self,
        thread: &mut HeapThread,
        size: usize,
        align: usize,
        zeroed: bool,
    ) -> Option<usize> {
        let bins = self.bins(thread)?;
        let attempt = |frugal| match self.classes.find(size, align) {
            Some(class) => self.alloc_small(bins, class, zeroed, frugal),
            None => self.alloc_large(size, align, zeroed, frugal),
        };
        attempt(false).or_else(|| {
            self.trim(bins);
            attempt(true)
        })
    }

    fn alloc_small(&self, bins: &Bins, number: usize, zeroed: bool, frugal: bool) -> Option<usize> {
        let class = &self.classes.all[number];
        if bins.height(number) == 0 {
            let mut slabs = self.slabs[number].lock(self.host);
            if !slabs.has_block() {
                let size = class.slab_size(if frugal { 0 } else { slabs.held });
                slabs.add(self.new_slab(size)?, number, class);
            }
            slabs.take(class, class.kept / 2, |block| bins.push(number, block));
        }
        let block = bins.pop(number)?;
        block.mark.store(mark::IN_USE, Relaxed);
        if zeroed {
            self.space.zero(block.offset..block.offset + class.size);
        }
        Some(block.offset)
    }

    fn new_slab(&self, size: usize) -> Option<&'static Span> {
        let span = self.extents.lock(self.host).take(&self.map, &self.space, size, GRAIN)?.span;
        for offset in span.bytes().step_by(GRAIN) {
            let entry = self.map.get(offset / GRAIN);
            entry.expect("a slab is shorter than a leaf, and its edges are mapped").set(Some(span));
        }
        Some(span)
    }

    fn alloc_large(&self, size: usize, align: usize, zeroed: bool, frugal: bool) -> Option<usize> {
        let size = size.max(1).checked_next_multiple_of(GRAIN)?;
        let size = if frugal { size } else { self.skewed(size) };
        let taken =
            self.extents.lock(self.host).take(&self.map, &self.space, size, align.max(GRAIN))?;
        taken.span.kind.set(kind::LARGE);
        self.large_bytes.fetch_add(size, Relaxed);
        if zeroed && !taken.stale.is_empty() {
            self.space.zero(taken.stale);
        }
        Some(taken.span.start.get())
    }

    fn skewed(&self, size: usize) -> usize {
        let unit = self.page_size.max(GRAIN);
        let round = size.div_ceil(unit).is_multiple_of(SKEWED);
        size.checked_add(if round { SKEW * unit } else { 0 }).unwrap_or(size)
    }

    fn resize_large(&self, span: &'static Span, size: usize) -> Option<()> {
        let old = span.bytes();
        let least = size.checked_next_multiple_of(GRAIN)?;
        let size = self.skewed(least);
        let end = old.start.checked_add(size)?;
        if least > old.len() {
            self.extents.lock(self.host).extend(&self.map, &self.space, span, end)?;
            self.large_bytes.fetch_add(size - old.len(), Relaxed);
        } else if size < old.len() {
            let rest = self.extents.lock(self.host).split(&self.map, span, end)?;
            self.large_bytes.fetch_sub(old.len() - size, Relaxed);
            self.release(rest);
        }
        Some(())
    }

    #[inline(never)]
    fn free_slowly(&self, thread: &mut HeapThread, offset: usize) {
        match self.identify(offset) {
            Some(Block::Small { class, block }) => match self.bins(thread) {
                Some(bins) => {
                    self.drain(bins, class, self.classes.all[class].kept / 2);
                    bins.push(class, block);
                }
                None => self.give_back(&mut self.slabs[class].lock(self.host), class, block),
            },
            Some(Block::Large(span)) => {
                self.large_bytes.fetch_sub(span.bytes().len(), Relaxed);
                self.release(span);
            }
            None => self.refuse("a free", offset),
        }
    }

    /// Returns a bin's blocks to their slabs, until `left` are left.
    fn drain(&self, bins: &Bins, class: usize, left: usize) {
        if bins.height(class) > left {
            let mut slabs = self.slabs[class].lock(self.host);
            while bins.height(class) > left
                && let Some(block) = bins.pop(class)
            {
                self.give_back(&mut slabs, class, block);
            }
        }
    }

    #[inline]
    fn give_back(&self, slabs: &mut Slabs, class: usize, block: Small) {
        let slab = look_up(&self.map, block.offset).expect("a slab is mapped throughout");
        let index = self.classes.all[class].index(block.offset - slab.start.get());
        if let Some(surplus) = slabs.give(slab, index.expect("the block is one of its slab's")) {
            self.release(surplus);
        }
    }

    /// Frees all that is kept only for speed, and that this thread can reach.
    #[cold]
    fn trim(&self, bins: &Bins) {
        for class in 0..CLASSES {
            self.drain(bins, class, 0);
            if let Some(empty) = self.slabs[class].lock(self.host).take_empty() {
                self.release(empty);
            }
        }
    }

    fn release(&self, span: &'static Span) {
        span.kind.set(kind::NONE);
        // While no other thread can allocate the bytes, and without making any wait.
        self.space.discard(span.bytes());
        self.extents.lock(self.host).give(&self.map, &self.space, span);
    }
}
