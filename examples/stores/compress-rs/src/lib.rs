//! A cached store that keeps its pages compressed with LZ4, in 256 MiB of trusted memory.
//!
//! [`Cached`] does the allocating, pinning and evicting. This crate only says where a page goes
//! when it is evicted. It has no `malloc`, so a second [`Heap`] finds room for each page.

#![no_std]

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use lz4_flex::block::{compress_into, decompress_into, get_maximum_output_size};
use ringfort_stores::blocks::{Backing, Cached, Heap, HeapThread, Lock, PageTable, Space};
use ringfort_stores::{Counters, Host, Params, export_cached};

export_cached!(compress, Cached<Shelf>);

const CAPACITY: usize = 256 << 20;

struct Shelf {
    host: Host,
    /// Each word has a page's offset in its upper half and its size in the lower, or is zero.
    pages: PageTable,
    heap: Heap<Offsets>,
    memory: Lock<Memory>,
}

struct Memory {
    packed: &'static mut [u8],
    scratch: &'static mut [u8],
    thread: HeapThread,
}

/// What the heap hands out: offsets into [`Memory::packed`].
struct Offsets;

impl Space for Offsets {
    fn reserve(&self, bytes: usize) -> bool {
        bytes <= CAPACITY
    }

    fn zero(&self, _bytes: Range<usize>) {
        unreachable!("no zeroed block is asked for");
    }
}

impl Shelf {
    fn find(&self, page: usize) -> Option<Range<usize>> {
        let word = self.pages.get(page)?.load(Relaxed) as usize;
        let (offset, size) = (word >> 32, word % (1 << 32));
        (size > 0).then_some(offset..offset + size)
    }

    fn try_save(&self, page: usize, frame: &[u8]) -> Option<()> {
        let Memory { packed, scratch, thread } = &mut *self.memory.lock(self.host);
        let size = compress_into(frame, scratch).ok()?;
        let offset = self.heap.alloc(thread, size, 16, false)?;
        packed[offset..][..size].copy_from_slice(&scratch[..size]);
        self.pages.make(page)?.store((offset << 32 | size) as u64, Relaxed);
        Some(())
    }
}

impl Backing for Shelf {
    fn open(params: &Params) -> Option<Self> {
        let host = params.host;
        let mut inner = *params;
        (inner.reserved, inner.page_size) = (0, CAPACITY);
        let memory = Memory {
            packed: host.trusted(CAPACITY)?,
            scratch: host.trusted(get_maximum_output_size(params.page_size))?,
            thread: HeapThread::default(),
        };
        let (pages, heap) = (PageTable::new(host)?, Heap::new(&inner, Offsets)?);
        Some(Self { host, pages, heap, memory: Lock::new(memory) })
    }

    fn load(&self, page: usize, frame: &mut [u8]) -> bool {
        let Some(bytes) = self.find(page) else { return false };
        if decompress_into(&self.memory.lock(self.host).packed[bytes], frame).is_err() {
            self.host.stop("compress: a page is corrupt");
        }
        true
    }

    fn save(&self, page: usize, frame: &mut [u8]) {
        self.forget(page);
        if self.try_save(page, frame).is_none() {
            self.host.stop("compress: out of memory");
        }
    }

    fn forget(&self, page: usize) {
        if let (Some(bytes), Some(word)) = (self.find(page), self.pages.get(page)) {
            self.heap.free(&mut self.memory.lock(self.host).thread, bytes.start);
            word.store(0, Relaxed);
        }
    }

    fn counters(&self, report: &mut Counters) {
        report(c"compressed_bytes", self.heap.allocated_bytes() as u64);
    }
}
