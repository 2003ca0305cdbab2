//! The program's slots, and the regions in them.
//!
//! Only this enclave's own calls change its slots, and a shared region can neither grow nor shrink.
//! So no peer can make an address that is recorded here fault.

use ringfort_base::{PAGE_SIZE, Pages};
use ringfort_calls::{REGIONS, SLOT_BYTES, SLOTS};
use ringfort_requests::Errno;

use crate::{Result, size};

/// The slot that the runtime keeps for itself. The program has those below it.
pub const OWN_SLOT: u64 = SLOTS - 1;

/// The address of a slot's region.
pub const fn slot_address(slot: u64) -> u64 {
    REGIONS.start + slot * SLOT_BYTES
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Slot {
    #[default]
    Vacant,
    /// It holds a region of this many bytes.
    Held(u64),
    /// It is kept for the reply to a call.
    Open,
}

impl Slot {
    pub const fn holding(pages: Pages) -> Self {
        if pages.0 == 0 { Self::Vacant } else { Self::Held(pages.0 * PAGE_SIZE) }
    }
}

#[derive(Default)]
pub struct Regions([Slot; 31]);

const _: () = assert!(size_of::<Regions>() as u64 == OWN_SLOT * size_of::<Slot>() as u64);

impl Regions {
    /// What any number names, if it is one of the program's slots.
    pub fn get(&self, slot: u64) -> Option<Slot> {
        self.0.get(size(slot)).copied()
    }

    pub fn set(&mut self, slot: u64, contents: Slot) {
        self.0[size(slot)] = contents;
    }

    pub fn vacant(&self) -> Result {
        let slot = self.0.iter().position(|slot| matches!(slot, Slot::Vacant));
        slot.map(|slot| slot as u64).ok_or(Errno::MFILE)
    }

    /// The slot whose region starts at `address`.
    pub fn starting_at(&self, address: u64) -> Result {
        let slot = self.around(address).filter(|&(_, offset, _)| offset == 0);
        slot.map(|(slot, ..)| slot).ok_or(Errno::PERM)
    }

    /// Whether `len` bytes from `address` are all in one region.
    pub fn cover(&self, address: u64, len: u64) -> bool {
        self.around(address).is_some_and(|(_, offset, held)| len <= held.saturating_sub(offset))
    }

    /// The slot of an address, the offset in it, and the length of its region.
    fn around(&self, address: u64) -> Option<(u64, u64, u64)> {
        let offset = address.checked_sub(REGIONS.start)?;
        let Slot::Held(len) = self.get(offset / SLOT_BYTES)? else { return None };
        Some((offset / SLOT_BYTES, offset % SLOT_BYTES, len))
    }
}
