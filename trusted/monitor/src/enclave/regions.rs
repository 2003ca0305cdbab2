//! Regions: secure pages that hang from a middle table of their own, and belong to whoever has that
//! table in a slot. With one holder they are relay pages, and with more they are shared memory.
//!
//! Only a sole holder changes a region's tables, so no other hart has them in its TLB.

use ringfort_calls::{Error, Extent, MAX_BATCH, SLOT_BYTES};
use ringfort_mmu::{PAGE_SIZE, Perm};

use super::slots::{Part, Slot};
use super::{Enclave, Field, Stage};
use crate::buffer::Buffer;
use crate::pool::{Purse, claim};
use crate::sv39::{Entry, Level, WORD};
use crate::{Frame, Owner, Platform};

const PAGES_PER_TABLE: u64 = PAGE_SIZE / WORD;

impl<P: Platform> Enclave<'_, P> {
    /// Its holders and its pages.
    fn census(&self, region: u64) -> (u64, u64) {
        match self.monitor.owners.get(Frame(region)) {
            Some(Owner::Region { holders, pages }) => (holders, pages),
            _ => (0, 0),
        }
    }

    pub(super) fn extent(&self, region: u64) -> Extent {
        let (holders, pages) = self.census(region);
        Extent { pages, shared: holders > 1 }
    }

    /// The pages of a region that the caller may change.
    fn sole(&self, slot: &Slot<P>) -> Result<u64, Error> {
        let Extent { pages, shared } = self.extent(slot.region()?);
        if shared { Err(Error::Aliased) } else { Ok(pages) }
    }

    /// Gives the number of pages that the pool is short of, as a change of mappings does.
    pub(super) fn grow(&self, slot: u64, count: u64) -> Result<u64, Error> {
        if count == 0 {
            return Ok(0);
        }
        let slot = self.slot(slot)?;
        let needed = self.tables_to_append(&slot, count)? + count;
        let switchboard = self.monitor.switchboard.lock();
        let held: u64 = self.slots().map(|slot| self.census(slot.get(Part::Region)).1).sum();
        drop(switchboard);
        if self.get(Field::Pages) + held + needed > self.get(Field::Limit) {
            return Err(Error::OverLimit);
        }
        let Ok(purse) = Purse::reserve(self.monitor, needed) else {
            return Ok(self.shortfall(needed));
        };
        self.append(&slot, purse, (0..count).map(|_| None));
        Ok(0)
    }

    pub(super) fn alias(&self, slot: u64, from: u64) -> Result<(), Error> {
        let (slot, region) = (self.slot(slot)?, self.slot(from)?.held()?);
        slot.vacant()?;
        let _switchboard = self.monitor.switchboard.lock();
        let (holders, pages) = self.census(region);
        self.monitor.owners.set(Frame(region), Owner::Region { holders: holders + 1, pages });
        self.hold(&slot, region);
        Ok(())
    }

    /// Gives 1 if pages remain.
    pub(super) fn release(&self, slot: &Slot<P>) -> Result<u64, Error> {
        let (region, switchboard) = (slot.region()?, self.monitor.switchboard.lock());
        let (holders, pages) = self.census(region);
        if holders > 1 {
            self.hold(slot, 0);
            self.monitor.owners.set(Frame(region), Owner::Region { holders: holders - 1, pages });
            return Ok(0);
        }
        drop(switchboard);
        self.remove(slot, pages.min(MAX_BATCH), |purse, _, frame| purse.put(self.platform, frame));
        Ok((pages > MAX_BATCH).into())
    }

    /// The host's pages turn secure with their contents.
    pub fn give(&self, slot: u64, list: u64, count: u64) -> Result<(), Error> {
        self.require(Stage::Port)?;
        let list = Buffer::list(self.monitor, self.platform, list, count, 1)?;
        let slot = self.slot(slot)?;
        let purse = Purse::reserve(self.monitor, self.tables_to_append(&slot, count)?)?;
        let addresses = (0..count).rev().map(|at| list.get(at));
        let pages = claim(self.monitor, self.platform, self.platform.hardware(), addresses)?;
        self.append(&slot, purse, pages.map(Some));
        Ok(())
    }

    /// The only way in which a secure page leaves unwiped. A port has it only from `give` or a reply.
    pub fn take(&self, slot: u64, list: u64, count: u64) -> Result<(), Error> {
        self.require(Stage::Port)?;
        let list = Buffer::list(self.monitor, self.platform, list, count, 1)?;
        let slot = self.slot(slot)?;
        self.sole(&slot)?.checked_sub(count).ok_or(Error::NotHeld)?;
        self.remove(&slot, count, |_, index, frame| {
            list.set(index, frame.address());
            self.monitor.surrender(self.platform, frame);
        });
        if self.platform.is_nested() {
            self.platform.shoot_down();
        }
        self.monitor.pool.forget(count);
        Ok(())
    }

    fn tables_to_append(&self, slot: &Slot<P>, count: u64) -> Result<u64, Error> {
        let pages = self.sole(slot)?;
        if count > MAX_BATCH || pages + count > SLOT_BYTES / PAGE_SIZE {
            return Err(Error::TooMany);
        }
        let tables = |pages: u64| u64::from(pages > 0) + pages.div_ceil(PAGES_PER_TABLE);
        Ok(tables(pages + count) - tables(pages))
    }

    /// The tables come from `purse`, and so does each page that is `None`.
    fn append(&self, slot: &Slot<P>, mut purse: Purse, new: impl Iterator<Item = Option<Frame>>) {
        let mut head = Frame(slot.get(Part::Region));
        for (frame, page) in new.zip(self.census(head.0).1..) {
            if page == 0 {
                head = purse.spend(Owner::Moving);
            }
            let above = Level::Middle.slot(head, page * PAGE_SIZE);
            if page.is_multiple_of(PAGES_PER_TABLE) {
                self.platform.store(above, Entry::pointer(purse.spend(Owner::InRegion)).0);
            }
            let frame = frame.unwrap_or_else(|| purse.spend(Owner::Moving));
            let leaf = Level::Leaf.slot(self.entry(above).frame(), page * PAGE_SIZE);
            self.platform.store(leaf, Entry::user(frame, Perm::RW).0);
            self.monitor.owners.set(frame, Owner::InRegion);
            self.monitor.owners.set(head, Owner::Region { holders: 1, pages: page + 1 });
        }
        self.hold(slot, head.0);
    }

    /// Passes each of the last `count` pages to `sink`, with its index, and frees emptied tables.
    fn remove(&self, slot: &Slot<P>, count: u64, sink: impl Fn(&mut Purse, u64, Frame)) {
        let (head, mut purse) = (Frame(slot.get(Part::Region)), Purse::empty(self.monitor));
        let kept = self.census(head.0).1 - count;
        for page in (kept..kept + count).rev() {
            let above = Level::Middle.slot(head, page * PAGE_SIZE);
            let table = self.entry(above).frame();
            let leaf = self.platform.swap(Level::Leaf.slot(table, page * PAGE_SIZE), 0);
            sink(&mut purse, page - kept, Entry(leaf).frame());
            self.monitor.owners.set(head, Owner::Region { holders: 1, pages: page });
            if page.is_multiple_of(PAGES_PER_TABLE) {
                self.platform.store(above, 0);
                purse.put(self.platform, table);
            }
            if page == 0 {
                purse.put(self.platform, head);
            }
        }
        self.hold(slot, if kept == 0 { 0 } else { head.0 });
    }
}
