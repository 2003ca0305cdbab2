//! Opening files.

use core::ffi::{c_char, c_int};

use libc::{AT_FDCWD, O_ACCMODE, O_CLOEXEC, O_CREAT, O_EXCL, O_NOFOLLOW, O_RDONLY, O_RDWR, mode_t};
use ringfort_vault::Key;

use super::super::contents::{Keeping, Request};
use super::super::descriptors::{Description, Handle};
use super::super::names::{Name, claim, owner};
use super::super::shelf::Shelf;
use super::super::{is_owner, keys};
use crate::hosted::file::{Error, File, Result, complain, retry};
use crate::hosted::path::Path;

/// The flags that a description keeps.
const STATUS: c_int = O_ACCMODE | libc::O_APPEND | libc::O_SYNC | libc::O_NONBLOCK;

interpose! {
    fn open(path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
        open_at(AT_FDCWD, path, flags, mode)
    }
    fn openat(directory: c_int, path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
        open_at(directory, path, flags, mode)
    }
    fn __open_2(path: *const c_char, flags: c_int) -> c_int {
        open_at(AT_FDCWD, path, flags, 0)
    }
    fn __openat_2(directory: c_int, path: *const c_char, flags: c_int) -> c_int {
        open_at(directory, path, flags, 0)
    }
    fn creat(path: *const c_char, mode: mode_t) -> c_int {
        open_at(AT_FDCWD, path, libc::O_WRONLY | O_CREAT | libc::O_TRUNC, mode)
    }
    fn mkstemp(template: *mut c_char) -> c_int {
        Some(temporary(template, 0, 0))
    }
    fn mkostemp(template: *mut c_char, flags: c_int) -> c_int {
        Some(temporary(template, 0, flags))
    }
    fn mkstemps(template: *mut c_char, suffix: c_int) -> c_int {
        Some(temporary(template, suffix, 0))
    }
    fn mkostemps(template: *mut c_char, suffix: c_int, flags: c_int) -> c_int {
        Some(temporary(template, suffix, flags))
    }
}

/// Only the finished name says whose the file is.
unsafe fn temporary(template: *mut c_char, suffix: c_int, flags: c_int) -> Result<c_int> {
    type Make = unsafe extern "C" fn(*mut c_char, c_int, c_int) -> c_int;
    // SAFETY: that is the function's type, and the caller passes a template.
    unsafe {
        let make: Make = core::mem::transmute(super::next(const { super::position("mkostemps") }));
        let plain = File::from(|| make(template, suffix, flags).into())?;
        let Some(name) = claim(AT_FDCWD, template) else { return Ok(plain.into_raw()) };
        drop(plain);
        let opened = name.and_then(|name| open_name(&name, flags & !O_ACCMODE | O_RDWR, 0));
        opened.inspect_err(|_| _ = libc::unlink(template))
    }
}

/// # Safety
/// `path` is null or a C string.
pub unsafe fn open_at(
    directory: c_int,
    path: *const c_char,
    flags: c_int,
    mode: mode_t,
) -> Option<Result<c_int>> {
    // SAFETY: the caller's promise.
    let name = unsafe { claim(directory, path) };
    if flags & libc::O_TMPFILE == libc::O_TMPFILE && !path.is_null() {
        // A file without a name would be plain. Programs then fall back to `mkstemp`.
        // SAFETY: the caller's promise.
        let mut inside =
            Path::normal(directory, unsafe { core::ffi::CStr::from_ptr(path) }.to_bytes()).ok()?;
        inside.push(b"/#").ok()?;
        return owner(&inside).map(|_| Err(Error(libc::EOPNOTSUPP)));
    }
    let is_directory = |name: &Name<'_>| name.status(0).is_ok_and(|it| kind(&it) == libc::S_IFDIR);
    match name.filter(|_| flags & (libc::O_PATH | libc::O_DIRECTORY) == 0)? {
        // Opened as nothing else, in case the host has lied.
        Ok(name) if is_directory(&name) && flags & O_CREAT != 0 => Some(Err(Error(libc::EISDIR))),
        Ok(name) if is_directory(&name) => {
            Some(name.open(flags | libc::O_DIRECTORY, 0).map(File::into_raw))
        }
        name => Some(name.and_then(|name| open_name(&name, flags, mode))),
    }
}

pub fn kind(status: &libc::stat) -> mode_t {
    status.st_mode & libc::S_IFMT
}

pub fn open_name(name: &Name<'_>, flags: c_int, mode: mode_t) -> Result<c_int> {
    if !is_owner() {
        return Err(Error(libc::EBUSY));
    }
    if flags & O_CREAT == 0 {
        // A missing file is not worth a key, or a message that there is none.
        name.status(0)?;
    }
    let key = name.key(false)?;
    let writable = flags & O_ACCMODE != O_RDONLY;
    name.volume.with(|shelf| {
        let access = if writable { O_RDWR } else { O_RDONLY };
        let disk = name.open(access | PRIVATELY | flags & (O_CREAT | O_EXCL | O_NOFOLLOW), mode)?;
        let status = disk.status()?;
        if kind(&status) != libc::S_IFREG {
            complain(format_args!("{}: it is not a regular file", name.absolute));
            return Err(Error(libc::EMEDIUMTYPE));
        }
        let file = shelf.open(disk, &status, &name.request(key.as_ref(), writable))?;
        describe(shelf, name, file, flags).inspect_err(|_| _ = shelf.release(file))
    })
}

/// For a descriptor of our own.
pub const PRIVATELY: c_int = O_CLOEXEC | libc::O_NOCTTY | libc::O_NONBLOCK;

fn describe(shelf: &mut Shelf, name: &Name<'_>, file: usize, flags: c_int) -> Result<c_int> {
    let shown = name.open(O_RDONLY | PRIVATELY & !O_CLOEXEC | flags & O_CLOEXEC, 0)?;
    let description = Description { file, offset: 0, flags: flags & STATUS, descriptors: 0 };
    if flags & libc::O_TRUNC != 0 && description.writes() {
        shelf.resize(file, 0)?;
    }
    let description = shelf.descriptions.add(description);
    let handle = Handle { volume: name.volume, descriptor: shown.0, description };
    handle.enter(shelf).inspect_err(|_| _ = shelf.descriptions.remove(description))?;
    Ok(shown.into_raw())
}

impl Name<'_> {
    pub fn open(&self, flags: c_int, mode: mode_t) -> Result<File> {
        let (directory, path) = (self.directory, self.given.as_ptr());
        // SAFETY: the path is a C string.
        File::from(|| unsafe { libc::syscall(libc::SYS_openat, directory, path, flags, mode) })
    }

    /// That of the file as it is on disk.
    pub fn status(&self, flags: c_int) -> Result<libc::stat> {
        let (directory, path) = (self.directory, self.given.as_ptr());
        // SAFETY: the path is a C string, and `stat` is made of integers.
        unsafe {
            let mut status = core::mem::zeroed();
            retry(|| libc::syscall(libc::SYS_newfstatat, directory, path, &raw mut status, flags))?;
            Ok(status)
        }
    }

    pub fn key(&self, is_quiet: bool) -> Result<Option<Key>> {
        let is_needed = matches!(self.volume.keeping, Keeping::Encrypted(_));
        is_needed.then(|| keys::key(&self.absolute, is_quiet)).transpose()
    }

    pub fn request<'a>(&'a self, key: Option<&'a Key>, writable: bool) -> Request<'a> {
        Request { keeping: self.volume.keeping, path: &self.absolute, key, root: None, writable }
    }
}
