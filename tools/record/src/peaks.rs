//! The high-water marks of a recording.

use ringfort_base::Pages;

use crate::Recording;
use crate::replay::Step;

/// The most that any one process held at once. The peaks need not coincide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Peaks {
    /// The peak of [`crate::AddressSpace::mapped`].
    pub mapped: Pages,
    /// The peak of [`crate::AddressSpace::inaccessible`].
    pub inaccessible: Pages,
    /// The peak of [`crate::AddressSpace::touched`].
    pub touched: Pages,
    /// The peak of [`crate::AddressSpace::threads`].
    pub threads: u32,
    /// The most processes alive at once.
    pub processes: u32,
}

impl Recording {
    /// Finds the peaks, in one pass over the entries.
    pub fn peaks(&self) -> Peaks {
        let mut peaks = Peaks::default();
        self.replay(|Step { space, processes, .. }| {
            peaks.mapped = peaks.mapped.max(space.mapped());
            peaks.inaccessible = peaks.inaccessible.max(space.inaccessible());
            peaks.touched = peaks.touched.max(space.touched());
            peaks.threads = peaks.threads.max(space.threads());
            peaks.processes = peaks.processes.max(processes);
        });
        peaks
    }
}
