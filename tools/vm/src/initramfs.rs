//! The files that the machine starts with. They are kept in memory, and have no name on any disk.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use ringfort_guest::Archive;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::Error;

const MOST_ROOM: u64 = 1 << 30;

/// An archive, and the room that is left in the guest for what it holds.
pub struct Initramfs {
    pub(crate) archive: Archive<BufWriter<File>>,
    file: File,
    room: u64,
    used: u64,
}

impl Initramfs {
    /// An empty one for a machine with `ram` bytes. Linux holds each file twice while it boots.
    ///
    /// # Errors
    ///
    /// If this process can open no more files.
    pub fn new(ram: u64) -> io::Result<Self> {
        let file = memory_file()?;
        let archive = Archive::new(BufWriter::new(file.try_clone()?));
        Ok(Self { archive, file, room: MOST_ROOM.min(ram / 4), used: 0 })
    }

    /// Takes the room for a file, folder or link of `size` bytes. Each counts for a page at least,
    /// because Linux limits their number by the pages that it has.
    pub(crate) fn reserve(&mut self, size: u64) -> Result<(), Error> {
        self.used += size.clamp(1, MOST_ROOM + 1).next_multiple_of(4096);
        if self.used <= self.room { Ok(()) } else { Err(Error::TooLarge(self.room)) }
    }

    /// The room that nothing has taken.
    pub(crate) const fn left(&self) -> u64 {
        self.room.saturating_sub(self.used)
    }

    /// Adds a file that anyone may run, with the folders above it.
    pub(crate) fn add(&mut self, path: &Path, bytes: &[u8]) -> Result<(), Error> {
        self.reserve(bytes.len() as u64)?;
        let folders: Vec<_> = path.ancestors().skip(1).filter(|it| it.parent().is_some()).collect();
        folders.iter().rev().try_for_each(|folder| self.archive.folder(folder, 0o755, 0))?;
        self.archive.file(path, 0o755, 0, bytes)?;
        Ok(())
    }

    /// The file that is being written. It is whole after [`Self::finish`].
    pub(crate) fn reader(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// Ends the archive.
    ///
    /// # Errors
    ///
    /// If memory is short.
    pub fn finish(self) -> io::Result<File> {
        self.archive.finish().map(|_| self.file)
    }
}

pub fn memory_file() -> io::Result<File> {
    Ok(memfd_create("ringfort", MemfdFlags::CLOEXEC)?.into())
}

/// A name by which a child can open `file`, for as long as it stays open here.
pub fn name_for_child(file: &File) -> io::Result<PathBuf> {
    Ok(fs::canonicalize("/proc/self/fd")?.join(file.as_raw_fd().to_string()))
}
