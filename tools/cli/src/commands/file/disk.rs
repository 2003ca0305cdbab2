//! An ordinary file as the place where a vault is kept.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail};
use ringfort_vault::{Error, WORKSPACE};

pub type Vault = ringfort_vault::Vault<Disk, Vec<u8>>;

pub struct Disk {
    file: File,
    /// Whether the file is to be kept, so that syncing it is of use.
    lasts: bool,
    notes: Vec<u8>,
}

impl Disk {
    pub fn new(file: &File, lasts: bool) -> io::Result<Self> {
        Ok(Self { file: file.try_clone()?, lasts, notes: Vec::new() })
    }
}

impl ringfort_vault::Disk for Disk {
    type Error = io::Error;

    fn length(&mut self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn read(&mut self, offset: u64, to: &mut [u8]) -> io::Result<bool> {
        match self.file.read_exact_at(to, offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            other => other.map(|()| true),
        }
    }

    fn write(&mut self, offset: u64, from: &[u8]) -> io::Result<()> {
        self.file.write_all_at(from, offset)
    }

    fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.file.set_len(length)
    }

    fn sync(&mut self) -> io::Result<()> {
        if self.lasts { self.file.sync_data() } else { Ok(()) }
    }

    fn random(&mut self, bytes: &mut [u8]) {
        getrandom::fill(bytes).expect("the system gives random numbers");
    }

    fn notes(&mut self, size: usize) -> &mut [u8] {
        self.notes.resize(self.notes.len().max(size), 0);
        &mut self.notes
    }
}

pub fn workspace() -> [Vec<u8>; 2] {
    WORKSPACE.map(|size| vec![0; size])
}

/// The error itself, so that its type can be asked.
pub fn cause(error: Error<io::Error>) -> anyhow::Error {
    match error {
        Error::Disk(error) => error.into(),
        Error::File(fault) => fault.into(),
    }
}

/// A file without a name. Only ciphertext is ever put in one.
pub fn scratch() -> Result<File> {
    let folder = crate::input::name(&std::env::temp_dir());
    tempfile::tempfile().with_context(|| format!("cannot write in {folder}; set TMPDIR"))
}

/// Keeps writers away while `file` is open, as a program's `file` store does.
pub fn exclude_writers(file: &File) -> Result<()> {
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => bail!("another program has it open for writing"),
        // Where there are no locks, a change is still caught as tampering.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(()),
    }
}
