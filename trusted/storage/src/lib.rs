//! A file system for enclaves, which runs in an enclave of its own.
//!
//! Each program has a *store*: one encrypted file of [`ringfort_vault`]'s, which holds all its
//! folders, files and PSA assets. So one commit makes any set of changes last at once, one root
//! names them all, and the host sees no name. The keys are the caller's, and the [`Server`] keeps
//! none once the caller has left.
//!
//! Neither the host nor any caller is believed. A caller can forge a store under its own key, so
//! even authentic contents are checked. `docs/storage.md` has the format.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod assets;
mod keys;
mod locks;
mod names;
mod node;
mod server;
mod session;
mod store;
mod volume;

use ringfort_requests::Errno;
use ringfort_requests::layout::DATA_LEN;
use ringfort_requests::storage::Failure;
use ringfort_vault::{Disk, Root};

pub use self::keys::StoreName;
pub use self::server::{MAX_CALLERS, MAX_STORES, Server};
pub use self::store::{LARGEST_FILE, MAX_NODES};
pub use self::volume::file_name;

/// The monitor's name for a calling enclave. No other ever has it.
pub type Caller = u64;

/// The data of a request, and then of its answer.
pub type Data = [u8; DATA_LEN];

/// What the server needs from outside. But for [`Self::is_alive`], it is all the host's word.
///
/// An error must be `EIO` or `ENOSPC`, since it reaches the caller, who would believe `ENOENT`.
#[expect(clippy::missing_errors_doc, reason = "the trait describes them")]
pub trait World: Clone {
    /// A file in the folder of stores.
    type File: Disk<Error = Errno>;

    /// Opens a file, if there is one.
    fn open(&self, name: &str) -> Result<Option<Self::File>, Errno>;
    /// Makes an empty file, in place of any other.
    fn create(&self, name: &str) -> Result<Self::File, Errno>;
    /// Renames a file over any other, at once and so that it survives a crash.
    fn rename(&self, from: &str, to: &str) -> Result<(), Errno>;
    /// The seconds and nanoseconds of the date.
    fn now(&self) -> [u64; 2];
    /// Whether the enclave still exists.
    fn is_alive(&self, caller: Caller) -> bool;
    /// Hears that a store's last caller has left.
    fn closed(&self, name: StoreName, root: Root);
}

type Result<T = u64, E = Failure> = std::result::Result<T, E>;

/// Fails with `error` unless `condition` holds.
fn require(condition: bool, error: impl Into<Failure>) -> Result<()> {
    if condition { Ok(()) } else { Err(error.into()) }
}

/// The first `len` bytes of a request's data.
fn part(data: &mut [u8], len: u64) -> Result<&mut [u8]> {
    let part = usize::try_from(len).ok().and_then(|len| data.get_mut(..len));
    part.ok_or(Errno::INVAL.into())
}

/// Puts words at the start of `data`, and gives their length.
fn put_words(data: &mut [u8], words: &[u64]) -> u64 {
    data.as_chunks_mut().0.iter_mut().zip(words).for_each(|(to, word)| *to = word.to_le_bytes());
    size_of_val(words) as u64
}
