//! Turns the memory calls of one address space into events.
//!
//! A stop costs far more than the call, so a call that is sure to succeed is recorded on entry
//! and stops only once. For `munmap` that also gives the true order: the range is recorded as
//! free before the kernel can give it to another thread.

use std::collections::BTreeMap;

use nix::unistd::Pid;
use ringfort_base::{Page, PageRange, Pages, Perm};

use super::call::{Change, page_after, range_at};
use super::ledger::{Ledger, everything};
use super::log::Log;
use super::probe::Probe;
use super::procfs;
use super::scanner::Scanner;
use crate::{Backing, Event, Mapping, ProcessId};

/// Where user addresses end with four levels of page tables. Only the kernel knows if it has five.
const USUAL_END: Page = Page::containing((1 << 47) - 1);
/// Making more than this writable at once may be refused for lack of memory.
const SURELY_AVAILABLE: Pages = Pages::mib(16);

const HEAP: Mapping =
    Mapping { backing: Backing::Brk, perm: Perm::RW, shared: false, no_reserve: false };

/// One address space of the running program.
pub struct Memory {
    pub scanner: Scanner,
    /// The pages from the first break to the present one, if the kernel shows them.
    heap: Option<PageRange>,
    /// The present break, to the byte.
    break_address: u64,
    /// The attached System V segments, by their first pages.
    segments: BTreeMap<Page, PageRange>,
}

impl Memory {
    /// Records the mappings that an exec has just made.
    pub fn loaded(
        process: ProcessId,
        probe: Probe,
        stack_limit: Option<Pages>,
        log: &mut Log,
    ) -> Self {
        let mut ledger = Ledger::new(process);
        for (range, mapping) in procfs::mappings(probe.tid()) {
            ledger.record(&Event::Map(range, mapping), log);
        }
        let heap = procfs::heap_start(probe.tid()).map(|start| PageRange::new(start, start));
        let break_address = heap.map_or(0, |heap| heap.end().address());
        let scanner = Scanner::new(ledger, probe, stack_limit);
        Self { scanner, heap, break_address, segments: BTreeMap::new() }
    }

    /// The copy that `child` gets from a fork.
    pub fn forked(&self, child: ProcessId, probe: Probe) -> Self {
        let scanner = self.scanner.forked(child, probe);
        Self { scanner, segments: self.segments.clone(), ..*self }
    }

    /// The pages of every mapping.
    pub fn mapped(&self) -> Pages {
        self.scanner.ledger.space().mapped()
    }

    /// What `brk` returns if it changes nothing.
    pub fn break_address(&self) -> u64 {
        self.break_address
    }

    /// The size of the heap if it ended at `end`.
    pub fn heap_size_at(&self, end: Page) -> Pages {
        self.heap.map_or(Pages::ZERO, |heap| end.max(heap.start()) - heap.start())
    }

    /// What `change` adds to [`Self::mapped`] if it succeeds. That is unknown for `shmat`.
    pub fn growth(&self, change: Change) -> Pages {
        let mapped_in = |range: Option<PageRange>| {
            let parts =
                range.into_iter().flat_map(|it| self.scanner.ledger.space().mappings_in(it));
            parts.map(|(part, _)| part.len()).sum::<Pages>()
        };
        match change {
            Change::Map { len, fixed, .. }
            | Change::Remap { len, fixed, keep_source: true, .. } => {
                len.saturating_sub(mapped_in(fixed))
            }
            Change::Remap { from, len, fixed, .. } => {
                len.saturating_sub(from.len() + mapped_in(fixed))
            }
            Change::Break(end) => {
                self.heap.map_or(Pages::ZERO, |heap| end.max(heap.end()) - heap.end())
            }
            _ => Pages::ZERO,
        }
    }

    /// Handles a call that is about to run. Returns whether [`Self::leave`] needs its result.
    pub fn enter(&mut self, change: Change, log: &mut Log) -> bool {
        match change {
            Change::Map { fixed: Some(range), .. } => self.scanner.before_release(range, log),
            Change::Map { fixed: None, .. } | Change::Attach => {}
            Change::Unmap(range) => {
                self.scanner.before_release(range, log);
                if range.end() <= USUAL_END {
                    self.record(&Event::Unmap(range), log);
                    return false;
                }
            }
            Change::Protect { range, perm, plain } => {
                if !perm.contains(Perm::WRITE) {
                    self.scanner.settle(range, log);
                }
                if plain && self.surely_allows(range, perm) {
                    self.record(&Event::Protect(range, perm), log);
                    return false;
                }
            }
            Change::Discard(range) => {
                self.scanner.before_release(range, log);
                // Recorded on entry, the pages could be found again before the kernel drops them.
                if self.scanner.ledger.space().touched_in(range).next().is_none()
                    && self.is_private_memory(range)
                {
                    self.record(&Event::Discard(range), log);
                    return false;
                }
            }
            Change::Remap { from, fixed, .. } => {
                ends_of_move(from, fixed).for_each(|end| self.scanner.before_release(end, log));
                // Until the result is known, pages at the source may be another thread's, and
                // those at the target may be the moved ones.
                ends_of_move(from, fixed).for_each(|end| self.scanner.ledger.unwatch(end));
            }
            Change::Break(end) => {
                if let Some(heap) = self.heap.filter(|heap| heap.contains(end)) {
                    self.scanner.before_release(heap.from_page(end), log);
                }
            }
            Change::Detach(start) => {
                if let Some(range) = self.segments.remove(&start) {
                    self.record(&Event::Unmap(range), log);
                }
                return false;
            }
        }
        true
    }

    /// Handles the return of `tid`'s call. `result` is `None` if it failed.
    pub fn leave(&mut self, tid: Pid, change: Change, result: Option<u64>, log: &mut Log) {
        if let Change::Remap { from, fixed, .. } = change {
            ends_of_move(from, fixed).for_each(|end| self.scanner.ledger.rewatch(end));
        }
        let Some(address) = result else { return };
        let event = match change {
            Change::Map { len, mapping, .. } => {
                range_at(address, len).map(|range| Event::Map(range, mapping))
            }
            Change::Unmap(range) => Some(Event::Unmap(range)),
            Change::Protect { range, perm, .. } => Some(Event::Protect(range, perm)),
            Change::Discard(range) => Some(Event::Discard(range)),
            Change::Remap { from, len, keep_source, .. } => {
                range_at(address, len).and_then(|to| self.remap(from, to, keep_source, log))
            }
            Change::Break(_) => self.move_break(address),
            Change::Attach => self.attach(tid, Page::containing(address)),
            Change::Detach(_) => None,
        };
        if let Some(event) = event {
            self.record(&event, log);
        }
    }

    /// Records the move, and returns the second mapping if the call left two.
    fn remap(
        &mut self,
        from: PageRange,
        to: PageRange,
        keep_source: bool,
        log: &mut Log,
    ) -> Option<Event> {
        let source = PageRange::single(from.start());
        let (_, mapping) = self.scanner.ledger.space().mappings_in(source).next()?;
        if from.is_empty() {
            return Some(Event::Map(to, mapping));
        }
        let from = from.intersect(everything());
        self.record(&Event::Remap { from, to }, log);
        keep_source.then_some(Event::Map(from, mapping))
    }

    /// `brk` returns the break whether it moved or not.
    fn move_break(&mut self, address: u64) -> Option<Event> {
        self.break_address = address;
        let (old, end) = (self.heap?, page_after(address));
        self.heap = Some(PageRange::new(old.start().min(end), end));
        match end.cmp(&old.end()) {
            std::cmp::Ordering::Greater => Some(Event::Map(PageRange::new(old.end(), end), HEAP)),
            std::cmp::Ordering::Less => Some(Event::Unmap(PageRange::new(end, old.end()))),
            std::cmp::Ordering::Equal => None,
        }
    }

    /// `shmat` takes no size, so the kernel is asked what it mapped.
    fn attach(&mut self, tid: Pid, start: Page) -> Option<Event> {
        let (range, mapping) =
            procfs::mappings(tid).into_iter().find(|(range, _)| range.start() == start)?;
        self.segments.insert(start, range);
        Some(Event::Map(range, Mapping { backing: Backing::Anonymous, ..mapping }))
    }

    /// Whether `mprotect` has no cause to fail. Security modules may refuse executable memory.
    fn surely_allows(&self, range: PageRange, perm: Perm) -> bool {
        !perm.contains(Perm::EXEC)
            && (!perm.contains(Perm::WRITE) || range.len() <= SURELY_AVAILABLE)
            && self.is_private_memory(range)
    }

    /// Whether all of `range` is mapped, private and backed by no file.
    fn is_private_memory(&self, range: PageRange) -> bool {
        let private = (self.scanner.ledger.space().mappings_in(range))
            .filter(|(_, mapping)| mapping.backing != Backing::File && !mapping.shared);
        private.map(|(part, _)| part.len()).sum::<Pages>() == range.len()
    }

    fn record(&mut self, event: &Event, log: &mut Log) {
        self.scanner.ledger.record(event, log);
    }
}

/// The ranges that an `mremap` is known to change before it returns.
fn ends_of_move(from: PageRange, fixed: Option<PageRange>) -> impl Iterator<Item = PageRange> {
    [from].into_iter().chain(fixed).filter(|range| !range.is_empty())
}
