//! The machine as the firmware found it, and the PMP rules that follow from it.

use core::ops::Range;

use ringfort_mmu::{PAGE_SIZE, Perm};

use crate::sv39::Level;

/// The most harts that a board may have.
pub const MAX_HARTS: u32 = 63;

/// The PMP entries that the monitor uses. A region takes two.
const PMP_ENTRIES: usize = 16;

/// The end of the physical addresses that PMP can bound.
const ADDRESS_LIMIT: u64 = 1 << 55;

/// What a device could do in the host's hands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    /// Nothing to memory or to the monitor: a UART, or the PLIC. The host gets only these.
    Harmless,
    /// DMA, which PMP does not check: `fw_cfg`, virtio, PCI Express.
    Dma,
    /// Resetting the machine, or the timers and interrupts that the monitor relies on.
    Control,
}

/// A device's registers.
#[derive(Clone, Debug)]
pub struct Device {
    /// Their physical addresses, in whole pages.
    pub range: Range<u64>,
    /// What they allow.
    pub power: Power,
}

/// The machine. Each range is of physical addresses, in whole pages.
#[derive(Clone, Debug)]
pub struct Board<'a> {
    /// All memory.
    pub ram: Range<u64>,
    /// The monitor's own parts of it: its code and stacks, and its metadata.
    pub monitor: [Range<u64>; 2],
    /// With a tree engine, the part of `monitor[1]` that holds the root tree, and a room for each
    /// subtree of the monitor's other memory and of the table area. Without one, it is not used.
    pub zone: Range<u64>,
    /// The bounds of the table area's three parts: leaf tables, middle tables and roots.
    pub tables: [u64; 4],
    /// The devices. One that is not listed is denied to the host.
    pub devices: &'a [Device],
    /// Whether any hart has the H extension.
    pub hypervisor: bool,
}

/// Why the monitor will not start on a board.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BootError {
    /// `hlv` and VS-mode reach memory without the host's tables.
    #[error("guarded page tables cannot confine a CPU that has the H extension")]
    Hypervisor,
    /// The board contradicts itself.
    #[error("the board's ranges are empty, misaligned, overlapping or outside its memory")]
    Layout,
    /// The slice of metadata has the wrong length.
    #[error("the metadata does not have one word for each page and subtree of RAM")]
    Metadata,
    /// The engine has nowhere to start.
    #[error("the tree engine's zone is too small, or outside the monitor's memory")]
    Zone,
    /// The regions do not fit.
    #[error("the host's devices need more than 16 PMP entries")]
    TooManyDevices,
}

/// The values of one PMP entry's registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PmpEntry {
    /// `pmpaddr`.
    pub address: u64,
    /// Its byte of `pmpcfg`.
    pub config: u8,
}

impl Board<'_> {
    pub(crate) fn check(&self, nested: bool) -> Result<(), BootError> {
        let area = self.area();
        let parts = Level::ALL.map(|level| self.part(level));
        let devices = || self.devices.iter().map(|device| &device.range);
        let sound = parts
            .iter()
            .chain([&self.ram])
            .chain(&self.monitor)
            .all(|range| is_pages(range) && covers(&self.ram, range))
            && devices().all(is_pages)
            && !self.monitor.iter().any(|range| overlap(range, &area))
            && devices().enumerate().all(|(index, range)| {
                !devices().take(index).chain([&self.ram]).any(|other| overlap(range, other))
            });
        if !sound || nested && !self.fits_gstage() {
            Err(BootError::Layout)
        } else if self.regions().count() > PMP_ENTRIES / 2 {
            Err(BootError::TooManyDevices)
        } else {
            Ok(())
        }
    }

    #[inline]
    pub(crate) fn area(&self) -> Range<u64> {
        self.tables[0]..self.tables[3]
    }

    #[inline]
    pub(crate) fn part(&self, level: Level) -> Range<u64> {
        self.tables[level as usize]..self.tables[level as usize + 1]
    }

    /// Whether one device of the host's has all of these addresses.
    pub(crate) fn grants(&self, range: &Range<u64>) -> bool {
        self.granted().any(|device| covers(device, range))
    }

    /// The same rules serve the host and enclaves, so a switch never touches PMP.
    pub(crate) fn pmp(&self, guarded: bool) -> [PmpEntry; PMP_ENTRIES] {
        // Privileged ISA, "Physical Memory Protection": the lowest match decides, no match
        // denies, and a top-of-range entry starts at the address of the entry before it.
        const TOP_OF_RANGE: u8 = 1 << 3;
        let open = (!guarded).then_some((0..ADDRESS_LIMIT, Perm::all()));
        let regions = open.into_iter().chain(self.regions());
        let mut entries = [PmpEntry::default(); PMP_ENTRIES];
        for (pair, (range, perm)) in entries.chunks_exact_mut(2).zip(regions) {
            pair[0].address = range.start >> 2;
            pair[1] = PmpEntry { address: range.end >> 2, config: TOP_OF_RANGE | perm.bits() };
        }
        entries
    }

    fn granted(&self) -> impl Iterator<Item = &Range<u64>> {
        let harmless = self.devices.iter().filter(|device| device.power == Power::Harmless);
        harmless.map(|device| &device.range)
    }

    fn regions(&self) -> impl Iterator<Item = (Range<u64>, Perm)> {
        let own = self.monitor.iter().map(|range| (range.clone(), Perm::NONE));
        own.chain([(self.area(), Perm::READ), (self.ram.clone(), Perm::all())])
            .chain(self.granted().map(|range| (range.clone(), Perm::RW)))
    }
}

#[inline]
pub(crate) fn covers(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

pub(crate) fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

pub(crate) fn is_pages(range: &Range<u64>) -> bool {
    let aligned = (range.start | range.end).is_multiple_of(PAGE_SIZE);
    aligned && !range.is_empty() && range.end <= ADDRESS_LIMIT
}
