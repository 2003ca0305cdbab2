//! Page permissions.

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
