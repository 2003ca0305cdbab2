//! Calls between enclaves.
//!
//! A call lives in its caller's slot from start to end: in the server's queue, then received, then
//! answered. So the monitor allocates nothing for it, and a slow caller holds no server up. An
//! enclave that must wait stays at its `ecall`, and makes it again when it next runs.
//!
//! All of this happens under one lock, the switchboard. A record is neither ended nor freed without
//! it, so its holder may use these parts of any live record, leased or not.

use core::iter::successors;
use core::num::NonZero;

use ringfort_calls::{EnclaveCall, Error, HOST, MAX_DEPTH, NO_WAIT, Registers, SEND, Stop};
use spin::mutex::SpinMutexGuard;

use super::slots::{Part, Slot, State};
use super::{Enclave, Field, Stage, parts};
use crate::buffer::Buffer;
use crate::hart::answer;
use crate::{Frame, Owner, Platform, World};

/// Proof that the switchboard is held.
pub type Switchboard<'a> = SpinMutexGuard<'a, ()>;

/// What one of these calls leaves to the hart.
#[derive(Clone, Copy)]
pub struct Step {
    /// Whether its maker cannot go on.
    pub waits: bool,
    /// The id of a sleeper that now can, or zero.
    pub woken: u64,
}

impl Step {
    pub const fn stop(self) -> Stop {
        if self.waits { Stop::Waiting } else { Stop::Preempted }
    }
}

impl<P: Platform> Enclave<'_, P> {
    /// Makes the `Call`, `Collect`, `Receive` or `Reply` in `registers`, or what remains of it.
    pub fn exchange(&self, registers: &mut Registers, _: &Switchboard) -> Step {
        let (fresh, mut woken) = (self.get(Field::Begun) == 0, 0);
        self.set(Field::Asleep, 0);
        let result = self.converse(registers, fresh, &mut woken);
        let waits = self.get(Field::Asleep) != 0;
        self.set(Field::Begun, waits.into());
        if !waits {
            answer(registers, result);
        }
        Step { waits, woken }
    }

    fn converse(&self, out: &mut Registers, fresh: bool, woken: &mut u64) -> Result<u64, Error> {
        let (receives, how, unchecked) = match EnclaveCall::decode(out.arguments()) {
            Some(EnclaveCall::Call { slot, server, first, second, third, fourth }) => {
                if fresh {
                    *woken = self.post(slot, server, [first, second, third, fourth])?;
                }
                (false, (slot & NO_WAIT == 0).then_some(slot), false)
            }
            Some(EnclaveCall::Reply { slot, next, first, second, third, fourth }) => {
                if fresh {
                    *woken = self.reply(slot, next, [first, second, third, fourth])?;
                }
                (true, (slot & NO_WAIT == 0).then_some(next), false)
            }
            Some(EnclaveCall::Collect { slot }) => (false, Some(slot), fresh),
            Some(EnclaveCall::Receive { slot }) => (true, Some(slot), false),
            _ => return Err(Error::UnknownCall),
        };
        let Some(how) = how else { return Ok(0) };
        if receives { self.receive(how, out) } else { self.collect(how, unchecked, out) }
    }

    /// Queues a call, and gives whom that wakes.
    fn post(&self, how: u64, id: u64, words: [u64; 4]) -> Result<u64, Error> {
        let slot = self.flagged_slot(how)?;
        let region = if how & SEND == 0 { slot.vacant().map(|()| 0) } else { slot.held() }?;
        let server = self.runnable(id).ok_or(Error::ServerGone)?;
        self.trace(&server, |it| it.get(Field::Serving))?;
        server.trace(self, Self::awaited)?;
        if region != 0 {
            self.show(&slot, 0);
        }
        self.platform.store_all(slot.at(Part::Words), &words);
        slot.set(Part::Server, id);
        slot.set(Part::State, State::Queued as u64);
        let queue = server.queue();
        queue.follow(Part::Previous).link(&slot);
        slot.link(&queue);
        Ok(server.wake(&queue))
    }

    fn receive(&self, how: u64, out: &mut Registers) -> Result<u64, Error> {
        let (slot, queue) = (self.flagged_slot(how)?, self.queue());
        (self.get(Field::Serving) == 0).then_some(()).ok_or(Error::WrongStage)?;
        slot.vacant()?;
        let call = queue.follow(Part::Next);
        if call.address == queue.address {
            return self.sleep(how, &queue);
        }
        call.advance(State::Received);
        self.deliver(&call, &slot, out);
        let caller = Self { record: Frame::containing(call.address), ..*self };
        self.set(Field::Serving, caller.get(Field::Id));
        self.set(Field::ServedSlot, call.address);
        Ok(caller.require(Stage::Port).map_or(caller.get(Field::Id), |()| HOST))
    }

    /// Answers the call that was received, and gives whom that wakes.
    fn reply(&self, how: u64, next: u64, words: [u64; 4]) -> Result<u64, Error> {
        let slot = self.flagged_slot(how)?;
        let id @ 1.. = self.get(Field::Serving) else { return Err(Error::WrongStage) };
        let region = if how & SEND == 0 { 0 } else { slot.held()? };
        // The `Receive` that follows must not fail. Its slot may be the one that the reply empties.
        if how & NO_WAIT == 0 && (self.slot(next)?.address != slot.address || region == 0) {
            self.slot(next)?.vacant()?;
        }
        self.set(Field::Serving, 0);
        let caller = self.peer(id).ok_or(Error::CallerGone)?;
        if region != 0 {
            self.hold(&slot, 0);
        }
        let call = self.slot_at(self.get(Field::ServedSlot));
        self.platform.store_all(call.at(Part::Words), &words);
        call.set(Part::Region, region);
        call.set(Part::State, State::Answered as u64);
        Ok(caller.wake(&call))
    }

    fn collect(&self, how: u64, unchecked: bool, out: &mut Registers) -> Result<u64, Error> {
        let slot = self.flagged_slot(how)?;
        let (server, answered) = (slot.get(Part::Server), slot.is(State::Answered));
        if slot.is(State::NoCall) {
            return Err(Error::WrongStage);
        } else if !answered && let Some(server) = self.peer(server) {
            if unchecked && how & NO_WAIT == 0 {
                server.trace(self, Self::awaited)?;
            }
            return self.sleep(how, &slot);
        }
        slot.advance(State::NoCall);
        self.deliver(&slot, &slot, out);
        answered.then_some(server).ok_or(Error::ServerGone)
    }

    /// Moves the message of `call` to the registers, and its region to `slot`.
    fn deliver(&self, call: &Slot<P>, slot: &Slot<P>, out: &mut Registers) {
        let region = call.get(Part::Region);
        if region != 0 {
            call.set(Part::Region, 0);
            self.hold(slot, region);
        }
        self.platform.load_all(call.at(Part::Words), &mut out.0[Registers::A0 + 2..][..4]);
        out.0[Registers::A0 + 6] = self.extent(region).encode();
    }

    fn sleep(&self, how: u64, on: &Slot<P>) -> Result<u64, Error> {
        self.set(Field::Asleep, if how & NO_WAIT == 0 { on.address } else { 0 });
        Err(Error::NotReady)
    }

    fn wake(&self, on: &Slot<P>) -> u64 {
        if self.get(Field::Asleep) != on.address {
            return 0;
        }
        self.set(Field::Asleep, 0);
        self.get(Field::Id)
    }

    /// The server whose reply it sleeps for, or zero.
    fn awaited(&self) -> u64 {
        let on @ 1.. = self.get(Field::Asleep) else { return 0 };
        self.slot_at(on).get(Part::Server)
    }

    /// Follows a chain of enclaves from this one, which must be short and must not have `avoided`.
    /// Enclaves that call without waiting can serve each other, so it may end in a ring.
    fn trace(&self, avoided: &Self, next: impl Fn(&Self) -> u64) -> Result<(), Error> {
        let follow = |it: &Self| self.peer(NonZero::new(next(it))?.get());
        let chain = || successors(Some(Self { ..*self }), follow);
        for (step, enclave) in chain().enumerate() {
            if enclave.record == avoided.record {
                return Err(Error::Cycle);
            } else if step == MAX_DEPTH {
                let is_ring = chain().take(step).any(|it| it.record == enclave.record);
                return is_ring.then_some(()).ok_or(Error::TooDeep);
            }
        }
        Ok(())
    }

    /// A live enclave or port. It stays so only while the switchboard is held.
    fn peer(&self, id: u64) -> Option<Self> {
        let (record, wanted) = parts(self.monitor, id);
        let Owner::Record { serial, .. } = self.monitor.owners.get(record)? else { return None };
        let lives = |it: &Self| it.require(Stage::Runnable).or(it.require(Stage::Port)).is_ok();
        (serial == wanted).then_some(Self { record, ..*self }).filter(lives)
    }

    /// The same, but not a port.
    pub fn runnable(&self, id: u64) -> Option<Self> {
        self.peer(id).filter(|it| it.require(Stage::Runnable).is_ok())
    }

    /// Gives the hart to an enclave that has just been woken, and ends its wait.
    pub fn hand_over(&self, next: &Self, out: &mut Registers, switchboard: &Switchboard) {
        self.store(Field::Registers, &out.0);
        next.load(Field::Registers, &mut out.0);
        self.platform.switch_float(self.address(Field::Float), next.address(Field::Float));
        self.platform.set_satp(next.satp());
        self.platform.flush();
        self.platform.switch(World::Enclave);
        next.exchange(out, switchboard);
    }

    /// Makes for the host the call that the eight words at `call` encode, and answers it there.
    pub fn act(&self, call: u64) -> Result<Step, Error> {
        self.require(Stage::Port)?;
        let words = Buffer::list(self.monitor, self.platform, call, 1, 8)?;
        let (mut registers, arguments) = (Registers::default(), || (Registers::A0..).zip(0..8));
        arguments().for_each(|(number, index)| registers.0[number] = words.get(index));
        let step = self.exchange(&mut registers, &self.monitor.switchboard.lock());
        arguments().for_each(|(number, index)| words.set(index, registers.0[number]));
        Ok(step)
    }

    /// Ends the enclave, and leaves no queue with a link to its record. The calls that waited for
    /// it stay in a ring until each caller collects its error.
    pub(super) fn hang_up(&self) {
        let _switchboard = self.monitor.switchboard.lock();
        self.set(Field::Stage, Stage::Ended as u64);
        self.queue().unlink();
        self.slots().for_each(|slot| slot.advance(State::NoCall));
    }
}
