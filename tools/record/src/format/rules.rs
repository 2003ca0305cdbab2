//! The rules that a recording keeps, checked entry by entry when it is read and when it is written.

use std::collections::BTreeMap;
use std::time::Duration;

use ringfort_base::{Page, PageRange, Perm};

use super::{Limit, ReadError};
use crate::event::ADDRESS_END;
use crate::{Entry, Event, ProcessId, Sample};

/// What the entries so far allow of the next.
pub struct Rules {
    /// The number of threads in each live process.
    threads: BTreeMap<ProcessId, u32>,
    newest: ProcessId,
    /// The time of the last entry, if there was one.
    time: Option<Duration>,
}

impl Rules {
    /// Checks what a recording says of itself.
    pub fn new(program: &str, cores: u32, entries: u64) -> Result<Self, ReadError> {
        check_name(program)?;
        Limit::Entries.check(entries)?;
        require(entries > 0, "it has no events")?;
        require(cores > 0, "it ran on no cores")?;
        Ok(Self { threads: [(ProcessId(0), 1)].into(), newest: ProcessId(0), time: None })
    }

    /// Checks the next entry.
    pub fn admit(&mut self, Entry { time, process, event }: &Entry) -> Result<(), ReadError> {
        match self.time.replace(*time) {
            None => require(matches!(event, Event::Exec { .. }), "it does not start with an exec")?,
            Some(last) => require(last <= *time, "its time runs backwards")?,
        }
        let threads = (self.threads.get_mut(process))
            .ok_or(ReadError::Inconsistent("an event belongs to no live process"))?;
        match *event {
            Event::Exec { ref name, stack_limit } => {
                check_name(name)?;
                let fits = stack_limit.is_none_or(|limit| limit <= ADDRESS_END - Page(0));
                require(fits, "a stack limit is larger than the address space")?;
                *threads = 1;
            }
            Event::Fork => {
                self.newest.0 += 1;
                self.threads.insert(self.newest, 1);
                Limit::Processes.check(self.threads.len() as u64)?;
            }
            Event::Exit => drop(self.threads.remove(process)),
            Event::ThreadStart { stack } => {
                require(stack < ADDRESS_END, OUTSIDE)?;
                *threads += 1;
            }
            Event::ThreadEnd => {
                require(*threads > 1, "a process loses its only thread")?;
                *threads -= 1;
            }
            Event::Map(range, crate::Mapping { perm, .. }) | Event::Protect(range, perm) => {
                require(Perm::all().contains(perm), "a permission is unknown")?;
                check_range(range)?;
            }
            Event::Unmap(range) | Event::Discard(range) | Event::Touch(range) => {
                check_range(range)?;
            }
            Event::Remap { from, to } => check_range(from).and(check_range(to))?,
        }
        Ok(())
    }
}

/// Checks a sample against the one before it. Times are compared as a file keeps them.
pub fn check_sample(sample: &Sample, last: Option<&Sample>) -> Result<(), ReadError> {
    let window = |sample: &Sample| sample.start.as_micros()..sample.end.as_micros();
    let new = window(sample);
    require(!new.is_empty(), "a sample's window is empty")?;
    require(sample.used <= ADDRESS_END - Page(0), "a sample is larger than the address space")?;
    let follows = last
        .map(window)
        .is_none_or(|old| old.end <= new.start || (old.start == new.start && old.end < new.end));
    require(follows, "its samples are out of order")
}

/// The fault of an address past [`ADDRESS_END`].
pub const OUTSIDE: &str = "an address lies outside the address space";

fn check_range(range: PageRange) -> Result<(), ReadError> {
    require(!range.is_empty(), "a range is empty")?;
    require(range.end() <= ADDRESS_END, OUTSIDE)
}

/// Names reach terminals, which would obey their control characters.
fn check_name(name: &str) -> Result<(), ReadError> {
    Limit::Name.check(name.len() as u64)?;
    require(!name.contains(char::is_control), "a name holds a control character")
}

fn require(holds: bool, fault: &'static str) -> Result<(), ReadError> {
    if holds { Ok(()) } else { Err(ReadError::Inconsistent(fault)) }
}
