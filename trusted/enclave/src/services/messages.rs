//! Calls and replies. They come through the gate and stay in registers, so none touches the
//! program's memory.

use ringfort_base::{PAGE_SIZE, Pages};
use ringfort_calls::{EnclaveCall, Error, Message, NO_WAIT, SEND};
use ringfort_requests::Errno;

use crate::memory::{Slot, slot_address};
use crate::{Machine, Result, Runtime, int};

const CALL: u64 = 0;
const BEGIN_CALL: u64 = 1;
const COLLECT: u64 = 2;
const RECEIVE: u64 = 3;
const REPLY: u64 = 4;
const REPLY_AND_RECEIVE: u64 = 5;

/// `a0` to `a7` at the gate.
///
/// | | `a0` | `a1` | `a2` to `a5` | `a6` | `a7` |
/// |---|---|---|---|---|---|
/// | In | The function | A server, or flags | Words | A region, or null | |
/// | Out | The result | The sender | Words | A region, or null | Its size, plus one if it is shared |
type Gate = [u64; 8];

/// The monitor's flag for the header's flags.
const fn patience(flags: u64) -> Result {
    match flags {
        0 => Ok(0),
        1 => Ok(NO_WAIT),
        _ => Err(Errno::INVAL),
    }
}

impl<M: Machine> Runtime<M> {
    /// Serves a jump to the gate, and leaves the registers with which it returns.
    #[inline]
    pub fn pass(&mut self, gate: &mut Gate) {
        let result = match gate[0] {
            CALL => self.call_server(gate, 0),
            BEGIN_CALL => self.call_server(gate, NO_WAIT),
            COLLECT => self.collect(gate),
            RECEIVE => patience(gate[1]).and_then(|flags| self.receive_call(gate, flags)),
            REPLY => self.reply(gate, NO_WAIT),
            REPLY_AND_RECEIVE => self.reply(gate, 0),
            _ => Err(Errno::NOSYS),
        };
        gate[0] = result.unwrap_or_else(Errno::negated);
    }

    /// The slot of the region that is to be sent.
    #[inline]
    fn outgoing(&self, address: u64) -> Result<Option<u64>> {
        (address != 0).then(|| self.memory.regions.starting_at(address)).transpose()
    }

    fn call_server(&mut self, gate: &mut Gate, flags: u64) -> Result {
        let [_, server, first, second, third, fourth, region, _] = *gate;
        let (slot, send) = match self.outgoing(region)? {
            Some(slot) => (slot, SEND),
            None => (self.memory.regions.vacant()?, 0),
        };
        let call =
            EnclaveCall::Call { slot: slot | send | flags, server, first, second, third, fourth };
        match self.machine.post(call) {
            Ok(_) if flags == NO_WAIT => {
                self.memory.regions.set(slot, Slot::Open);
                Ok(slot)
            }
            answer => self.conclude(gate, slot, answer),
        }
    }

    fn collect(&mut self, gate: &mut Gate) -> Result {
        let (slot, flags) = (int(gate[1]).into(), patience(gate[1] >> 32)?);
        let Some(Slot::Open) = self.memory.regions.get(slot) else { return Err(Errno::BADF) };
        self.conclude(gate, slot, self.machine.post(EnclaveCall::Collect { slot: slot | flags }))
    }

    /// Takes in a reply. A server's end leaves an empty one, with whatever region came back.
    #[inline]
    fn conclude(
        &mut self,
        gate: &mut Gate,
        slot: u64,
        answer: core::result::Result<[u64; 8], Error>,
    ) -> Result {
        match answer {
            Ok(registers) => Ok(self.deliver(gate, slot, Message::decode(registers))),
            Err(Error::ServerGone) => {
                let region = self.extent(slot);
                self.deliver(gate, slot, Message { sender: 0, words: [0; _], region });
                Err(Errno::PIPE)
            }
            Err(refusal) => Err(self.errno(refusal)),
        }
    }

    fn receive_call(&mut self, gate: &mut Gate, flags: u64) -> Result {
        let slot = self.memory.regions.vacant()?;
        match self.machine.post(EnclaveCall::Receive { slot: slot | flags }) {
            Ok(registers) => Ok(self.deliver(gate, slot, Message::decode(registers))),
            Err(Error::WrongStage) => Err(Errno::BUSY),
            Err(refusal) => Err(self.errno(refusal)),
        }
    }

    /// Unless `flags` say not to wait, it receives the next call too.
    fn reply(&mut self, gate: &mut Gate, flags: u64) -> Result {
        let [_, _, first, second, third, fourth, region, _] = *gate;
        let (sent, waits) = (self.outgoing(region)?, flags == 0);
        let (next, how) = match sent {
            Some(slot) => (slot, SEND),
            None if waits => (self.memory.regions.vacant()?, 0),
            None => (0, 0),
        };
        let reply =
            EnclaveCall::Reply { slot: next | how | flags, next, first, second, third, fourth };
        match self.machine.post(reply) {
            Ok(registers) if waits => Ok(self.deliver(gate, next, Message::decode(registers))),
            Ok(_) => {
                sent.inspect(|&slot| self.memory.regions.set(slot, Slot::Vacant));
                Ok(0)
            }
            // Callers that end in mid-call must not be able to fill a server's slots.
            Err(Error::CallerGone) => {
                sent.inspect(|&slot| self.release(slot));
                if waits { self.receive_call(gate, 0) } else { Err(Errno::PIPE) }
            }
            Err(Error::WrongStage) => Err(Errno::NOMSG),
            Err(refusal) => Err(self.errno(refusal)),
        }
    }

    /// Records the region that came to `slot`, and hands the message on. Gives zero.
    #[inline]
    fn deliver(&mut self, gate: &mut Gate, slot: u64, message: Message) -> u64 {
        let Message { sender, words: [first, second, third, fourth], region } = message;
        self.memory.regions.set(slot, Slot::holding(Pages(region.pages)));
        let address = if region.pages == 0 { 0 } else { slot_address(slot) };
        let size = (region.pages * PAGE_SIZE) | u64::from(region.shared);
        *gate = [0, sender, first, second, third, fourth, address, size];
        0
    }
}
