//! The pages that a loader adds, and their measurement.

use ringfort_attest::{Measurement, Measurer};
use ringfort_base::{PAGE_SIZE, Perm};

pub const PAGE: usize = PAGE_SIZE as usize;

/// One page to add.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Page<'a> {
    /// Where it goes.
    pub address: u64,
    /// The permissions that the hardware will give it.
    pub perm: Perm,
    /// What it holds.
    pub contents: &'a [u8; PAGE],
}

/// Neighbouring pages with the same permissions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// Where the first goes.
    pub address: u64,
    /// The permissions that the hardware will give them.
    pub perm: Perm,
    /// What they hold: one or more whole pages.
    pub contents: Vec<u8>,
}

impl Run {
    fn pages(&self) -> impl Iterator<Item = Page<'_>> {
        let addresses = (self.address..).step_by(PAGE);
        let pages = self.contents.as_chunks().0.iter().zip(addresses);
        pages.map(|(contents, address)| Page { address, perm: self.perm, contents })
    }
}

pub fn of(runs: &[Run]) -> impl Iterator<Item = Page<'_>> {
    runs.iter().flat_map(Run::pages)
}

pub fn measure(runs: &[Run], entry: u64) -> Measurement {
    let mut measurer = Measurer::new();
    for Page { address, perm, contents } in of(runs) {
        measurer.page(address, perm, contents);
    }
    measurer.finish(entry)
}
