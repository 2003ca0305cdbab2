//! Slots: the places in a record that hold a region, and the state of a call that is under way.
//!
//! A slot without a call is its enclave's, under the lease. One with a call is the switchboard's.

use ringfort_calls::{Error, NO_WAIT, REGIONS, SEND, SLOT_BYTES, SLOTS};

use super::{Enclave, Field};
use crate::sv39::{Entry, Level, WORD};
use crate::{Frame, Platform};

const SLOT_WORDS: u64 = 9;

/// Where each part of a slot starts, in words. The head of a queue has only the first three.
#[derive(Clone, Copy)]
pub enum Part {
    /// The addresses of its neighbours in a server's queue, which is a ring.
    Next = 0,
    Previous = 1,
    /// The id of the enclave that was called.
    Server = 2,
    State = 3,
    /// The frame of a region's middle table, or zero.
    Region = 4,
    Words = 5,
}

#[derive(Clone, Copy)]
pub enum State {
    NoCall = 0,
    Queued = 1,
    Received = 2,
    Answered = 3,
}

pub struct Slot<'a, P> {
    platform: &'a P,
    pub address: u64,
}

impl<P: Platform> Slot<'_, P> {
    /// A slot stays in its record's page, so this cannot wrap.
    pub fn at(&self, part: Part) -> u64 {
        self.address.wrapping_add(part as u64 * WORD)
    }

    pub fn get(&self, part: Part) -> u64 {
        self.platform.load(self.at(part))
    }

    pub fn set(&self, part: Part, value: u64) {
        self.platform.store(self.at(part), value);
    }

    pub fn is(&self, state: State) -> bool {
        self.get(Part::State) == state as u64
    }

    pub fn follow(&self, link: Part) -> Self {
        Self { address: self.get(link), ..*self }
    }

    pub fn link(&self, next: &Self) {
        self.set(Part::Next, next.address);
        next.set(Part::Previous, self.address);
    }

    /// Leaves its ring for one of its own.
    pub fn unlink(&self) {
        self.follow(Part::Previous).link(&self.follow(Part::Next));
        self.link(self);
    }

    /// Moves its call on, and so out of the queue.
    pub fn advance(&self, state: State) {
        if self.is(State::Queued) {
            self.unlink();
        }
        self.set(Part::State, state as u64);
    }

    /// The region that the enclave can use here, or zero.
    pub fn region(&self) -> Result<u64, Error> {
        self.is(State::NoCall).then(|| self.get(Part::Region)).ok_or(Error::Occupied)
    }

    pub fn held(&self) -> Result<u64, Error> {
        self.region().ok().filter(|&region| region != 0).ok_or(Error::NotHeld)
    }

    pub fn vacant(&self) -> Result<(), Error> {
        (self.region()? == 0).then_some(()).ok_or(Error::Occupied)
    }
}

impl<'a, P: Platform> Enclave<'a, P> {
    pub(super) fn slot_at(&self, address: u64) -> Slot<'a, P> {
        Slot { platform: self.platform, address }
    }

    pub(super) fn queue(&self) -> Slot<'a, P> {
        self.slot_at(self.address(Field::Queue))
    }

    pub(super) fn slot(&self, number: u64) -> Result<Slot<'a, P>, Error> {
        let slot = || self.slot_at(self.address(Field::Slots) + number * SLOT_WORDS * WORD);
        (number < SLOTS).then(slot).ok_or(Error::BadAddress)
    }

    pub(super) fn flagged_slot(&self, argument: u64) -> Result<Slot<'a, P>, Error> {
        self.slot(argument & !(SEND | NO_WAIT))
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = Slot<'a, P>> {
        (0..SLOTS).flat_map(|number| self.slot(number))
    }

    /// Makes `region`, or nothing, appear at the slot's addresses. Only this hart can have them in
    /// its TLB, so this is all that a move costs, whatever its size.
    pub(super) fn show(&self, slot: &Slot<P>, region: u64) {
        let number = (slot.address - self.address(Field::Slots)) / (SLOT_WORDS * WORD);
        let entry = if region == 0 { 0 } else { Entry::pointer(Frame(region)).0 };
        let address = REGIONS.start + number * SLOT_BYTES;
        self.platform.store(Level::Root.slot(self.root(), address), entry);
        self.platform.flush();
    }

    pub(super) fn hold(&self, slot: &Slot<P>, region: u64) {
        slot.set(Part::Region, region);
        self.show(slot, region);
    }
}
