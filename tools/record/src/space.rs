//! One process's mappings, touched pages and threads, as its events leave them.
//!
//! Any event may be applied to any state. Touched pages are always mapped, the counters always
//! equal the sums that they stand for, and an event costs O(log n) for each range that it meets.

use std::ops::Range;

use rangemap::{RangeMap, RangeSet};
use ringfort_base::{Page, PageRange, Pages, Perm};

use crate::{Event, Mapping};

/// The state of one process. The default has one thread and no memory.
///
/// Neighbouring mappings that are alike in every field count as one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddressSpace {
    mappings: RangeMap<Page, Mapping>,
    touches: RangeSet<Page>,
    mapped: Pages,
    inaccessible: Pages,
    touched: Pages,
    extra_threads: u32,
}

impl AddressSpace {
    /// Moves to the state after `event`.
    ///
    /// [`Event::Fork`] changes nothing here: the new process is [`Self::forked`].
    /// [`Event::Exit`] leaves no memory.
    pub fn apply(&mut self, event: &Event) {
        match *event {
            Event::Exec { .. } | Event::Exit => *self = Self::default(),
            Event::Fork => {}
            Event::ThreadStart { .. } => self.extra_threads = self.extra_threads.saturating_add(1),
            Event::ThreadEnd => self.extra_threads = self.extra_threads.saturating_sub(1),
            Event::Map(range, mapping) => self.map(range, mapping),
            Event::Unmap(range) => self.unmap(range),
            Event::Protect(range, perm) => self.protect(range, perm),
            Event::Discard(range) => self.discard(range),
            Event::Remap { from, to } => self.remap(from, to),
            Event::Touch(range) => self.touch(range),
        }
    }

    /// The state of a new child: the same memory, and one thread.
    pub fn forked(&self) -> Self {
        Self { extra_threads: 0, ..self.clone() }
    }

    /// The pages of every mapping, whatever its backing and permissions.
    pub fn mapped(&self) -> Pages {
        self.mapped
    }

    /// The mapped pages that allow no access.
    pub fn inaccessible(&self) -> Pages {
        self.inaccessible
    }

    /// The touched pages that are still mapped: what the kernel calls anonymous memory.
    pub fn touched(&self) -> Pages {
        self.touched
    }

    /// The number of threads, which is at least one.
    pub fn threads(&self) -> u32 {
        self.extra_threads.saturating_add(1)
    }

    /// The mappings in `range`, clipped to it, from the lowest, with their present permissions.
    pub fn mappings_in(&self, range: PageRange) -> impl Iterator<Item = (PageRange, Mapping)> {
        self.mappings
            .overlapping(Range::from(range))
            .map(move |(whole, &mapping)| (range.intersect(whole.clone().into()), mapping))
            .filter(|(part, _)| !part.is_empty())
    }

    /// The runs of touched pages in `range`, clipped to it, from the lowest.
    pub fn touched_in(&self, range: PageRange) -> impl Iterator<Item = PageRange> {
        self.touches
            .overlapping(Range::from(range))
            .map(move |whole| range.intersect(whole.clone().into()))
            .filter(|part| !part.is_empty())
    }

    fn map(&mut self, range: PageRange, mapping: Mapping) {
        self.unmap(range);
        if !range.is_empty() {
            self.mappings.insert(range.into(), mapping);
            self.mapped += range.len();
            self.inaccessible += inaccessible_part(range, mapping.perm);
        }
    }

    fn unmap(&mut self, range: PageRange) {
        let (mut mapped, mut inaccessible) = (Pages::ZERO, Pages::ZERO);
        for (part, mapping) in self.mappings_in(range) {
            mapped += part.len();
            inaccessible += inaccessible_part(part, mapping.perm);
        }
        if mapped > Pages::ZERO {
            self.discard(range);
            self.mappings.remove(range.into());
            self.mapped -= mapped;
            self.inaccessible -= inaccessible;
        }
    }

    fn protect(&mut self, range: PageRange, perm: Perm) {
        let changed: Vec<_> = self.mappings_in(range).filter(|(_, old)| old.perm != perm).collect();
        for (part, old) in changed {
            self.mappings.insert(part.into(), Mapping { perm, ..old });
            self.inaccessible -= inaccessible_part(part, old.perm);
            self.inaccessible += inaccessible_part(part, perm);
        }
    }

    fn discard(&mut self, range: PageRange) {
        let lost: Pages = self.touched_in(range).map(PageRange::len).sum();
        if lost > Pages::ZERO {
            self.touches.remove(range.into());
            self.touched -= lost;
        }
    }

    /// As in the kernel, all of `to` becomes one mapping, like the lowest one in `from`.
    fn remap(&mut self, from: PageRange, to: PageRange) {
        let Some((_, mapping)) = self.mappings_in(from).next() else { return };
        let kept: Vec<_> = self.touched_in(from.first(to.len())).collect();
        self.unmap(from);
        self.map(to, mapping);
        for run in kept {
            self.touch(PageRange::at(to.start() + (run.start() - from.start()), run.len()));
        }
    }

    fn touch(&mut self, range: PageRange) {
        let parts: Vec<_> = self.mappings_in(range).map(|(part, _)| part).collect();
        for part in parts {
            let known: Pages = self.touched_in(part).map(PageRange::len).sum();
            self.touches.insert(part.into());
            self.touched += part.len() - known;
        }
    }
}

fn inaccessible_part(range: PageRange, perm: Perm) -> Pages {
    if perm == Perm::NONE { range.len() } else { Pages::ZERO }
}
