//! The program's descriptors. The runtime numbers them, and the host is only told.

use ringfort_requests::{Errno, MAX_FILES};

use crate::{Result, size};

/// Who serves a descriptor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Host,
    /// The file system server. The host does not know that it is open.
    Server,
    /// The monitor's randomness. Nor does it know of this.
    Random,
}

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub source: Source,
    /// Only remembered, as there is no `exec`.
    pub close_on_exec: bool,
}

pub struct Descriptors([Option<Descriptor>; MAX_FILES]);

impl Descriptors {
    /// The three standard streams.
    pub fn new() -> Self {
        let mut table = [None; _];
        table[..3].fill(Some(Descriptor { source: Source::Host, close_on_exec: false }));
        Self(table)
    }

    /// The place of a number, open or not.
    pub fn slot(&mut self, file: u64) -> Result<&mut Option<Descriptor>> {
        self.0.get_mut(size(file)).ok_or(Errno::BADF)
    }

    pub fn source(&self, file: u64) -> Result<Source> {
        let open = self.0.get(size(file)).copied().flatten();
        open.map(|descriptor| descriptor.source).ok_or(Errno::BADF)
    }

    /// The lowest free number from `least` on.
    pub fn free(&self, least: u64) -> Result {
        let mut numbers = least..MAX_FILES as u64;
        numbers.find(|&file| self.source(file).is_err()).ok_or(Errno::MFILE)
    }
}
