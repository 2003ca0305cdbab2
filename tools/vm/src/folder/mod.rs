//! A folder that is copied into the machine, and whose changes are copied out.
//!
//! [`Folder`] remembers what went in. [`Changes`] checks and keeps what the guest says, and touches
//! no file until all of it has come.

mod apply;
mod changes;

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use ringfort_guest::{CHUNK, digest, paths};
use walkdir::WalkDir;

pub use self::apply::Trouble;
pub use self::changes::{BadChange, Changes};
use crate::{Error, Initramfs};

/// The bits of a mode that cross, either way. Set-user-ID is not among them.
const PERMISSIONS: u32 = 0o777;

/// A folder as it was when it was copied.
#[derive(Debug)]
pub struct Folder {
    root: PathBuf,
    /// By relative path. Pipes, sockets and devices are not copied, and so never touched.
    entries: BTreeMap<PathBuf, Metadata>,
    archive: File,
    chunks: Vec<Chunk>,
}

#[derive(Debug)]
struct Chunk {
    digest: u128,
    /// Where it is in the archive.
    offset: u64,
    len: usize,
}

impl Folder {
    /// Adds all that `path` holds to `initramfs`. Links are copied, and not followed.
    ///
    /// # Errors
    ///
    /// If something cannot be read. If there is too much, before any file is read.
    pub fn pack(path: &Path, initramfs: &mut Initramfs) -> Result<Self, Error> {
        let root = fs::read_dir(path).and_then(|_| path.canonicalize());
        let root = root.map_err(|error| Error::Read(path.into(), error))?;
        let entries = survey(&root, initramfs)?;
        let (archive, mut chunks) = (&mut initramfs.archive, Vec::new());
        for (path, found) in &entries {
            let (outside, inside) = (root.join(path), Path::new(paths::WORK).join(path));
            let unreadable = |error| Error::Read(outside.clone(), error);
            let (mode, modified) =
                (found.mode() & PERMISSIONS, found.mtime().try_into().unwrap_or(0));
            if found.is_dir() {
                archive.folder(&inside, mode, modified)?;
            } else if found.is_symlink() {
                archive.link(&inside, &fs::read_link(&outside).map_err(unreadable)?, modified)?;
            } else {
                // A file that has grown since gets only the room that was taken for it.
                let mut bytes = Vec::new();
                let read = File::open(&outside)
                    .and_then(|it| it.take(found.len()).read_to_end(&mut bytes));
                read.map_err(unreadable)?;
                let offsets = (archive.file(&inside, mode, modified, &bytes)?..).step_by(CHUNK);
                let chunk = |(bytes, offset): (&[u8], _)| Chunk {
                    digest: digest(bytes),
                    offset,
                    len: bytes.len(),
                };
                chunks.extend(bytes.chunks(CHUNK).zip(offsets).map(chunk));
            }
        }
        Ok(Self { root, entries, archive: initramfs.reader()?, chunks })
    }

    /// What the guest needs in order to name chunks instead of sending them.
    pub fn digests(&self) -> Vec<u128> {
        self.chunks.iter().map(|chunk| chunk.digest).collect()
    }

    fn chunk(&self, number: u32) -> Option<Vec<u8>> {
        let chunk = self.chunks.get(number as usize)?;
        let mut bytes = vec![0; chunk.len];
        self.archive.read_exact_at(&mut bytes, chunk.offset).ok().map(|()| bytes)
    }
}

fn survey(root: &Path, initramfs: &mut Initramfs) -> Result<BTreeMap<PathBuf, Metadata>, Error> {
    let mut entries = BTreeMap::new();
    for entry in WalkDir::new(root).min_depth(1) {
        let (found, entry) = entry.and_then(|it| Ok((it.metadata()?, it))).map_err(|error| {
            let path = error.path().unwrap_or(root).into();
            Error::Read(path, error.into_io_error().unwrap_or(io::ErrorKind::Other.into()))
        })?;
        if found.is_dir() || found.is_file() || found.is_symlink() {
            initramfs.reserve(if found.is_file() { found.len() } else { 0 })?;
            let path = entry.path().strip_prefix(root).expect("the walk stays below its root");
            entries.insert(path.into(), found);
        }
    }
    Ok(entries)
}
