//! Divides the store into spans.
//!
//! Spans tile the bytes between the reserved ones and the *top*. No two free spans touch, and none
//! touches the top. The map leads from a span's first and last grains to its record, and from every
//! grain of a slab. Its other entries are stale, so whoever follows one checks the record.

use core::ops::Range;

use ringfort_abi::pointer::SPAN;

use super::Space;
use super::span::{GRAIN, List, Span, kind};
use crate::Host;
use crate::raw::memory::Link;
use crate::table::Sparse;

pub type Map = Sparse<Link<Span>>;

/// Four lists to each doubling of size.
const LISTS: usize = 128;
/// How many spans of each list are tried before the top is raised instead.
const TRIES: usize = 8;
const RECORDS_AT_ONCE: usize = 200;

pub struct Extents {
    host: Host,
    page_size: usize,
    bottom: usize,
    top: usize,
    /// The highest that the top has been. The space has reserved so much, and the rest is zeros.
    fresh: usize,
    free: [List; LISTS],
    /// A bit for each list that is not empty.
    filled: u128,
    spare: List,
    unused: &'static [Span],
}

/// A span that has just been allocated. Its kind is for the caller to set.
pub struct Taken {
    pub span: &'static Span,
    /// Those of its bytes that have been used before.
    pub stale: Range<usize>,
}

impl Extents {
    pub fn new(host: Host, page_size: usize, bottom: usize) -> Self {
        let (free, spare) = ([List::default(); LISTS], List::default());
        Self {
            host,
            page_size,
            bottom,
            top: bottom,
            fresh: bottom,
            free,
            filled: 0,
            spare,
            unused: &[],
        }
    }

    /// Allocates `size` bytes, a multiple of the grain. A refusal changes nothing.
    pub fn take(
        &mut self,
        map: &Map,
        space: &impl Space,
        size: usize,
        align: usize,
    ) -> Option<Taken> {
        // One record for the span, and one for each side of the free span that it is cut from.
        self.stock(3)?;
        let fresh = self.fresh;
        let span = (self.reuse(map, size, align, TRIES))
            .or_else(|| self.raise(map, space, size, align))
            .or_else(|| self.reuse(map, size, align, usize::MAX))?;
        Some(Taken { span, stale: span.start.get()..span.end.get().min(fresh) })
    }

    /// Frees a span, whose whole pages the caller has discarded.
    pub fn give(&mut self, map: &Map, space: &impl Space, span: &'static Span) {
        let freed = span.bytes();
        let mut merged = freed.clone();
        self.retire(span);
        if let Some(before) = self.free_before(map, freed.start) {
            merged.start = before.start.get();
            self.withdraw(before);
        }
        if let Some(after) = self.free_after(map, freed.end) {
            merged.end = after.end.get();
            self.withdraw(after);
        }
        if merged.end == self.top {
            self.top = merged.start;
            merged.end = self.fresh;
        } else {
            self.offer(map, merged.clone());
        }
        // A page that the span shared with its neighbours may be wholly free only now.
        for edge in [freed.start, freed.end] {
            let page = edge & !(self.page_size - 1);
            if page != edge && merged.start <= page && page + self.page_size <= merged.end {
                space.discard(page..page + self.page_size);
            }
        }
    }

    /// Moves the end of a span up to `end`, if the bytes are free.
    pub fn extend(
        &mut self,
        map: &Map,
        space: &impl Space,
        span: &'static Span,
        end: usize,
    ) -> Option<()> {
        let old = span.bytes();
        if self.place(old.start, end - old.start, GRAIN)? != old.start {
            return None;
        }
        if old.end == self.top {
            self.reserve(space, end)?;
            map_edges(map, &(old.start..end))?;
            self.top = end;
        } else {
            let after = self.free_after(map, old.end).filter(|after| after.end.get() >= end)?;
            map_edges(map, &(old.start..end))?;
            let rest = end..after.end.get();
            self.withdraw(after);
            self.offer(map, rest);
        }
        describe(map, span, old.start..end);
        Some(())
    }

    /// Moves the end of a span down to `end`, and returns a span of the rest.
    pub fn split(&mut self, map: &Map, span: &'static Span, end: usize) -> Option<&'static Span> {
        let old = span.bytes();
        self.stock(1)?;
        map_edges(map, &(old.start..end))?;
        describe(map, span, old.start..end);
        Some(self.record(map, end..old.end))
    }

    fn reuse(
        &mut self,
        map: &Map,
        size: usize,
        align: usize,
        tries: usize,
    ) -> Option<&'static Span> {
        let mut lists = self.filled & (u128::MAX << list_for(size));
        while lists != 0 {
            for free in self.free[lists.trailing_zeros() as usize].iter().take(tries) {
                let around = free.bytes();
                let start = self.place(around.start, size, align)?;
                if start + size <= around.end {
                    map_edges(map, &(start..start + size))?;
                    self.withdraw(free);
                    self.offer(map, around.start..start);
                    self.offer(map, start + size..around.end);
                    return Some(self.record(map, start..start + size));
                }
            }
            lists &= lists - 1;
        }
        None
    }

    fn raise(
        &mut self,
        map: &Map,
        space: &impl Space,
        size: usize,
        align: usize,
    ) -> Option<&'static Span> {
        let start = self.place(self.top, size, align)?;
        self.reserve(space, start + size)?;
        map.make(self.top / GRAIN)?;
        map_edges(map, &(start..start + size))?;
        self.offer(map, self.top..start);
        self.top = start + size;
        Some(self.record(map, start..start + size))
    }

    fn reserve(&mut self, space: &impl Space, end: usize) -> Option<()> {
        if end > self.fresh {
            space.reserve(end).then(|| self.fresh = end)?;
        }
        Some(())
    }

    /// The first aligned offset from `from` at which `size` bytes lie in one page, or start one.
    fn place(&self, from: usize, size: usize, align: usize) -> Option<usize> {
        let mut start = from.checked_next_multiple_of(align)?;
        if size > self.page_size - (start & (self.page_size - 1)) {
            start = start.checked_next_multiple_of(self.page_size)?;
        }
        (start.checked_add(size)? as u64 <= SPAN).then_some(start)
    }

    fn free_before(&self, map: &Map, start: usize) -> Option<&'static Span> {
        (start > self.bottom).then(|| free_at(map, start - GRAIN))?
    }

    fn free_after(&self, map: &Map, end: usize) -> Option<&'static Span> {
        (end < self.top).then(|| free_at(map, end))?
    }

    /// Makes a free span of these bytes, if there are any.
    fn offer(&mut self, map: &Map, bytes: Range<usize>) {
        if !bytes.is_empty() {
            let list = list_for(bytes.len());
            let span = self.record(map, bytes);
            span.kind.set(kind::FREE);
            self.free[list].push(span);
            self.filled |= 1 << list;
        }
    }

    /// Undoes [`Extents::offer`].
    fn withdraw(&mut self, span: &'static Span) {
        let list = list_for(span.bytes().len());
        self.free[list].remove(span);
        if self.free[list].first().is_none() {
            self.filled &= !(1 << list);
        }
        self.retire(span);
    }

    fn record(&mut self, map: &Map, bytes: Range<usize>) -> &'static Span {
        let span = self.spare.first().expect("records are stocked or retired first");
        self.spare.remove(span);
        describe(map, span, bytes);
        span
    }

    fn retire(&mut self, span: &'static Span) {
        span.kind.set(kind::NONE);
        self.spare.push(span);
    }

    /// Makes sure that there are so many spare records.
    fn stock(&mut self, count: usize) -> Option<()> {
        for _ in self.spare.iter().take(count).count()..count {
            if self.unused.is_empty() {
                self.unused = self.host.zeros(RECORDS_AT_ONCE)?;
            }
            self.spare.push(self.unused.split_off_first()?);
        }
        Some(())
    }
}

/// The record that the map has for an offset. It may be stale.
#[inline]
pub fn look_up(map: &Map, offset: usize) -> Option<&'static Span> {
    map.get(offset / GRAIN)?.get()
}

fn free_at(map: &Map, edge: usize) -> Option<&'static Span> {
    look_up(map, edge).filter(|span| span.kind.get() == kind::FREE)
}

/// Makes the entries on both sides of each end of these bytes, so that nothing later can fail.
fn map_edges(map: &Map, bytes: &Range<usize>) -> Option<()> {
    let (first, after) = (bytes.start / GRAIN, bytes.end / GRAIN);
    let grains = [first.saturating_sub(1), first, after - 1, after];
    grains.into_iter().try_for_each(|grain| map.make(grain).map(|_| ()))
}

fn describe(map: &Map, span: &'static Span, bytes: Range<usize>) {
    span.start.set(bytes.start);
    span.end.set(bytes.end);
    for edge in [bytes.start, bytes.end - GRAIN] {
        map.get(edge / GRAIN).expect("edges are mapped first").set(Some(span));
    }
}

fn list_for(size: usize) -> usize {
    let grains = size / GRAIN;
    let coarseness = grains.ilog2().saturating_sub(2);
    (4 * coarseness as usize + (grains >> coarseness)).min(LISTS - 1)
}
