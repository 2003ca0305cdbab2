//! Time. It is the host's word, but only the date may go back, and no sleep may end early by the
//! host's own clock.

use ringfort_requests::{Clock, Errno, FOREVER, Lie, Request};

use crate::host::LARGEST;
use crate::{Machine, Result, Runtime, require};

pub const REALTIME: u32 = 0;
pub const MONOTONIC: u32 = 1;

const SECOND: u64 = 1_000_000_000;
const MICROSECOND: u64 = 1000;
/// The unit of `times`.
const TICK: u64 = SECOND / 100;

const RUSAGE_CHILDREN: u32 = u32::MAX;

/// The least that each clock can next show.
#[derive(Default)]
pub struct Clocks {
    monotonic: u64,
    processor: u64,
}

impl Clocks {
    /// Notes the host's word that a deadline has come.
    pub(super) fn reach(&mut self, deadline: u64) {
        self.monotonic = self.monotonic.max(deadline);
    }
}

/// The clock behind a `clockid_t`.
const fn clock(id: u32) -> Result<Clock> {
    match id {
        0 | 5 | 11 => Ok(Clock::Real),
        1 | 4 | 6 | 7 => Ok(Clock::Monotonic),
        2 | 3 => Ok(Clock::Processor),
        _ => Err(Errno::INVAL),
    }
}

const fn timeval(time: u64) -> [u64; 2] {
    [time / SECOND, time % SECOND / MICROSECOND]
}

impl<M: Machine> Runtime<M> {
    fn now(&mut self, clock: Clock) -> u64 {
        let time = self.host.insist(Request::Time { clock: clock as u64 }, LARGEST);
        let least = match clock {
            Clock::Real => return time,
            Clock::Monotonic => &mut self.clocks.monotonic,
            Clock::Processor => &mut self.clocks.processor,
        };
        self.host.check(time >= *least, Lie::Time);
        *least = time;
        time
    }

    /// The monotonic time at which a wait ends, given the address of its `timespec` or null.
    pub(super) fn deadline(&mut self, id: u32, absolute: bool, timespec: u64) -> Result {
        if timespec == 0 {
            return Ok(FOREVER);
        }
        let (clock, [seconds, nanos]) = (clock(id)?, self.memory.load(timespec)?);
        require(clock != Clock::Processor && seconds <= LARGEST && nanos < SECOND, Errno::INVAL)?;
        let time = seconds.saturating_mul(SECOND).saturating_add(nanos);
        let wait = if absolute { time.saturating_sub(self.now(clock)) } else { time };
        Ok(if wait == 0 { 0 } else { self.now(Clock::Monotonic).saturating_add(wait).min(LARGEST) })
    }

    pub(super) fn sleep_until(&mut self, deadline: u64) {
        self.host.insist(Request::Sleep { deadline }, 0);
        self.host.check(deadline != FOREVER, Lie::Time);
        self.clocks.reach(deadline);
    }

    pub(super) fn sleep(&mut self, id: u32, absolute: bool, timespec: u64) -> Result {
        require(timespec != 0, Errno::FAULT)?;
        self.deadline(id, absolute, timespec).map(|deadline| self.sleep_until(deadline))?;
        Ok(0)
    }

    pub(super) fn clock_gettime(&mut self, id: u32, out: u64) -> Result {
        let time = self.now(clock(id)?);
        self.memory.store(out, [time / SECOND, time % SECOND])
    }

    pub(super) fn clock_getres(&self, id: u32, out: u64) -> Result {
        clock(id).and_then(|_| self.memory.offer(out, [0, 1]))
    }

    pub(super) fn gettimeofday(&mut self, out: u64, zone: u64) -> Result {
        let time = self.now(Clock::Real);
        self.memory.offer(out, timeval(time))?;
        self.memory.offer(zone, [0])
    }

    pub(super) fn times(&mut self, out: u64) -> Result {
        let used = self.now(Clock::Processor);
        self.memory.offer(out, [used / TICK, 0, 0, 0])?;
        Ok(self.now(Clock::Monotonic) / TICK)
    }

    /// `getrusage`, which counts all time as the user's and nothing else.
    pub(super) fn usage(&mut self, who: u32, out: u64) -> Result {
        let mut usage = [0; 18];
        match who {
            0 | 1 => usage[..2].copy_from_slice(&timeval(self.now(Clock::Processor))),
            RUSAGE_CHILDREN => {}
            _ => return Err(Errno::INVAL),
        }
        self.memory.store(out, usage)
    }
}
