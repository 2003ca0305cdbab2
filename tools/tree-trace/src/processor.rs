//! A core's caches and TLBs. They take every access of a thread, and let only the misses out.

use std::ops::Range;

use crate::{Cache, Lookup, PAGE_LINES, Shape};

/// What a core asks of memory. Its addresses are virtual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// Brings in this line.
    Read(u64),
    /// Writes this line back.
    Write(u64),
    /// Walks the page tables for this page.
    Walk(u64),
}

/// The sizes in a core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CoreShape {
    /// The cache of data, in lines. That of code has half as many.
    pub cache: Shape,
    /// The TLB of data, and that of code.
    pub tlb: Shape,
}

#[derive(Clone, Debug)]
struct Side {
    cache: Cache,
    tlb: Cache,
}

impl Side {
    /// Most accesses end here.
    #[inline]
    fn access(&mut self, line: u64, write: bool, out: &mut impl FnMut(Miss)) {
        if !(self.tlb.repeats(line / PAGE_LINES, false) && self.cache.repeats(line, write)) {
            self.search(line, write, out);
        }
    }

    #[inline(never)]
    fn search(&mut self, line: u64, write: bool, out: &mut impl FnMut(Miss)) {
        let page = line / PAGE_LINES;
        if self.tlb.access(page, false) != Lookup::Hit {
            out(Miss::Walk(page));
        }
        if let Lookup::Miss { write_back } = self.cache.access(line, write) {
            out(Miss::Read(line));
            if let Some(old) = write_back {
                out(Miss::Write(old));
            }
        }
    }
}

/// One core.
#[derive(Clone, Debug)]
pub struct Core {
    data: Side,
    code: Side,
}

impl Core {
    /// A core that has cached nothing.
    pub fn new(CoreShape { cache, tlb }: CoreShape) -> Self {
        let half = Shape::new(cache.entries() / 2, cache.ways()).unwrap_or(cache);
        let side = |cache| Side { cache: Cache::new(cache), tlb: Cache::new(tlb) };
        Self { data: side(cache), code: side(half) }
    }

    /// Loads from a line, or stores to it.
    #[inline]
    pub fn access(&mut self, line: u64, write: bool, out: &mut impl FnMut(Miss)) {
        self.data.access(line, write, out);
    }

    /// Runs instructions from a line.
    #[inline]
    pub fn fetch(&mut self, line: u64, out: &mut impl FnMut(Miss)) {
        self.code.access(line, false, out);
    }

    /// Drops all that it has of pages that are no longer mapped.
    pub fn forget(&mut self, pages: &Range<u64>) {
        let lines = pages.start.saturating_mul(PAGE_LINES)..pages.end.saturating_mul(PAGE_LINES);
        for side in [&mut self.data, &mut self.code] {
            side.tlb.forget(pages);
            side.cache.forget(&lines);
        }
    }
}
