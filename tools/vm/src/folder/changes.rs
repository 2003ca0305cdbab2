//! Checks and keeps what the guest says of its folder.
//!
//! Every path that is kept is relative and made of plain names, every file has the size that was
//! announced, and all of it together stays within a limit.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ringfort_guest::Change;

use super::{Folder, PERMISSIONS};
use crate::error::quoted;

/// What each change counts for, beyond its paths and contents.
const OVERHEAD: u64 = 512;
const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 4095;

/// Why the guest's changes are refused, all of them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadChange {
    /// A path is absolute, too long, or has a part such as `..`.
    #[error("it named a file that cannot be in the folder: {}", quoted(.0))]
    Path(PathBuf),
    /// A path came twice, or contents do not match their file.
    #[error("its account of the folder contradicts itself")]
    Inconsistent,
    /// They take more than this many bytes.
    #[error("the changed files take more than the machine's memory, {} MiB", .0 >> 20)]
    TooLarge(u64),
}

/// What is to be at a path.
#[derive(Debug)]
pub(super) enum New {
    Nothing,
    Folder { mode: u32 },
    Link { target: PathBuf },
    Special,
    File { mode: u32, modified: Duration, contents: Vec<u8> },
}

/// The changes to a folder.
#[derive(Debug)]
pub struct Changes {
    pub(super) folder: Folder,
    /// In this order, a folder comes before what it holds.
    pub(super) entries: BTreeMap<PathBuf, New>,
    /// The file whose contents are coming, and how many bytes it still lacks.
    open: Option<(PathBuf, u64)>,
    limit: u64,
    used: u64,
}

impl Changes {
    /// None yet. They may take `limit` bytes.
    pub const fn to(folder: Folder, limit: u64) -> Self {
        Self { folder, entries: BTreeMap::new(), open: None, limit, used: 0 }
    }

    /// Takes the guest's next word.
    ///
    /// # Errors
    ///
    /// If it is not allowed. A file that is too large is refused before its contents come.
    pub fn take(&mut self, change: Change) -> Result<(), BadChange> {
        let (path, size, new) = match change {
            Change::Bytes(bytes) => return self.extend(bytes),
            Change::Chunk(number) => {
                return self.extend(&self.folder.chunk(number).ok_or(BadChange::Inconsistent)?);
            }
            Change::Removed { path } => (path, 0, New::Nothing),
            Change::Folder { path, mode } => (path, 0, New::Folder { mode: mode & PERMISSIONS }),
            Change::Special { path } => (path, 0, New::Special),
            Change::Link { path, target } => {
                if !(1..=LONGEST_PATH).contains(&target.len()) || target.contains(&0) {
                    return Err(BadChange::Path(as_path(target).into()));
                }
                self.spend(target.len() as u64)?;
                (path, 0, New::Link { target: as_path(target).into() })
            }
            Change::File { path, mode, modified, size } => {
                (path, size, New::File { mode: mode & PERMISSIONS, modified, contents: Vec::new() })
            }
        };
        self.check_whole()?;
        self.spend(size.saturating_add(OVERHEAD + path.len() as u64))?;
        let Entry::Vacant(entry) = self.entries.entry(plain(path)?.into()) else {
            return Err(BadChange::Inconsistent);
        };
        self.open = (size > 0).then(|| (entry.key().clone(), size));
        entry.insert(new);
        Ok(())
    }

    /// Checks that no file lacks part of its contents.
    ///
    /// # Errors
    ///
    /// If one does.
    pub fn check_whole(&self) -> Result<(), BadChange> {
        if self.open.is_none() { Ok(()) } else { Err(BadChange::Inconsistent) }
    }

    fn spend(&mut self, bytes: u64) -> Result<(), BadChange> {
        self.used = self.used.saturating_add(bytes);
        if self.used <= self.limit { Ok(()) } else { Err(BadChange::TooLarge(self.limit)) }
    }

    fn extend(&mut self, bytes: &[u8]) -> Result<(), BadChange> {
        let len = bytes.len() as u64;
        let fits = |(_, lacking): &mut (_, u64)| (1..=*lacking).contains(&len);
        let (path, lacking) = self.open.take_if(fits).ok_or(BadChange::Inconsistent)?;
        if let Some(New::File { contents, .. }) = self.entries.get_mut(&path) {
            contents.extend_from_slice(bytes);
        }
        self.open = (lacking > len).then(|| (path, lacking - len));
        Ok(())
    }
}

fn plain(path: &[u8]) -> Result<&Path, BadChange> {
    let is_name = |name: &[u8]| {
        !matches!(name, b"" | b"." | b"..") && name.len() <= LONGEST_NAME && !name.contains(&0)
    };
    if path.len() <= LONGEST_PATH && path.split(|&byte| byte == b'/').all(is_name) {
        Ok(as_path(path))
    } else {
        Err(BadChange::Path(as_path(path).into()))
    }
}

fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}
