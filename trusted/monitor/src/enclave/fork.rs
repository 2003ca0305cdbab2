//! Shadow fork: templates, and the copies that borrow their pages.
//!
//! A template has never run, so it holds nothing but what was measured. A copy gets its own
//! writable pages and the tables above them, and *borrows* every other page and table. It writes
//! only tables that it owns, and takes its own copy of a page before that can be written or pinned.
//! So what is borrowed never changes, and needs neither a lock nor a shootdown.
//!
//! A borrowed page counts against the limit, so a copy meets its limit where a created enclave would.

use ringfort_attest::Manifest;
use ringfort_calls::{Error, MAX_BATCH, Registers};
use ringfort_mmu::PAGE_SIZE;

use super::life::Entries;
use super::space::Span;
use super::{Enclave, Field, Lease, Stage};
use crate::pool::Purse;
use crate::sv39::{Entry, Level, WORD};
use crate::{Frame, Platform};

impl<P: Platform> Enclave<'_, P> {
    pub fn freeze(&self, entries: Entries, header: u64, manifest: u64) -> Result<(), Error> {
        let mut identity = self.identify(entries, header)?;
        let manifest: [u8; Manifest::LEN] = self.hosts_bytes(manifest)?;
        let manifest = Manifest::verify(&manifest).map_err(|_| Error::BadManifest)?;
        identity.owner =
            Some(manifest.owner_of(identity.program).map_err(|_| Error::WrongManifest)?);
        self.conclude(&identity, entries, Stage::Template);
        Ok(())
    }

    /// Gives the id of a new copy of this template.
    pub fn fork(&self) -> Result<u64, Error> {
        self.require(Stage::Template)?;
        let lease = Lease::create(self.monitor, self.platform)?;
        let (copy, mut registers) = (Enclave::new(&lease, self.platform), Registers::default());
        self.load(Field::Registers, &mut registers.0);
        copy.store(Field::Registers, &registers.0);
        copy.set_bytes(Field::Identity, &self.identity().to_bytes());
        for field in [Field::Pages, Field::Limit] {
            copy.set(field, self.get(field));
        }
        copy.set(Field::Template, self.get(Field::Id));
        copy.set(Field::TemplateRoot, self.root().0);
        copy.set(Field::Stage, Stage::Filling as u64);
        self.set(Field::Copies, self.get(Field::Copies) + 1);
        Ok(lease.id())
    }

    /// Copies a batch of pages, or as many as the pool has. Gives 1 if more remain.
    pub fn fill(&self) -> Result<u64, Error> {
        self.require(Stage::Filling)?;
        if self.monitor.pool.free() == 0 {
            return Err(Error::NoMemory);
        }
        let (template, mut budget) = (Frame(self.get(Field::TemplateRoot)), MAX_BATCH);
        if self.mirror(template, self.root(), Level::Root, &mut budget).is_none() {
            return Ok(1);
        }
        self.advance(Stage::Runnable);
        Ok(0)
    }

    /// Fills the copy's table `to` from the template's, or gives `None` when pages run out. A new
    /// pointer keeps the template's mark until its table is whole, so the next call skips the rest.
    fn mirror(&self, from: Frame, to: Frame, level: Level, budget: &mut u64) -> Option<()> {
        for offset in (0..PAGE_SIZE / WORD).map(|index| index * WORD) {
            let (source, slot) = (self.entry(from.address() | offset), to.address() | offset);
            if source.is_empty() {
                continue;
            }
            if !source.leads_to_writable(level) {
                self.platform.store(slot, source.0);
                continue;
            }
            if self.entry(slot).is_empty() {
                *budget = budget.checked_sub(1)?;
                let frame = Purse::reserve(self.monitor, 1).ok()?.spend(self.owner());
                if level == Level::Leaf {
                    self.platform.copy(source.frame(), frame);
                }
                self.platform.store(slot, source.with_frame(frame).0);
            }
            let entry = self.entry(slot);
            if let Some(below) = level.below().filter(|_| entry.leads_to_writable(level)) {
                self.mirror(source.frame(), entry.frame(), below, budget)?;
                self.platform.store(slot, Entry::pointer(entry.frame()).0);
            }
        }
        Some(())
    }

    /// Marks the pointers above a writable page that was loaded, so that no fork need search.
    pub(super) fn mark_writable(&self, address: u64) {
        let mut table = self.root();
        for level in [Level::Root, Level::Middle] {
            let slot = level.slot(table, address);
            self.platform.store(slot, self.entry(slot).above_writable().0);
            table = self.entry(slot).frame();
        }
    }

    /// At least as many as the borrowed tables above `span`. It has at most two at each end, and
    /// none above a table of the enclave's own.
    pub(super) fn borrowed_tables(&self, span: Span) -> u64 {
        let lowest = |address| self.walk(address).unwrap_or_else(|(slot, _)| slot);
        let ends = span.ends().map(|address| Frame::containing(lowest(address)));
        ends.into_iter().map(|table| if self.owns(table) { 0 } else { 2 }).sum()
    }

    pub(super) fn duplicate(&self, purse: &mut Purse, borrowed: Frame) -> Frame {
        let frame = purse.spend(self.owner());
        self.platform.copy(borrowed, frame);
        frame
    }

    /// Stops counting as a copy, once nothing is borrowed. False if another hart has the template,
    /// which it can keep for only one call.
    pub(super) fn leave_template(&self) -> bool {
        let id @ 1.. = self.get(Field::Template) else { return true };
        let Ok(lease) = Lease::take(self.monitor, id) else { return false };
        let template = Enclave::new(&lease, self.platform);
        template.set(Field::Copies, template.get(Field::Copies) - 1);
        true
    }
}
