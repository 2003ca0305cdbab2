//! A whole cached store, made of the other blocks.

use core::ops::Range;
use core::ptr::NonNull;

use crate::cache::{Backing, CacheThread, FrameCache};
use crate::heap::{Heap, HeapThread};
use crate::{CachedStore, Counters, Fork, Layout, Params, Store};

/// A [`Heap`] over a [`FrameCache`] over a [`Backing`].
pub struct Cached<B>(Heap<FrameCache<B>>);

impl<B: Backing> Cached<B> {
    pub(crate) fn over(params: &Params, backing: B) -> Option<Self> {
        Heap::new(params, FrameCache::new(params, backing)?).map(Self)
    }

    pub(crate) fn cache(&self) -> &FrameCache<B> {
        self.0.space()
    }
}

impl<B: Backing> Store for Cached<B> {
    type Thread = (HeapThread, CacheThread);

    fn open(params: &Params) -> Option<Self> {
        Self::over(params, B::open(params)?)
    }

    #[inline]
    fn alloc(
        &self,
        thread: &mut Self::Thread,
        size: usize,
        align: usize,
        zeroed: bool,
    ) -> Option<usize> {
        self.0.alloc(&mut thread.0, size, align, zeroed)
    }

    #[inline]
    fn free(&self, thread: &mut Self::Thread, block: usize) {
        self.0.free(&mut thread.0, block);
    }

    #[inline]
    fn alloc_size(&self, block: usize) -> usize {
        self.0.alloc_size(block)
    }

    fn resize(&self, block: usize, size: usize) -> bool {
        self.0.resize(block, size)
    }

    fn thread_exit(&self, thread: Self::Thread) {
        self.0.thread_exit(thread.0);
    }

    fn fork(&self, phase: Fork) {
        // The heap calls the cache with its own locks held, so it must stop first.
        self.0.fork(phase);
        self.cache().fork(phase);
    }

    fn counters(&self, report: &mut Counters) {
        self.cache().counters(report);
        report(c"allocated_bytes", self.0.allocated_bytes() as u64);
    }
}

impl<B: Backing> CachedStore for Cached<B> {
    fn layout(&self) -> Layout {
        self.cache().layout()
    }

    #[inline]
    fn pin(&self, thread: &mut Self::Thread, page: usize, write: bool) -> Option<NonNull<u8>> {
        self.cache().pin(&mut thread.1, page, write)
    }

    #[inline]
    fn unpin(&self, _page: usize, frame: NonNull<u8>, _write: bool) {
        self.cache().unpin(frame);
    }

    fn flush(&self, bytes: Range<usize>) {
        self.cache().flush(bytes);
    }
}
