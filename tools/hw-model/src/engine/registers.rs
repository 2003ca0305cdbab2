//! The mode and hole registers, which decide whether an access is protected.

use super::{PAGE_BYTES, PROTECTED};

/// Whose code a hart runs below machine mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Only the hole is protected.
    #[default]
    Host = 0,
    /// All but the hole is protected.
    Enclave = 1,
}

/// One hart's registers, which only machine mode can write. The default is their state at reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    /// See [`Mode`].
    pub mode: Mode,
    /// A virtual address. The offset in its page is ignored.
    pub hole_start: u64,
    /// In bytes, rounded down to pages.
    pub hole_size: u64,
}

impl Registers {
    /// Whether the hart sets [`PROTECTED`] in the physical address of an access below machine mode.
    pub fn protects(&self, virtual_address: u64) -> bool {
        let offset = virtual_address.wrapping_sub(self.hole_start / PAGE_BYTES * PAGE_BYTES);
        let in_hole = offset / PAGE_BYTES < self.hole_size / PAGE_BYTES;
        (self.mode == Mode::Enclave) != in_hole
    }

    /// The same in machine mode. The registers do not count there, as a trap leaves them as they
    /// were: an access is protected unless the top bit of its address asks for plain memory.
    pub fn protects_in_machine_mode(address: u64) -> bool {
        address & PROTECTED == 0
    }
}
