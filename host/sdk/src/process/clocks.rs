//! Time, in nanoseconds.

use std::time::Duration;

use ringfort_requests::{Clock, FOREVER};
use rustix::io::{Errno, Result};
use rustix::thread::clock_nanosleep_absolute;
use rustix::time::{ClockId, Timespec, clock_gettime};

#[derive(Debug)]
pub struct Clocks {
    /// The host's processor time when the program started. A thread's own clock would go back
    /// when the program moved to another thread.
    used_before: u64,
}

impl Clocks {
    pub fn start() -> Self {
        Self { used_before: now(ClockId::ProcessCPUTime) }
    }

    pub fn read(&self, clock: u64) -> Result<u64> {
        match clock {
            _ if clock == Clock::Real as u64 => Ok(now(ClockId::Realtime)),
            _ if clock == Clock::Monotonic as u64 => Ok(now(ClockId::Monotonic)),
            _ if clock == Clock::Processor as u64 => {
                Ok(now(ClockId::ProcessCPUTime).saturating_sub(self.used_before))
            }
            _ => Err(Errno::INVAL),
        }
    }
}

pub fn sleep(deadline: u64) -> Result<()> {
    clock_nanosleep_absolute(ClockId::Monotonic, &timespec(deadline))
}

/// The time that is left until `deadline`, if it ever comes.
pub fn until(deadline: u64) -> Option<Timespec> {
    (deadline != FOREVER).then(|| timespec(deadline.saturating_sub(now(ClockId::Monotonic))))
}

fn now(clock: ClockId) -> u64 {
    Duration::try_from(clock_gettime(clock)).unwrap_or_default().as_nanos() as u64
}

fn timespec(nanos: u64) -> Timespec {
    let time = Duration::from_nanos(nanos);
    Timespec { tv_sec: time.as_secs().cast_signed(), tv_nsec: time.subsec_nanos().into() }
}
