//! Finds what a job did to its working folder, and says it in few bytes.
//!
//! The other side still has the files that it sent in. So a chunk that it knows, in any file, is
//! only named, and renaming a large file or changing a page of it costs almost nothing.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use siphasher::sip128::SipHasher13;
use walkdir::WalkDir;

use crate::{CHUNK, Change};

/// The name of a chunk. It guards against chance only: the guest is free to send any contents.
pub fn digest(chunk: &[u8]) -> u128 {
    SipHasher13::new().hash(chunk).as_u128()
}

/// What a folder held at one moment.
pub struct Survey {
    root: PathBuf,
    entries: BTreeMap<PathBuf, Metadata>,
}

#[expect(clippy::missing_errors_doc, reason = "each fails as the files or the callback do")]
impl Survey {
    /// Looks at everything below `root`, without following links.
    pub fn of(root: &Path) -> io::Result<Self> {
        let mut entries = BTreeMap::new();
        for entry in WalkDir::new(root).min_depth(1) {
            let entry = entry?;
            let path = entry.path().strip_prefix(root).map_err(io::Error::other)?;
            entries.insert(path.into(), entry.metadata()?);
        }
        Ok(Self { root: root.into(), entries })
    }

    /// Sends each difference since the survey. `chunks` are the digests of the known chunks.
    pub fn changes(
        &self,
        chunks: &[u128],
        mut send: impl FnMut(Change) -> io::Result<()>,
    ) -> io::Result<()> {
        let now = Self::of(&self.root)?;
        for path in self.entries.keys().filter(|path| !now.entries.contains_key(*path)) {
            send(Change::Removed { path: path.as_os_str().as_bytes() })?;
        }
        let known: HashMap<_, _> = chunks.iter().copied().zip(0..).collect();
        for (path, new) in &now.entries {
            if self.entries.get(path).is_some_and(|old| is_same(old, new)) {
                continue;
            }
            let (place, path) = (self.root.join(path), path.as_os_str().as_bytes());
            let mode = new.mode();
            if new.is_dir() {
                send(Change::Folder { path, mode })?;
            } else if new.is_symlink() {
                send(Change::Link { path, target: fs::read_link(place)?.as_os_str().as_bytes() })?;
            } else if new.is_file() {
                let modified = new.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
                send(Change::File { path, mode, modified, size: new.len() })?;
                contents(&File::open(place)?, &known, &mut send)?;
            } else {
                send(Change::Special { path })?;
            }
        }
        Ok(())
    }
}

/// No program can set the time of an inode's last change, and every write and rename does.
fn is_same(old: &Metadata, new: &Metadata) -> bool {
    let stamp = |it: &Metadata| (it.ino(), it.ctime(), it.ctime_nsec());
    old.mode() == new.mode() && (new.is_dir() || stamp(old) == stamp(new))
}

fn contents(
    file: &File,
    known: &HashMap<u128, u32>,
    send: &mut impl FnMut(Change) -> io::Result<()>,
) -> io::Result<()> {
    let mut chunk = Vec::with_capacity(CHUNK);
    while file.take(CHUNK as u64).read_to_end(&mut chunk)? > 0 {
        send(known.get(&digest(&chunk)).map_or(Change::Bytes(&chunk), |&it| Change::Chunk(it)))?;
        chunk.clear();
    }
    Ok(())
}
