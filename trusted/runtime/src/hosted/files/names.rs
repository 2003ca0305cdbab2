//! Which store a path belongs to.
//!
//! Only the text of the path counts. The host decides where symbolic links lead, and could
//! otherwise lead a file out of its store.

use core::ffi::{CStr, c_char, c_int};

use super::{Volume, is_inside, volumes};
use crate::hosted::file::Result;
use crate::hosted::path::Path;
use crate::memory::List;
use crate::start;

/// Each ends in a null.
pub struct Patterns(List<u8>);

impl Patterns {
    /// Each of these ends in a line break.
    pub fn new(lines: &[u8]) -> Self {
        let mut text = List::new();
        for &byte in lines {
            text.push(if byte == b'\n' { 0 } else { byte });
        }
        Self(text)
    }

    fn iter(&self) -> impl Iterator<Item = &CStr> {
        self.0.split_inclusive(|&byte| byte == 0).flat_map(CStr::from_bytes_with_nul)
    }
}

/// A pattern without a slash is for the last component, and any other for the whole path.
pub fn matches(pattern: &CStr, path: &Path) -> bool {
    let slash = path.bytes().iter().rposition(|&byte| byte == b'/').filter(|_| !has_slash(pattern));
    let part = &path.as_c_str()[slash.map_or(0, |slash| slash + 1)..];
    // SAFETY: both are C strings.
    unsafe { libc::fnmatch(pattern.as_ptr(), part.as_ptr(), 0) == 0 }
}

fn has_slash(pattern: &CStr) -> bool {
    pattern.to_bytes().contains(&b'/')
}

/// A path that belongs to a store.
pub struct Name<'a> {
    pub volume: &'static Volume,
    /// For patterns, keys and messages.
    pub absolute: Path,
    /// For the system.
    pub directory: c_int,
    pub given: &'a CStr,
}

/// `None` for a plain file.
///
/// # Safety
/// `path` is null or a C string.
pub unsafe fn claim<'a>(directory: c_int, path: *const c_char) -> Option<Result<Name<'a>>> {
    if path.is_null() {
        return None;
    }
    // A library's constructor may come before the program's, and a store may open a file itself.
    if !is_inside() {
        start::thread();
    }
    // SAFETY: the caller's promise.
    let given = Some(unsafe { CStr::from_ptr(path) }).filter(|given| !given.is_empty())?;
    let needs_directory = volumes().any(|volume| volume.patterns.iter().any(has_slash));
    let absolute = match Path::normal(directory, given.to_bytes()) {
        Ok(absolute) => absolute,
        Err(error) if needs_directory => return Some(Err(error)),
        Err(_) => Path::from_parts(&[given.to_bytes()]).ok()?,
    };
    Some(Ok(Name { volume: owner(&absolute)?, absolute, directory, given }))
}

pub fn owner(path: &Path) -> Option<&'static Volume> {
    volumes().find(|volume| volume.patterns.iter().any(|pattern| matches(pattern, path)))
}
