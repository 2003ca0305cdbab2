//! Calls that take a file's name, and do not open it.

use core::ffi::{c_char, c_int, c_uint};

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, S_IFREG};

use super::super::contents::Contents;
use super::super::descriptors::Handle;
use super::super::names::{Name, claim};
use super::super::shelf::Shelf;
use super::open::{PRIVATELY, kind, open_name};
use super::{control, done, io, signed};
use crate::hosted::cpu;
use crate::hosted::file::{Error, Result, complain, retry};

type Text = *const c_char;

interpose! {
    fn stat(path: Text, to: *mut libc::stat) -> c_int {
        status_at(AT_FDCWD, path, to, 0)
    }
    fn lstat(path: Text, to: *mut libc::stat) -> c_int {
        status_at(AT_FDCWD, path, to, AT_SYMLINK_NOFOLLOW)
    }
    fn fstatat(directory: c_int, path: Text, to: *mut libc::stat, flags: c_int) -> c_int {
        status_at(directory, path, to, flags)
    }
    fn fstat(descriptor: c_int, to: *mut libc::stat) -> c_int {
        status_at(descriptor, c"".as_ptr(), to, AT_EMPTY_PATH)
    }
    fn statx(directory: c_int, path: Text, flags: c_int, mask: c_uint, to: *mut libc::statx) -> c_int {
        let size = size_at(directory, path, flags)?;
        Some(size.and_then(|size| {
            retry(|| libc::syscall(libc::SYS_statx, directory, path, flags, mask, to))?;
            (*to).stx_size = size;
            Ok(0)
        }))
    }
    fn truncate(path: Text, size: i64) -> c_int {
        Some(claim(AT_FDCWD, path)?.and_then(|name| {
            let descriptor = open_name(&name, libc::O_WRONLY | libc::O_CLOEXEC, 0)?;
            let resized = Handle::of(descriptor).map_or(Ok(()), |it| io::resize(it, size));
            done(resized.and(control::close_ours(descriptor)))
        }))
    }
    fn rename(from: Text, to: Text) -> c_int {
        name_anew((AT_FDCWD, from), (AT_FDCWD, to), true)
    }
    fn renameat(from_in: c_int, from: Text, to_in: c_int, to: Text) -> c_int {
        name_anew((from_in, from), (to_in, to), true)
    }
    fn renameat2(from_in: c_int, from: Text, to_in: c_int, to: Text, flags: c_uint) -> c_int {
        name_anew((from_in, from), (to_in, to), flags == 0)
    }
    fn link(from: Text, to: Text) -> c_int {
        name_anew((AT_FDCWD, from), (AT_FDCWD, to), false)
    }
    fn linkat(from_in: c_int, from: Text, to_in: c_int, to: Text, flags: c_int) -> c_int {
        name_anew((from_in, from), (to_in, to), false)
    }
}

unsafe fn status_at(
    directory: c_int,
    path: Text,
    to: *mut libc::stat,
    flags: c_int,
) -> Option<Result<c_int>> {
    // SAFETY: the caller passes a C string, and room for a status.
    unsafe {
        Some(size_at(directory, path, flags)?.and_then(|size| {
            retry(|| libc::syscall(libc::SYS_newfstatat, directory, path, to, flags))?;
            (*to).st_size = signed(size)?;
            Ok(0)
        }))
    }
}

/// The size that the program sees, if it differs from that on disk.
unsafe fn size_at(directory: c_int, path: Text, flags: c_int) -> Option<Result<u64>> {
    // SAFETY: the caller passes null or a C string.
    if flags & AT_EMPTY_PATH != 0 && (path.is_null() || unsafe { *path } == 0) {
        return Some(Handle::of(directory)?.with_file(|shelf, file| shelf.size(file)));
    }
    // SAFETY: as above.
    match unsafe { claim(directory, path) }? {
        Ok(name) => size_of_name(&name, flags & AT_SYMLINK_NOFOLLOW).map(Ok),
        Err(error) => Some(Err(error)),
    }
}

/// A file that cannot be read shows its size on disk, and it is `open` that says what is wrong.
fn size_of_name(name: &Name<'_>, flags: c_int) -> Option<u64> {
    let status = name.status(flags).ok().filter(|status| kind(status) == S_IFREG)?;
    let if_open = |shelf: &mut Shelf| shelf.size(shelf.find(&status)?).ok();
    name.volume.with(if_open).or_else(|| {
        let key = name.key(true).ok()?;
        name.volume.with(|_| {
            let disk = name.open(libc::O_RDONLY | PRIVATELY, 0).ok()?;
            Some(Contents::open(&disk, &name.request(key.as_ref(), false)).ok()?.size())
        })
    })
}

/// A file cannot get a name of another store, or a plain one, as if each were a file system.
unsafe fn name_anew(
    from: (c_int, Text),
    to: (c_int, Text),
    is_move: bool,
) -> Option<Result<c_int>> {
    // SAFETY: the caller passes C strings.
    let names = unsafe { [claim(from.0, from.1).transpose(), claim(to.0, to.1).transpose()] };
    let [source, target] = match names {
        [Ok(source), Ok(target)] => [source, target],
        [Err(error), _] | [_, Err(error)] => return Some(Err(error)),
    };
    let number = |name: &Option<Name<'_>>| name.as_ref().map(|name| name.volume.number);
    if number(&source) == number(&target) || from.1.is_null() {
        return source.zip(target).filter(|_| is_move).map(|(from, to)| move_within(&from, &to));
    }
    let ours = source.or(target)?;
    // SAFETY: as above.
    let given = unsafe { core::ffi::CStr::from_ptr(from.1) };
    let moved = Name { directory: from.0, given, ..ours };
    moved.status(AT_EMPTY_PATH).ok().filter(|status| kind(status) == S_IFREG)?;
    complain(format_args!(
        "{}: a file cannot be renamed or linked into or out of its store",
        moved.absolute
    ));
    Some(Err(Error(libc::EXDEV)))
}

/// Gramine numbers a file by its path, so an open one must be followed to its new name.
fn move_within(from: &Name<'_>, to: &Name<'_>) -> Result<c_int> {
    from.volume.with(|shelf| {
        let open = shelf.find(&from.status(AT_SYMLINK_NOFOLLOW)?);
        let (old, new) = (from.given.as_ptr(), to.given.as_ptr());
        // SAFETY: both are C strings.
        retry(|| unsafe {
            libc::syscall(cpu::RENAME_AT, from.directory, old, to.directory, new, 0)
        })?;
        if let Ok(status) = to.status(AT_SYMLINK_NOFOLLOW) {
            shelf.renamed(open, &status, &to.absolute);
        }
        Ok(0)
    })
}
