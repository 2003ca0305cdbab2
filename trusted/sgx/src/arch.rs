//! Structures that the processor defines (Intel SDM volume 3D, "Enclave Access Control and Data
//! Structures").

use ringfort_base::{Page, Perm};

bitflags::bitflags! {
    /// `SECINFO.FLAGS`: the state that the enclave expects a page to be in.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct SecInfo: u64 {
        /// Readable.
        const R = 1;
        /// Writable.
        const W = 1 << 1;
        /// Executable.
        const X = 1 << 2;
        /// Added by `EAUG`, and not yet accepted.
        const PENDING = 1 << 3;
        /// Retyped by `EMODT`, and not yet accepted.
        const MODIFIED = 1 << 4;
        /// Restricted by `EMODPR`, and not yet accepted.
        const PR = 1 << 5;
        /// The type of a thread control structure.
        const TCS = 1 << 8;
        /// The type of an ordinary page.
        const REG = 2 << 8;
        /// The type of a page on its way out.
        const TRIM = 4 << 8;
    }
}

impl From<Perm> for SecInfo {
    fn from(perm: Perm) -> Self {
        Self::from_bits_retain(perm.bits().into())
    }
}

/// `EXINFO`: a page fault as the processor saved it inside the enclave, out of the host's reach.
/// The host's own account of a fault is never used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExInfo {
    /// `MADDR`: the address that faulted.
    pub address: u64,
    /// `ERRCD`: the page-fault error code.
    pub error_code: u32,
}

impl ExInfo {
    const WRITE: u32 = 1 << 1;
    const FETCH: u32 = 1 << 4;

    /// The page that faulted.
    pub fn page(self) -> Page {
        Page::containing(self.address)
    }

    /// The permission that the access needed.
    pub fn access(self) -> Perm {
        if self.error_code & Self::FETCH != 0 {
            Perm::EXEC
        } else if self.error_code & Self::WRITE != 0 {
            Perm::WRITE
        } else {
            Perm::READ
        }
    }
}
