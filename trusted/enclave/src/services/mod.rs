//! The calls of `ringfort_services.h`. Programs are measured with these numbers in them, so they are
//! kept for ever.
//!
//! The host keeps only the names. Who an enclave is, and whether a region is shared, are the
//! monitor's word, and the runtime never reads what a peer sends.

mod messages;
mod peers;
mod regions;

use ringfort_calls::Error;
use ringfort_requests::layout::{BACKING, HOST_MEMORY};
use ringfort_requests::{Ending, Errno, Request};

pub use self::peers::{check, lookup};
pub use crate::memory::OWN_SLOT;
use crate::memory::slot_address;
use crate::{Machine, Result, Runtime, require};

/// The address of the region in [`OWN_SLOT`].
pub const OWN_REGION: u64 = slot_address(OWN_SLOT);

const GATE: u64 = 5;
const SERVE: u64 = 6;
const FIND: u64 = 7;
const CHECK: u64 = 8;
const IDENTIFY: u64 = 9;
const NEW_REGION: u64 = 10;
const SHARE_REGION: u64 = 11;
const FREE_REGION: u64 = 12;
const UNTRUSTED_MEMORY: u64 = 13;
/// For the stores of `trusted/runtime`, and not in the header.
const BACKING_MEMORY: u64 = 14;

impl<M: Machine> Runtime<M> {
    #[inline(never)]
    pub(crate) fn service_call(&mut self, number: u64, &[a0, a1, a2, a3, ..]: &[u64; 6]) -> Result {
        match number {
            GATE => Ok(self.machine.gate()),
            SERVE => self.serve(a0),
            FIND => self.find(a0, a1, a2, a3),
            CHECK => self.check_peer(a0, a1, a2).map(|()| 0),
            IDENTIFY => self.identify(a0, a1),
            NEW_REGION => self.new_region(a0),
            SHARE_REGION => self.share_region(a0),
            FREE_REGION => self.free_region(a0),
            UNTRUSTED_MEMORY => self.untrusted_memory(a0),
            BACKING_MEMORY => self.backing_memory(a0),
            _ => Err(Errno::NOSYS),
        }
    }

    /// A host that overstates the size ends the program with a fault, as it could end it anyway.
    fn untrusted_memory(&self, out: u64) -> Result {
        let len = self.host.insist(Request::HostMemory {}, HOST_MEMORY.end - HOST_MEMORY.start);
        require(len > 0, Errno::NOENT)?;
        self.memory.store(out, [len]).map(|_| HOST_MEMORY.start)
    }

    /// A host that shares less than it says ends the program with a fault, too. It is not asked for
    /// nothing, so it cannot deny that this is an enclave.
    fn backing_memory(&self, len: u64) -> Result {
        require(len <= BACKING.end - BACKING.start, Errno::NOMEM)?;
        require(len == 0 || self.host.tell(Request::Backing { len }).is_ok(), Errno::NOMEM)?;
        Ok(BACKING.start)
    }

    /// The program's error for a refusal. Any other means that the runtime has lost track of its slots.
    #[cold]
    fn errno(&self, refusal: Error) -> Errno {
        match refusal {
            Error::ServerGone | Error::CallerGone => Errno::PIPE,
            Error::Cycle => Errno::DEADLK,
            Error::TooDeep => Errno::LOOP,
            Error::NotReady => Errno::AGAIN,
            Error::OverLimit => Errno::NOMEM,
            _ => self.machine.end(Ending::RuntimeFailed),
        }
    }
}
