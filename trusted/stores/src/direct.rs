//! The allocating half of a direct store.

use crate::heap::{Heap, HeapThread, Space};
use crate::{Counters, Fork, Params, Store};

/// What a [`Direct`] needs of the bytes beneath its heap.
pub trait Storage: Space + Sized + 'static {
    /// Makes the storage and the heap over it, or returns `None` if it cannot.
    fn open(params: &Params) -> Option<Heap<Self>>;

    /// Takes a step of a `fork`, after the heap has.
    fn fork(&self, _phase: Fork) {}

    /// Reports statistics of its own.
    fn counters(&self, _report: &mut Counters) {}
}

/// A [`Heap`] over a [`Storage`], which lacks only `read` and `write` to be a direct store.
pub struct Direct<S>(pub Heap<S>);

impl<S: Storage> Store for Direct<S> {
    type Thread = HeapThread;

    fn open(params: &Params) -> Option<Self> {
        S::open(params).map(Self)
    }

    fn alloc(
        &self,
        thread: &mut HeapThread,
        size: usize,
        align: usize,
        zeroed: bool,
    ) -> Option<usize> {
        self.0.alloc(thread, size, align, zeroed)
    }

    fn free(&self, thread: &mut HeapThread, block: usize) {
        self.0.free(thread, block);
    }

    fn alloc_size(&self, block: usize) -> usize {
        self.0.alloc_size(block)
    }

    fn resize(&self, block: usize, size: usize) -> bool {
        self.0.resize(block, size)
    }

    fn thread_exit(&self, thread: HeapThread) {
        self.0.thread_exit(thread);
    }

    fn fork(&self, phase: Fork) {
        // The heap calls the storage with its own locks held, so it must stop first.
        self.0.fork(phase);
        self.0.space().fork(phase);
    }

    fn counters(&self, report: &mut Counters) {
        self.0.space().counters(report);
        report(c"allocated_bytes", self.0.allocated_bytes() as u64);
    }
}
