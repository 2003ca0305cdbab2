//! Measurements: hashes that name code.
//!
//! The hash is SHA-512/256. Ed25519 needs its compression function anyway, and it works on 64-bit
//! words. The first byte of each input says what is hashed, and so how the rest is laid out.

use ringfort_mmu::{PAGE_SIZE, Perm};
use sha2::{Digest, Sha512_256};

/// The name of a monitor, a runtime or a program: only the same code has the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measurement(pub [u8; 32]);

impl Measurement {
    /// Measures a monitor, which is one flat run of bytes.
    pub fn of_monitor(code: &[u8]) -> Self {
        Self(hash(b'M', &[code]))
    }
}

/// Measures a runtime or a program: each page's address, permissions and contents, then the entry.
///
/// The order of pages counts, so loaders add them by rising address. Each step hashes the result
/// of the last, so between steps the whole state is 32 bytes, which may be stored anywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Measurer([u8; 32]);

impl Measurer {
    /// Starts with no pages.
    pub const fn new() -> Self {
        Self([0; 32])
    }

    /// Adds the page that holds the virtual `address`.
    pub fn page(&mut self, address: u64, perm: Perm, contents: &[u8; 4096]) {
        // Zeros have one measurement, however a loader supplies them.
        if contents == &[0; 4096] {
            self.zero_page(address, perm);
        } else {
            self.0 = hash(b'P', &[&self.0, &number(address), &[perm.bits()], contents]);
        }
    }

    /// Adds a page of zeros, as [`Self::page`] would, without reading or hashing them.
    pub fn zero_page(&mut self, address: u64, perm: Perm) {
        self.0 = hash(b'Z', &[&self.0, &number(address), &[perm.bits()]]);
    }

    /// Ends with the address of the first instruction.
    pub fn finish(self, entry: u64) -> Measurement {
        Measurement(hash(b'E', &[&self.0, &entry.to_le_bytes()]))
    }

    /// The state, to keep in memory that the host cannot write.
    pub const fn to_bytes(self) -> [u8; 32] {
        self.0
    }

    /// Goes on from what [`Self::to_bytes`] gave.
    pub const fn from_bytes(state: [u8; 32]) -> Self {
        Self(state)
    }
}

const fn number(address: u64) -> [u8; 8] {
    (address / PAGE_SIZE).to_le_bytes()
}

fn hash(kind: u8, fields: &[&[u8]]) -> [u8; 32] {
    fields.iter().fold(Sha512_256::new_with_prefix([kind]), Digest::chain_update).finalize().into()
}
