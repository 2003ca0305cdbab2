//! Takes every process of a recording through its states.

use std::collections::HashMap;
use std::time::Duration;

use crate::{AddressSpace, Entry, Event, ProcessId, Recording};

/// A process that has just started or changed.
pub struct Step<'a> {
    pub time: Duration,
    pub process: ProcessId,
    /// Its new state, which has no memory if it has exited.
    pub space: &'a AddressSpace,
    /// How many processes there are, this one included.
    pub processes: u32,
}

impl Recording {
    /// Visits one step for each entry. That of a fork is the child's.
    pub(crate) fn replay(&self, mut visit: impl FnMut(Step)) {
        let mut live = HashMap::<ProcessId, AddressSpace>::new();
        let mut newest = ProcessId(0);
        for &Entry { time, mut process, ref event } in &self.entries {
            let space = live.entry(process).or_default();
            space.apply(event);
            if *event == Event::Fork {
                let child = space.forked();
                newest.0 += 1;
                process = newest;
                live.insert(process, child);
            }
            visit(Step { time, process, space: &live[&process], processes: live.len() as u32 });
            if *event == Event::Exit {
                live.remove(&process);
            }
        }
    }
}
