//! Why a job could not be started, or its results not kept.

use std::io;
use std::path::{Path, PathBuf};

use crate::{BadMachine, Machine};

/// A failure on this side of the machine. What happens inside is an [`Ending`](crate::Ending).
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no emulator.
    #[error("{} is not installed; on Debian, it is in the package qemu-system-misc", Machine::QEMU)]
    NoQemu,
    /// A file of the machine is not there.
    #[error("{} is not installed; in a checkout, run `cargo xtask install --prefix DIR`", quoted(.0))]
    Missing(PathBuf),
    /// The machine cannot have this size.
    #[error(transparent)]
    Machine(#[from] BadMachine),
    /// The files for the machine take more than this many bytes.
    #[error(
        "the files to copy in take more than {} MiB; the limit is a quarter of the machine's \
         memory, and at most 1 GiB",
        .0 >> 20
    )]
    TooLarge(u64),
    /// A file cannot be copied in.
    #[error("cannot read {}", quoted(.0))]
    Read(PathBuf, #[source] io::Error),
    /// The changes to this folder cannot be written. None was made.
    #[error("cannot copy the changes to {}, which is left as it was", quoted(.0))]
    Write(PathBuf, #[source] io::Error),
    /// This system lacks memory, threads or descriptors.
    #[error("cannot start the virtual machine")]
    System(#[from] io::Error),
}

/// A name that is safe to show, even if the guest chose it.
pub fn quoted(path: &Path) -> String {
    let shown =
        |c: char| if c.is_control() { c.escape_default().collect() } else { String::from(c) };
    path.to_string_lossy().chars().map(shown).collect()
}
