//! What the recorder knows of one address space, and so where a new touch could be.
//!
//! Only a private, writable page that is not yet touched can become touched. Those are the
//! *watched* pages, and scans look nowhere else.

use std::collections::VecDeque;
use std::ops::Range;

use rangemap::RangeSet;
use ringfort_base::{Page, PageRange, Pages, Perm};

use super::log::Log;
use crate::event::ADDRESS_END;
use crate::{AddressSpace, Event, ProcessId};

/// Every page that a process can map.
pub fn everything() -> PageRange {
    PageRange::new(Page(0), ADDRESS_END)
}

/// Scanning across a gap of this size costs about as much as another system call.
const BRIDGE: Pages = Pages(64);
/// How far from a recent event the next touches are expected.
const NEAR: Pages = Pages::mib(8);
/// How many recent places are remembered.
const RECENT: usize = 4096;

/// The recorded state of an address space.
#[derive(Default)]
pub struct Ledger {
    /// The processes that live in it. A child of `vfork` is recorded as having its own copy, so
    /// each of them gets every event.
    pub sharers: Vec<ProcessId>,
    space: AddressSpace,
    watched: RangeSet<Page>,
    recent: VecDeque<PageRange>,
}

impl Ledger {
    pub fn new(process: ProcessId) -> Self {
        Self { sharers: vec![process], ..Self::default() }
    }

    /// The copy that `child` gets from a fork.
    pub fn forked(&self, child: ProcessId) -> Self {
        Self { space: self.space.forked(), watched: self.watched.clone(), ..Self::new(child) }
    }

    pub fn space(&self) -> &AddressSpace {
        &self.space
    }

    /// Logs and applies an event that changes memory.
    pub fn record(&mut self, event: &Event, log: &mut Log) {
        self.space.apply(event);
        for &process in &self.sharers {
            log.push(process, event.clone());
        }
        match *event {
            Event::Touch(range) => {
                self.unwatch(range);
                let below = Page(range.start().0.saturating_sub(NEAR.0));
                self.expect(PageRange::new(below, range.end() + NEAR));
            }
            Event::Unmap(range) => self.unwatch(range),
            Event::Map(range, _) | Event::Protect(range, _) | Event::Discard(range) => {
                self.rewatch(range);
            }
            Event::Remap { from, to } => {
                self.unwatch(from);
                self.rewatch(to);
            }
            _ => {}
        }
    }

    /// Records the watched pages of `found` as touched.
    pub fn record_touches(&mut self, found: &[PageRange], log: &mut Log) {
        let new: Vec<_> = found.iter().flat_map(|&run| self.watched_in(run)).collect();
        for run in new {
            self.record(&Event::Touch(run), log);
        }
    }

    /// Hides `range`, which is not empty, from scans.
    pub fn unwatch(&mut self, range: PageRange) {
        self.watched.remove(range.into());
    }

    /// Works out again which pages of `range`, which is not empty, are watched.
    pub fn rewatch(&mut self, range: PageRange) {
        self.unwatch(range);
        let mut any = false;
        for (part, mapping) in self.space.mappings_in(range) {
            if mapping.perm.contains(Perm::WRITE) && !mapping.shared {
                any = true;
                self.watched.insert(part.into());
                self.space.touched_in(part).for_each(|run| self.watched.remove(run.into()));
            }
        }
        if any {
            // Heaps fill from the bottom and stacks from the top.
            self.expect(range.first(NEAR));
            self.expect(range.last(NEAR));
        }
    }

    /// Ascending ranges that cover the watched pages of `range` and little else.
    pub fn spans_in(&self, range: PageRange) -> Vec<PageRange> {
        bridge(self.watched_in(range))
    }

    /// The same for the pages near the events since the last such call.
    pub fn take_likely_spans(&mut self) -> Vec<PageRange> {
        let mut places = Vec::from(std::mem::take(&mut self.recent));
        places.sort_unstable_by_key(|place| place.start());
        bridge(bridge(places).into_iter().flat_map(|place| self.watched_in(place)))
    }

    fn watched_in(&self, range: PageRange) -> impl Iterator<Item = PageRange> {
        (self.watched.overlapping(Range::from(range)))
            .map(move |run| range.intersect(run.clone().into()))
            .filter(|part| !part.is_empty())
    }

    fn expect(&mut self, place: PageRange) {
        if self.recent.len() == RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(place);
    }
}

/// Joins ranges, sorted by their starts, that overlap or lie close together.
fn bridge(ranges: impl IntoIterator<Item = PageRange>) -> Vec<PageRange> {
    let mut spans = Vec::<PageRange>::new();
    for range in ranges {
        match spans.last_mut() {
            Some(span) if range.start() <= span.end() + BRIDGE => {
                *span = PageRange::new(span.start(), span.end().max(range.end()));
            }
            _ => spans.push(range),
        }
    }
    spans
}
