//! A running enclave: its saved state, its calls, and the exceptions that go back to it.

use ringfort_calls::{EnclaveCall, Error, Registers, Stop, Upcall};
use ringfort_mmu::Perm;

use super::{Enclave, Field, Stage};
use crate::hart::answer;
use crate::{Float, Platform, low_half};

/// The calling convention's.
const STACK_ALIGNMENT: u64 = 16;

/// What follows an enclave's trap.
#[derive(Clone, Copy)]
pub enum Next {
    Continue,
    Stop(Stop),
    /// A call that may pass the hart to another enclave.
    Exchange,
}

impl<P: Platform> Enclave<'_, P> {
    /// Exchanges the host's `registers`, which go to `host`, for the enclave's. Its floating-point
    /// state goes to `float`.
    pub fn resume(
        &self,
        registers: &mut Registers,
        host: &mut Registers,
        float: &mut Float,
    ) -> Result<(), Error> {
        self.require(Stage::Runnable)?;
        self.relock()?;
        *host = *registers;
        self.load(Field::Registers, &mut registers.0);
        self.load(Field::Float, float);
        Ok(())
    }

    /// Saves the enclave's state in its record.
    pub fn suspend(&self, registers: &Registers, float: &Float, stop: Stop) {
        self.store(Field::Registers, &registers.0);
        self.store(Field::Float, float);
        if matches!(stop, Stop::Exited(_) | Stop::Faulted(_)) {
            self.advance(Stage::Ended);
        }
    }

    /// Exchanges the stop that is kept for the enclave's own thread.
    pub fn keep(&self, stop: Option<Stop>) -> Option<Stop> {
        let new = stop.map_or(0, |stop| !stop.encode());
        Stop::decode(!self.platform.swap(self.address(Field::KeptStop), new))
    }

    #[inline(never)]
    pub fn call(&self, registers: &mut Registers) -> Next {
        use EnclaveCall as Asked;
        let Some(call) = Asked::decode(registers.arguments()) else {
            return or_wait(registers, Err(Error::UnknownCall));
        };
        let result = match call {
            Asked::Exit { status } => return Next::Stop(Stop::Exited(low_half(status))),
            Asked::Yield { request } => {
                answer(registers, Ok(0));
                return Next::Stop(Stop::Yielded(low_half(request)));
            }
            Asked::SetHandler { entry, stack } => {
                self.set(Field::HandlerEntry, entry);
                self.set(Field::HandlerStack, stack);
                Ok(0)
            }
            Asked::Return { frame } => match self.unwind(registers, frame) {
                Ok(()) => return Next::Continue,
                Err(error) => Err(error),
            },
            Asked::Map { address, pages, perm } => {
                return or_wait(registers, self.map(address, pages, perm));
            }
            Asked::Unmap { address, pages } => {
                return or_wait(registers, self.unmap(address, pages));
            }
            Asked::Protect { address, pages, perm } => {
                return or_wait(registers, self.protect(address, pages, perm));
            }
            Asked::Verify { address, pages, perm } => self.verify(address, pages, perm).map(|()| 0),
            Asked::Pin { address, pages, perm } => {
                return or_wait(registers, self.pin(address, pages, perm));
            }
            Asked::Random {} => Ok(self.platform.random()),
            Asked::Report { nonce, data, out } => self.report(nonce, data, out).map(|()| 0),
            Asked::Versions {} => Ok(self.versions()),
            Asked::SealingKey { versions, out } => self.sealing_key(versions, out).map(|()| 0),
            Asked::Grow { slot, pages } => match self.grow(slot, pages) {
                Ok(0) => self.slot(slot).and_then(|it| Ok(self.extent(it.region()?).encode())),
                result => return or_wait(registers, result),
            },
            Asked::Alias { slot, from } => self.alias(slot, from).map(|()| 0),
            Asked::Release { slot } => self.slot(slot).and_then(|it| self.release(&it)),
            Asked::Identify { enclave, out } => self.name(enclave, out).map(|()| 0),
            // Through the common answer, their constant error would be loaded for every call.
            Asked::Lock { ways } => return or_wait(registers, self.lock(ways).map(|()| 0)),
            Asked::Unlock {} => return or_wait(registers, self.unlock().map(|()| 0)),
            _ => return Next::Exchange,
        };
        answer(registers, result);
        Next::Continue
    }

    /// Hands an exception, or a Linux system call, to the enclave's own handler. An exception in
    /// the handler nests below its `sp`, so a handler that keeps failing runs out of stack.
    #[inline(never)]
    pub fn upcall(&self, registers: &mut Registers, cause: u64, value: u64) -> Next {
        const SIZE: usize = size_of::<Upcall>();
        let (entry, depth) = (self.get(Field::HandlerEntry), self.get(Field::Depth));
        let top =
            if depth == 0 { self.get(Field::HandlerStack) } else { registers.0[Registers::SP] };
        let frame = top.saturating_sub(SIZE as u64) & !(STACK_ALIGNMENT - 1);
        let (1.., Ok(words)) = (entry, self.words(frame, SIZE, Perm::WRITE)) else {
            return Next::Stop(Stop::Faulted(low_half(cause)));
        };
        words.store(0, &registers.0);
        words.store(registers.0.len() as u64, &[cause, value]);
        self.set(Field::Depth, depth.saturating_add(1));
        registers.0[Registers::PC] = entry;
        registers.0[Registers::SP] = frame;
        registers.0[Registers::A0] = frame;
        Next::Continue
    }

    fn unwind(&self, registers: &mut Registers, frame: u64) -> Result<(), Error> {
        self.words(frame, size_of::<Registers>(), Perm::READ)?.load(0, &mut registers.0);
        self.set(Field::Depth, self.get(Field::Depth).saturating_sub(1));
        Ok(())
    }
}

/// Answers a call, unless its `result` is a number of pages that the pool is short of.
fn or_wait(registers: &mut Registers, result: Result<u64, Error>) -> Next {
    if let Ok(short @ 1..) = result {
        // `pc` stays at the `ecall`, so the next run makes the call again.
        return Next::Stop(Stop::NeedsMemory(low_half(short)));
    }
    answer(registers, result);
    Next::Continue
}
