//! The high-water marks of a recording.

use std::collections::HashMap;

use ringfort_base::Pages;

use crate::{AddressSpace, Event, ProcessId, Recording};

/// The most that any one process held at once. The peaks need not coincide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Peaks {
    /// The peak of [`AddressSpace::mapped`].
    pub mapped: Pages,
    /// The peak of [`AddressSpace::inaccessible`].
    pub inaccessible: Pages,
    /// The peak of [`AddressSpace::touched`].
    pub touched: Pages,
    /// The peak of [`AddressSpace::threads`].
    pub threads: u32,
    /// The most processes alive at once.
    pub processes: u32,
}

impl Recording {
    /// Finds the peaks, in one pass over the entries.
    pub fn peaks(&self) -> Peaks {
        let mut peaks = Peaks::default();
        let mut live = HashMap::<ProcessId, AddressSpace>::new();
        let mut newest = 0;
        for entry in &self.entries {
            let space = live.entry(entry.process).or_default();
            space.apply(&entry.event);
            peaks.mapped = peaks.mapped.max(space.mapped());
            peaks.inaccessible = peaks.inaccessible.max(space.inaccessible());
            peaks.touched = peaks.touched.max(space.touched());
            peaks.threads = peaks.threads.max(space.threads());
            match entry.event {
                Event::Fork => {
                    let child = space.forked();
                    newest += 1;
                    live.insert(ProcessId(newest), child);
                }
                Event::Exit => drop(live.remove(&entry.process)),
                _ => {}
            }
            peaks.processes = peaks.processes.max(live.len() as u32);
        }
        peaks
    }
}
