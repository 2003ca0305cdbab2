//! The Guarded Page Table: keeps the host out of secure pages, with no help from the walker.
//!
//! The argument is an induction. `satp` names a table in the root part. A pointer in one part
//! names a table in the next. A leaf covers only pages of the host's, and is counted in each. PMP
//! lets nobody else write the area. So every table that a walk can reach, even through a stale
//! pointer, has only checked entries, and a page whose count is zero is in none of them.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire};

use ringfort_calls::Error;
use ringfort_mmu::{PAGE_SIZE, Perm};

use crate::buffer::Buffer;
use crate::sv39::{self, Entry, Level, WORD};
use crate::{Hart, MAX_HARTS, Monitor, Platform, World};

/// A bit for each hart that runs the host unguarded, or else [`Self::LOCKED`] alone, for good.
#[derive(Default)]
pub struct Lockdown(AtomicU64);

impl Lockdown {
    const LOCKED: u64 = 1 << MAX_HARTS;

    fn bit(platform: &impl Platform) -> u64 {
        assert!(platform.hart() < MAX_HARTS, "the firmware parks any further harts");
        1 << platform.hart()
    }

    fn excuse(&self, platform: &impl Platform) {
        self.0.fetch_and(!Self::bit(platform), AcqRel);
    }

    /// Must succeed before any page turns secure.
    pub fn lock(&self) -> Result<(), Error> {
        match self.0.compare_exchange(0, Self::LOCKED, AcqRel, Acquire) {
            Ok(_) | Err(Self::LOCKED) => Ok(()),
            Err(_) => Err(Error::Unguarded),
        }
    }
}

impl Monitor<'_> {
    /// Prepares this hart to enter the host with translation off. The firmware calls it on that
    /// hart, each time: at boot, for a hart start, and after a suspension that loses state.
    ///
    /// # Errors
    /// [`Error::LockedDown`] once a guarded host has donated memory. The hart must then stay out.
    pub fn admit<P: Platform>(&self, platform: P) -> Result<Hart<'_, P>, Error> {
        let bit = Lockdown::bit(&platform);
        let join = |harts| (harts != Lockdown::LOCKED).then_some(harts | bit);
        self.lockdown.0.fetch_update(AcqRel, Acquire, join).map_err(|_| Error::LockedDown)?;
        let hart = Hart::new(self, platform);
        hart.configure(World::Host);
        hart.platform.protect(&self.board.pmp(P::GUARDED));
        hart.platform.set_satp(0);
        Ok(hart)
    }

    /// Whether [`Self::admit`] refuses every hart from now on.
    pub fn is_locked_down(&self) -> bool {
        self.lockdown.0.load(Acquire) == Lockdown::LOCKED
    }
}

impl<P: Platform> Hart<'_, P> {
    /// Makes a write of the host's `satp` that `mstatus.TVM` trapped.
    ///
    /// # Errors
    /// [`Error::BadTable`] unless it selects Sv39 and a root in the table area, and
    /// [`Error::Unguarded`] before the hart's `Guard` call. The write then has no effect.
    pub fn write_satp(&mut self, satp: u64) -> Result<(), Error> {
        self.satp.ok_or(Error::Unguarded)?;
        self.install(satp)
    }

    /// Notes that this hart has left the host, to which only [`Monitor::admit`] may return it.
    pub fn dismiss(&self) {
        self.monitor.lockdown.excuse(&self.platform);
    }

    /// Reads a byte for a call of the SBI that names a physical address.
    ///
    /// # Errors
    /// Unless its page is the host's.
    pub fn host_byte(&self, address: u64) -> Result<u8, Error> {
        let word = Buffer::list(self.monitor, &self.platform, address - address % WORD, 1, 1)?;
        Ok(word.get(0).to_le_bytes()[(address % WORD) as usize])
    }

    pub(crate) fn guard(&mut self, satp: u64) -> Result<(), Error> {
        self.install(satp)?;
        self.platform.switch(World::Host);
        self.configure(World::Host);
        // Whatever the hart translated before came from tables that nobody checked.
        self.platform.flush();
        self.monitor.lockdown.excuse(&self.platform);
        Ok(())
    }

    fn install(&mut self, satp: u64) -> Result<(), Error> {
        let roots = self.monitor.board.part(Level::Root);
        let is_checked = sv39::root(satp).is_some_and(|root| roots.contains(&root.address()));
        if self.platform.is_nested() || P::GUARDED && !is_checked {
            return Err(Error::BadTable);
        }
        self.platform.set_satp(satp);
        self.satp = Some(satp);
        Ok(())
    }

    /// The host's `SetEntry`, which is the most frequent call. The firmware may make it without
    /// [`Self::trap`], and so without saving every register.
    ///
    /// # Errors
    /// If `slot` is not in the table area, or the guard refuses `value` there.
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "its cost is that of the guard")]
    pub fn set_entry(&self, slot: u64, value: u64) -> Result<u64, Error> {
        match self.level_of(slot)? {
            // With its level known, this compiles to no loop.
            Level::Leaf => self.replace(slot, Entry(value), Level::Leaf),
            level => self.replace_above_leaves(slot, Entry(value), level),
        }
    }

    #[inline(never)]
    fn replace_above_leaves(&self, slot: u64, new: Entry, level: Level) -> Result<u64, Error> {
        self.replace(slot, new, level)
    }

    /// Counts the new entry before it is visible, and the old one until it is gone.
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "each caller needs a copy of its own")]
    fn replace(&self, slot: u64, new: Entry, level: Level) -> Result<u64, Error> {
        let Monitor { board, owners, .. } = self.monitor;
        // Hardware ignores the other bits of an invalid entry, and Linux keeps swap entries in them.
        if P::GUARDED && new.is_valid() {
            let target = new.target(level);
            if !new.is_well_formed(level) {
                return Err(Error::BadEntry);
            } else if !new.is_leaf() {
                let holds = |&below: &Level| board.part(below).contains(&target.first.address());
                level.below().filter(holds).ok_or(Error::BadTable)?;
            } else if owners.hold(target, !new.perm().contains(Perm::WRITE)).is_err() {
                board.grants(&target.addresses()).then_some(()).ok_or(Error::NotHosts)?;
            }
        }
        let old = Entry(self.platform.swap(slot, new.0));
        if P::GUARDED && old.is_leaf() {
            owners.release(old.target(level));
        }
        Ok(old.0)
    }

    /// Gives the number of entries that it has written, and the refusal that stopped it.
    #[inline(never)]
    pub(crate) fn set_entries(&self, list: u64, count: u64) -> (u64, Option<Error>) {
        let list = match Buffer::list(self.monitor, &self.platform, list, count, 2) {
            Ok(list) => list,
            Err(error) => return (0, Some(error)),
        };
        for (pair, done) in list.items(2).zip(0..count) {
            let value = pair.wrapping_add(WORD);
            match self.set_entry(self.platform.load(pair), self.platform.load(value)) {
                Ok(old) => self.platform.store(value, old),
                Err(error) => return (done, Some(error)),
            }
        }
        (count, None)
    }

    #[inline(never)]
    pub(crate) fn clear_entries(&self, slot: u64, count: u64) -> Result<(), Error> {
        self.level_of(slot)?;
        if count > (PAGE_SIZE - slot % PAGE_SIZE) / WORD {
            return Err(Error::TooMany);
        }
        let slots = (0..count).map(|index| slot + index * WORD);
        slots
            .filter(|&slot| self.platform.load(slot) != 0)
            .try_for_each(|slot| self.set_entry(slot, 0).map(drop))
    }

    /// A nested host has no slot: the area holds the G-stage.
    #[inline]
    fn level_of(&self, slot: u64) -> Result<Level, Error> {
        let holds = |level: &Level| self.monitor.board.part(*level).contains(&slot);
        let level = Level::ALL.into_iter().find(holds).filter(|_| !self.platform.is_nested());
        level.filter(|_| slot.is_multiple_of(WORD)).ok_or(Error::BadAddress)
    }
}
