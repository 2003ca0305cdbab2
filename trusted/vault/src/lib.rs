//! Encrypted, authenticated files with random access, which survive a crash.
//!
//! A file is a header over a `tree` of sealed blocks. Nothing that the header reaches is ever
//! overwritten: changes go to free blocks, and a commit then switches the header to them. Nonces
//! are random, so a file that is rolled back repeats none. `docs/file-format.md` has every byte.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod cipher;
mod contents;
mod header;
mod key;
mod space;
mod tree;
mod vault;

pub use self::cipher::Cipher;
pub use self::key::{BadKey, Key, LONGEST_KEY_FILE, Root};
pub use self::vault::{Vault, WORKSPACE};

/// The unit of encryption.
pub const BLOCK: usize = 4096;
/// The most that a file can hold.
pub const LARGEST_FILE: u64 = 1 << 43;
/// The version of the format that is written, and the newest that is read.
pub const VERSION: u16 = 1;

/// Where a file is kept. It may answer anything, and lose or tear whatever has not been synced.
pub trait Disk {
    /// Why a call failed.
    type Error;

    /// The length.
    ///
    /// # Errors
    /// The system's, as for the next four.
    fn length(&mut self) -> core::result::Result<u64, Self::Error>;
    /// Fills `to`, or returns false if the file ends first.
    #[expect(clippy::missing_errors_doc, reason = "see `length`")]
    fn read(&mut self, offset: u64, to: &mut [u8]) -> core::result::Result<bool, Self::Error>;
    /// Writes all of `from`. A failure may leave any part written.
    #[expect(clippy::missing_errors_doc, reason = "see `length`")]
    fn write(&mut self, offset: u64, from: &[u8]) -> core::result::Result<(), Self::Error>;
    /// Shortens the file.
    #[expect(clippy::missing_errors_doc, reason = "see `length`")]
    fn truncate(&mut self, length: u64) -> core::result::Result<(), Self::Error>;
    /// Makes all that was done so far survive a crash.
    #[expect(clippy::missing_errors_doc, reason = "see `length`")]
    fn sync(&mut self) -> core::result::Result<(), Self::Error>;

    /// Fills `bytes` with randomness that is fit for a key.
    fn random(&mut self, bytes: &mut [u8]);
    /// Trusted memory that keeps its contents, extended with zeros to at least `size` bytes.
    fn notes(&mut self, size: usize) -> &mut [u8];
}

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error<E> {
    /// The disk's own error. What was committed is intact.
    #[error("{0}")]
    Disk(E),
    /// The file is at fault.
    #[error(transparent)]
    File(#[from] Fault),
}

/// What is wrong with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Fault {
    #[error("it is empty: it was cut short, or its creation never finished")]
    Empty,
    #[error("it is not an encrypted file; `ringfort file seal` makes one of it")]
    Plain,
    #[error(
        "it has format version {0}, and needs a newer Ringfort than this, which reads {VERSION}"
    )]
    Newer(u16),
    #[error("it has cipher {0}, and needs a newer Ringfort than this")]
    UnknownCipher(u8),
    #[error("wrong key: the file was sealed with another")]
    WrongKey,
    #[error("integrity check failed: the file is truncated")]
    Cut,
    #[error("integrity check failed: the file has been extended with extra bytes")]
    Extended,
    #[error("integrity check failed: the file has been altered")]
    Altered,
    #[error(
        "integrity check failed: the file was rolled back or replaced, and lacks the pinned root"
    )]
    WrongRoot,
    #[error("an encrypted file holds at most 8 TiB")]
    TooLarge,
    #[error("the disk failed earlier, so the file must be closed and opened again")]
    Poisoned,
}

impl Fault {
    /// Whether somebody has changed the file.
    pub fn is_tampering(self) -> bool {
        matches!(self, Self::Cut | Self::Extended | Self::Altered | Self::WrongRoot)
    }
}

type Result<T, D> = core::result::Result<T, Error<<D as Disk>::Error>>;
