//! Making, sharing and freeing regions.

use ringfort_base::Pages;
use ringfort_calls::{EnclaveCall, Extent, MAX_BATCH, SLOT_BYTES};
use ringfort_requests::Errno;

use crate::memory::{Slot, slot_address};
use crate::{Machine, Result, Runtime, require};

impl<M: Machine> Runtime<M> {
    pub(super) fn new_region(&mut self, len: u64) -> Result {
        require(len > 0, Errno::INVAL)?;
        require(len <= SLOT_BYTES, Errno::NOMEM)?;
        let (slot, mut left) = (self.memory.regions.vacant()?, Pages::holding(len).0);
        while left > 0 {
            let pages = left.min(MAX_BATCH);
            self.change(EnclaveCall::Grow { slot, pages }).inspect_err(|_| self.release(slot))?;
            left -= pages;
        }
        self.memory.regions.set(slot, Slot::holding(Pages::holding(len)));
        Ok(slot_address(slot))
    }

    pub(super) fn share_region(&mut self, address: u64) -> Result {
        let (from, slot) =
            (self.memory.regions.starting_at(address)?, self.memory.regions.vacant()?);
        self.change(EnclaveCall::Alias { slot, from })?;
        self.memory.regions.set(slot, Slot::holding(Pages(self.extent(slot).pages)));
        Ok(slot_address(slot))
    }

    pub(super) fn free_region(&mut self, address: u64) -> Result {
        self.release(self.memory.regions.starting_at(address)?);
        Ok(0)
    }

    pub(super) fn release(&mut self, slot: u64) {
        while self.change(EnclaveCall::Release { slot }) == Ok(1) {}
        self.memory.regions.set(slot, Slot::Vacant);
    }

    /// What the monitor says that a slot holds.
    pub(super) fn extent(&self, slot: u64) -> Extent {
        let answer = self.machine.post(EnclaveCall::Grow { slot, pages: 0 });
        Extent::decode(answer.map_or(0, |[_, extent, ..]| extent))
    }

    #[inline(never)]
    fn change(&self, call: EnclaveCall) -> Result {
        self.machine.post(call).map(|[_, value, ..]| value).map_err(|refusal| self.errno(refusal))
    }
}
