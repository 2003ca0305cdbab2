//! Tells bitcode from machine code among a link's inputs, by their first bytes.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::archive::{ArchiveFile, ArchiveMember};
use object::{ReadCache, ReadRef};

use super::line::Line;
use crate::compile::joined;

#[derive(Clone, Copy)]
pub enum Format {
    Bitcode,
    Elf,
}

impl Format {
    fn magic(self) -> &'static [u8; 4] {
        match self {
            Self::Bitcode => b"BC\xc0\xde",
            Self::Elf => b"\x7fELF",
        }
    }
}

/// Whether the link may read an object of this format. So it may if it names a file that cannot be
/// opened, since lld has the better message for that.
pub fn any(line: &Line, format: Format) -> bool {
    let archives = line.libraries.iter().filter_map(|name| archive(name, &line.folders));
    line.files.iter().cloned().chain(archives).any(|path| holds(&path, format).unwrap_or(true))
}

/// Whether the file is an object of this format, or an archive with one. `None` if it is unreadable.
pub fn holds(path: &Path, format: Format) -> Option<bool> {
    let file = &ReadCache::new(File::open(path).ok()?);
    let is_at = |offset| file.read_bytes_at(offset, 4).is_ok_and(|bytes| bytes == format.magic());
    let Ok(archive) = ArchiveFile::parse(file) else { return Some(is_at(0)) };
    let matches = |member: ArchiveMember| {
        if member.is_thin() {
            let object = path.with_file_name(OsStr::from_bytes(member.name()));
            object.is_file() && object != path && holds(&object, format) == Some(true)
        } else {
            is_at(member.file_range().0)
        }
    };
    Some(archive.members().flatten().any(matches))
}

/// The static library that `-l` may mean by `name`.
fn archive(name: &OsStr, folders: &[PathBuf]) -> Option<PathBuf> {
    let file = match name.as_bytes().strip_prefix(b":") {
        Some(exact) => OsStr::from_bytes(exact).to_owned(),
        None => [&joined("lib", name), OsStr::new(".a")].into_iter().collect(),
    };
    folders.iter().map(|folder| folder.join(&file)).find(|path| path.is_file())
}
