//! What an MMU fixes about a page: its size and its permissions.
//!
//! Machine mode needs no more of `ringfort-base`, which exports these again for all other code.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![forbid(unsafe_code)]

/// The bytes in a page.
pub const PAGE_SIZE: u64 = 4096;

bitflags::bitflags! {
    /// What may be done with a page. The bits are those of `PROT_*` and of SGX's `SECINFO`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Perm: u8 {
        /// Loads.
        const READ = 1;
        /// Stores.
        const WRITE = 2;
        /// Instruction fetches.
        const EXEC = 4;
    }
}

impl Perm {
    /// No access.
    pub const NONE: Self = Self::empty();
    /// Loads and stores.
    pub const RW: Self = Self::READ.union(Self::WRITE);

    /// The permissions that hardware gives for these: no page can be written but not read.
    pub const fn effective(self) -> Self {
        if self.contains(Self::WRITE) { self.union(Self::READ) } else { self }
    }
}
