//! Clocks of user plus system time, which other load on the machine disturbs less than wall time.

use std::time::Duration;

use anyhow::Result;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::time::ClockId;

/// The time used so far by this process and by the children that it has waited for.
pub fn family() -> Result<Duration> {
    Ok(used(UsageWho::RUSAGE_SELF)? + children()?)
}

/// The time used by those children alone.
pub fn children() -> Result<Duration> {
    used(UsageWho::RUSAGE_CHILDREN)
}

/// The time used so far by the calling thread.
pub fn thread() -> Result<Duration> {
    Ok(ClockId::CLOCK_THREAD_CPUTIME_ID.now()?.into())
}

fn used(who: UsageWho) -> Result<Duration> {
    let usage = getrusage(who)?;
    let micros = (usage.user_time() + usage.system_time()).num_microseconds();
    Ok(Duration::from_micros(micros.try_into()?))
}
