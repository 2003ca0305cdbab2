//! What the device tree says of the machine. It is trusted as the hardware is.

use core::ops::Range;

use crate::layout::{MAX_HARTS, MAX_RAM, MIN_RAM, RAM};
use crate::tree::{self, Item, Malformed};

/// A machine that the firmware supports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inventory {
    /// Its memory.
    pub ram: Range<u64>,
    /// Its harts, which are numbered from zero.
    pub harts: u32,
    /// Whether each has the Sstc extension: a timer for supervisor mode.
    pub sstc: bool,
    /// The end of the initramfs, or zero.
    pub initramfs_end: u64,
}

/// Why the firmware will not run on a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    /// Nothing is known of it.
    #[error(transparent)]
    Tree(#[from] Malformed),
    /// Its memory is too small or too large, or lies elsewhere.
    #[error("the machine needs from 128 MiB to 64 GiB of memory, at {RAM:#x}")]
    Memory,
    /// It has no hart, or too many.
    #[error("the machine must have 1 to {MAX_HARTS} harts")]
    Harts,
    /// Enclaves would have no randomness.
    #[error("the CPU lacks the Zkr extension, which is the monitor's source of entropy")]
    Entropy,
}

impl Inventory {
    /// Reads the device tree at the start of `blob`, and leaves it as it is.
    ///
    /// # Errors
    /// If the firmware cannot run on that machine.
    pub fn survey(blob: &mut [u8]) -> Result<Self, Unsupported> {
        let (mut size, mut initramfs_end) = (0, 0);
        let (mut harts, mut with_sstc, mut with_zkr) = (0, 0, 0);
        tree::walk(blob, |path, item| {
            match (path, item) {
                ([b"memory@80000000"], Item::Property(b"reg", value)) => {
                    size = value.get(8..).map_or(0, number);
                }
                ([b"chosen"], Item::Property(b"linux,initrd-end", value)) => {
                    initramfs_end = number(value);
                }
                ([b"cpus", _], Item::Property(b"riscv,isa", isa)) => {
                    let has = |name: &[u8]| u32::from(extensions(isa).any(|it| it == name));
                    harts += 1;
                    with_sstc += has(b"sstc");
                    with_zkr += has(b"zkr");
                }
                _ => {}
            }
            true
        })?;
        if !(MIN_RAM..=MAX_RAM).contains(&size) {
            Err(Unsupported::Memory)
        } else if !(1..=MAX_HARTS).contains(&harts) {
            Err(Unsupported::Harts)
        } else if with_zkr < harts {
            Err(Unsupported::Entropy)
        } else {
            Ok(Self { ram: RAM..RAM + size, harts, sstc: with_sstc == harts, initramfs_end })
        }
    }
}

/// The parts of a `riscv,isa` property: the base with its single letters, then each longer name.
pub fn extensions(isa: &[u8]) -> impl Iterator<Item = &[u8]> {
    isa.split(|byte| matches!(byte, b'_' | 0))
}

/// A number of one cell or two.
fn number(cells: &[u8]) -> u64 {
    cells.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
