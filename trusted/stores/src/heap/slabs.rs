//! The slabs of one size class, which all threads share under the class's lock.

use core::sync::atomic::Ordering::Relaxed;

use super::bins::Small;
use super::classes::Class;
use super::span::{List, Span, kind, mark};

#[derive(Default)]
#[repr(align(64))]
pub struct Slabs {
    /// Those that have a block to give.
    open: List,
    /// One with no block out is kept, so that a block that comes and goes does not cost a slab.
    empty: Option<&'static Span>,
    /// The bytes of all the class's slabs.
    pub held: usize,
    /// The blocks that are in use or in bins.
    pub out: usize,
}

impl Slabs {
    /// Whether [`Slabs::take`] has a block to give.
    pub fn has_block(&self) -> bool {
        self.open.first().or(self.empty).is_some()
    }

    /// Makes a slab of a span. There must be no block to give.
    pub fn add(&mut self, span: &'static Span, number: usize, class: &Class) {
        let blocks = class.blocks(span.bytes().len());
        for (index, mark) in span.marks.iter().enumerate() {
            mark.store(if index < blocks { mark::IN_SLAB } else { mark::NONE }, Relaxed);
        }
        span.blocks.set(blocks);
        span.available.set(blocks);
        span.lowest.set(0);
        span.kind.set(kind::SLAB + number);
        self.held += span.bytes().len();
        self.open.push(span);
    }

    /// Gives `to` the lowest blocks of one slab, `most` at most, and the highest of them first.
    pub fn take(&mut self, class: &Class, most: usize, mut to: impl FnMut(Small)) {
        if self.open.first().is_none()
            && let Some(empty) = self.empty.take()
        {
            self.open.push(empty);
        }
        let Some(slab) = self.open.first() else { return };
        let is_available = |&index: &usize| slab.marks[index].load(Relaxed) == mark::IN_SLAB;
        let (lowest, count) = (slab.lowest.get(), most.min(slab.available.get()));
        let highest = (lowest..).filter(is_available).nth(count - 1).expect("the range is endless");
        for index in (lowest..=highest).rev().filter(is_available) {
            to(Small { offset: slab.start.get() + class.offset(index), mark: &slab.marks[index] });
        }
        slab.lowest.set(highest + 1);
        slab.available.set(slab.available.get() - count);
        self.out += count;
        if slab.available.get() == 0 {
            self.open.remove(slab);
        }
    }

    /// Takes a block back. Returns a slab that is no longer needed, if that leaves one.
    pub fn give(&mut self, slab: &'static Span, index: usize) -> Option<&'static Span> {
        slab.marks[index].store(mark::IN_SLAB, Relaxed);
        slab.lowest.set(slab.lowest.get().min(index));
        slab.available.set(slab.available.get() + 1);
        self.out -= 1;
        if slab.available.get() == 1 {
            self.open.push(slab);
        }
        if slab.available.get() < slab.blocks.get() {
            return None;
        }
        self.open.remove(slab);
        let surplus = self.take_empty();
        self.empty = Some(slab);
        surplus
    }

    /// Gives up the slab that is kept empty.
    pub fn take_empty(&mut self) -> Option<&'static Span> {
        let slab = self.empty.take()?;
        self.held -= slab.bytes().len();
        Some(slab)
    }
}
