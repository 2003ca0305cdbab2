//! Writes the "newc" archives that Linux unpacks into its first file system, as its
//! `Documentation/driver-api/early-userspace/buffer-format.rst` describes them.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const FOLDER: u32 = 0o040_000;
const FILE: u32 = 0o100_000;
const LINK: u32 = 0o120_000;

/// An archive that is being written. Everything in it belongs to root. A folder must come before
/// what it holds, and Linux unpacks archives that follow one another.
pub struct Archive<W> {
    out: W,
    len: u64,
}

#[expect(clippy::missing_errors_doc, reason = "each fails as the writer does, or at 4 GiB")]
impl<W: Write> Archive<W> {
    /// Starts at the beginning of `out`.
    pub const fn new(out: W) -> Self {
        Self { out, len: 0 }
    }

    /// Adds all of another archive.
    pub fn append(&mut self, archive: &[u8]) -> io::Result<()> {
        self.padded(&[archive])
    }

    /// Adds a folder. Times are seconds since 1970.
    pub fn folder(&mut self, path: &Path, mode: u32, modified: u32) -> io::Result<()> {
        self.entry(path, FOLDER | mode, modified, &[]).map(drop)
    }

    /// Adds a file, and gives the offset of its contents.
    pub fn file(&mut self, path: &Path, mode: u32, modified: u32, bytes: &[u8]) -> io::Result<u64> {
        self.entry(path, FILE | mode, modified, bytes)
    }

    /// Adds a symbolic link.
    pub fn link(&mut self, path: &Path, target: &Path, modified: u32) -> io::Result<()> {
        self.entry(path, LINK | 0o777, modified, target.as_os_str().as_bytes()).map(drop)
    }

    /// Ends the archive.
    pub fn finish(mut self) -> io::Result<W> {
        self.entry("TRAILER!!!".as_ref(), 0, 0, &[])?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn entry(&mut self, path: &Path, mode: u32, modified: u32, bytes: &[u8]) -> io::Result<u64> {
        let name = path.strip_prefix("/").unwrap_or(path).as_os_str().as_bytes();
        let size = |len| u32::try_from(len).map_err(|_| io::ErrorKind::FileTooLarge);
        // With one link to each file, the numbers of inodes and devices mean nothing.
        let fields =
            [0, mode, 0, 0, 1, modified, size(bytes.len())?, 0, 0, 0, 0, size(name.len() + 1)?, 0];
        let header = fields.map(|field| format!("{field:08x}")).concat();
        self.padded(&[b"070701", header.as_bytes(), name, &[0]])?;
        let offset = self.len;
        self.padded(&[bytes]).map(|()| offset)
    }

    fn padded(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let len: usize = parts.iter().map(|part| part.len()).sum();
        parts.iter().try_for_each(|part| self.out.write_all(part))?;
        self.len += len.next_multiple_of(4) as u64;
        self.out.write_all(&[0; 3][..len.next_multiple_of(4) - len])
    }
}
