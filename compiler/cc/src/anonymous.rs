//! Files with no name in any folder. They last as long as this process and those that it starts.

use std::fs::File;
use std::io::Write;
use std::os::fd::IntoRawFd;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, memfd_create};

/// An empty file, which every child inherits.
pub fn create() -> Result<File> {
    let file = memfd_create("ringfort", MemfdFlags::empty());
    Ok(file.context("cannot create a file in memory")?.into())
}

/// Keeps the file open for good, and returns the path by which this process and its children reach it.
pub fn publish(file: File) -> PathBuf {
    format!("/proc/self/fd/{}", file.into_raw_fd()).into()
}

/// Publishes a file that holds `bytes`.
pub fn holding(bytes: &[u8]) -> Result<PathBuf> {
    let mut file = create()?;
    file.write_all(bytes).context("cannot write a file in memory")?;
    Ok(publish(file))
}
