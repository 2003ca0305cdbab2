//! Calls between enclaves, and the host's through a port.

use ringfort_calls::{EnclaveCall, Error, HostCall, Message, REGIONS, Registers, SLOT_BYTES, Stop};
use ringfort_monitor::Owner;

use super::{A0, LIST, PAGE, System, Thread, sv39};

/// The word of a record that says that its enclave is stopped within a call.
const BEGUN: u64 = 28;

pub const fn slot_address(slot: u64) -> u64 {
    REGIONS.start + slot * SLOT_BYTES
}

/// Four words that differ, from one.
pub const fn words(word: u64) -> [u64; 4] {
    [word, !word, word << 8, word << 16]
}

pub const fn call(slot: u64, server: u64, word: u64) -> EnclaveCall {
    let [first, second, third, fourth] = words(word);
    EnclaveCall::Call { slot, server, first, second, third, fourth }
}

pub const fn reply(slot: u64, next: u64, word: u64) -> EnclaveCall {
    let [first, second, third, fourth] = words(word);
    EnclaveCall::Reply { slot, next, first, second, third, fourth }
}

pub fn message(registers: [u64; 8]) -> Result<Message, Error> {
    Error::from_code(registers[0]).map_or(Ok(Message::decode(registers)), Err)
}

impl<const GUARDED: bool> Thread<'_, GUARDED> {
    /// Makes a call after which anyone may be running.
    pub fn post(&mut self, call: EnclaveCall) {
        self.ecall(8, call.encode());
    }

    /// Executes the `ecall` at which the enclave stopped.
    pub fn repeat(&mut self) {
        self.trap(8, 0);
    }

    pub fn message(&self) -> Result<Message, Error> {
        message(self.registers.arguments())
    }

    /// What `Run` or `Act` gave: the stop, and those whom the host must wake.
    pub fn outcome(&self) -> (Stop, Vec<u64>) {
        let Registers(registers) = self.registers;
        (self.stop(), registers[A0 + 2..A0 + 4].iter().copied().filter(|&id| id != 0).collect())
    }
}

impl<const GUARDED: bool> System<'_, GUARDED> {
    /// The record of the enclave on `hart`.
    pub fn running(&self, hart: usize) -> Option<u64> {
        let satp = self.machine.core(hart).satp;
        self.machine.ram().step_by(PAGE as usize).find(|&page| {
            matches!(self.owner(page), Some(Owner::Record { .. }))
                && sv39(self.machine.peek(page + 8) * PAGE) == satp
        })
    }

    pub fn runs(&self, hart: usize, enclave: u64) -> bool {
        self.in_enclave(hart) && self.running(hart) == Some(self.record(enclave))
    }

    /// Whether the next instruction on `hart` is the `ecall` of a call that has begun.
    pub fn is_in_call(&self, hart: usize) -> bool {
        self.running(hart).is_some_and(|record| self.machine.peek(record + BEGUN * 8) != 0)
    }

    /// Leaves the enclave waiting for a call.
    pub fn listen(&mut self, enclave: u64) {
        self.harts[0].run(enclave).unwrap();
        self.harts[0].post(EnclaveCall::Receive { slot: 0 });
        assert_eq!(self.harts[0].outcome(), (Stop::Waiting, vec![]));
    }

    /// Gives the answer, or `None` if the port must wait.
    pub fn act(&mut self, port: u64, call: EnclaveCall) -> Option<Result<Message, Error>> {
        self.write(LIST, call.encode());
        self.host(HostCall::Act { port, call: LIST }).unwrap();
        let answer = std::array::from_fn(|index| self.machine.peek(LIST + index as u64 * 8));
        (self.harts[0].stop() == Stop::Preempted).then(|| message(answer))
    }

    pub fn give(&mut self, port: u64, slot: u64, pages: &[u64]) -> Result<u64, Error> {
        self.write(LIST, pages.iter().copied());
        self.host(HostCall::Give { port, slot, list: LIST, count: pages.len() as u64 })
    }

    pub fn take(&mut self, port: u64, slot: u64, count: u64) -> Result<Vec<u64>, Error> {
        self.host(HostCall::Take { port, slot, list: LIST, count })?;
        Ok((0..count).map(|index| self.machine.peek(LIST + index * 8)).collect())
    }
}
