//! Reading, writing, seeking and syncing through descriptors.

use core::ffi::{c_int, c_uint, c_void};
use core::slice;

use libc::iovec;

use super::super::descriptors::Handle;
use super::super::shelf::Shelf;
use super::{INVALID, done, signed, unsigned};
use crate::hosted::file::{Error, Result};

const WRONG_MODE: Error = Error(libc::EBADF);

interpose! {
    fn read(descriptor: c_int, to: *mut c_void, size: usize) -> isize {
        Some(gather(Handle::of(descriptor)?, &[one(to, size)], None))
    }
    fn __read_chk(descriptor: c_int, to: *mut c_void, size: usize, room: usize) -> isize {
        Some(gather(Handle::of(descriptor).filter(|_| size <= room)?, &[one(to, size)], None))
    }
    fn pread(descriptor: c_int, to: *mut c_void, size: usize, at: i64) -> isize {
        Some(gather(Handle::of(descriptor)?, &[one(to, size)], Some(at)))
    }
    fn __pread_chk(descriptor: c_int, to: *mut c_void, size: usize, at: i64, room: usize) -> isize {
        Some(gather(Handle::of(descriptor).filter(|_| size <= room)?, &[one(to, size)], Some(at)))
    }
    fn readv(descriptor: c_int, parts: *const iovec, count: c_int) -> isize {
        let handle = Handle::of(descriptor)?;
        Some(many(parts, count).and_then(|parts| gather(handle, parts, None)))
    }
    fn preadv(descriptor: c_int, parts: *const iovec, count: c_int, at: i64) -> isize {
        let handle = Handle::of(descriptor)?;
        Some(many(parts, count).and_then(|parts| gather(handle, parts, Some(at))))
    }
    fn preadv2(descriptor: c_int, parts: *const iovec, count: c_int, at: i64, flags: c_int) -> isize {
        let (handle, at) = (Handle::of(descriptor)?, Some(at).filter(|&at| at != -1));
        Some(without(flags).and(many(parts, count)).and_then(|parts| gather(handle, parts, at)))
    }

    fn write(descriptor: c_int, from: *const c_void, size: usize) -> isize {
        Some(scatter(Handle::of(descriptor)?, &[one(from, size)], None))
    }
    fn pwrite(descriptor: c_int, from: *const c_void, size: usize, at: i64) -> isize {
        Some(scatter(Handle::of(descriptor)?, &[one(from, size)], Some(at)))
    }
    fn writev(descriptor: c_int, parts: *const iovec, count: c_int) -> isize {
        let handle = Handle::of(descriptor)?;
        Some(many(parts, count).and_then(|parts| scatter(handle, parts, None)))
    }
    fn pwritev(descriptor: c_int, parts: *const iovec, count: c_int, at: i64) -> isize {
        let handle = Handle::of(descriptor)?;
        Some(many(parts, count).and_then(|parts| scatter(handle, parts, Some(at))))
    }
    fn pwritev2(descriptor: c_int, parts: *const iovec, count: c_int, at: i64, flags: c_int) -> isize {
        let (handle, at) = (Handle::of(descriptor)?, Some(at).filter(|&at| at != -1));
        Some(without(flags).and(many(parts, count)).and_then(|parts| scatter(handle, parts, at)))
    }

    fn lseek(descriptor: c_int, by: i64, whence: c_int) -> i64 {
        Some(Handle::of(descriptor)?.with(|shelf, index| seek(shelf, index, by, whence)))
    }
    fn ftruncate(descriptor: c_int, size: i64) -> c_int {
        Some(done(resize(Handle::of(descriptor)?, size)))
    }
    fn fallocate(descriptor: c_int, mode: c_int, at: i64, size: i64) -> c_int {
        let handle = Handle::of(descriptor)?;
        Some(done(without(mode).and_then(|()| extend(handle, at, size))))
    }
    fn posix_fallocate(descriptor: c_int, at: i64, size: i64) -> c_int {
        Some(Ok(extend(Handle::of(descriptor)?, at, size).map_or_else(|Error(code)| code, |()| 0)))
    }
    fn fsync(descriptor: c_int) -> c_int {
        Some(done(synced(Handle::of(descriptor)?, Shelf::sync)))
    }
    fn fdatasync(descriptor: c_int) -> c_int {
        Some(done(synced(Handle::of(descriptor)?, Shelf::sync)))
    }

    // The kernel would move the bytes as they are on disk. On these errors, programs copy by hand.
    fn sendfile(to: c_int, from: c_int, at: *mut i64, size: usize) -> isize {
        Handle::of(to).or(Handle::of(from)).map(|_| Err(INVALID))
    }
    fn splice(from: c_int, from_at: *mut i64, to: c_int, to_at: *mut i64, size: usize, flags: c_uint) -> isize {
        Handle::of(to).or(Handle::of(from)).map(|_| Err(INVALID))
    }
    fn copy_file_range(from: c_int, from_at: *mut i64, to: c_int, to_at: *mut i64, size: usize, flags: c_uint) -> isize {
        Handle::of(to).or(Handle::of(from)).map(|_| Err(Error(libc::EXDEV)))
    }
}

fn one(bytes: *const c_void, size: usize) -> iovec {
    iovec { iov_base: bytes.cast_mut(), iov_len: size }
}

unsafe fn many<'a>(parts: *const iovec, count: c_int) -> Result<&'a [iovec]> {
    match usize::try_from(count) {
        Ok(0) => Ok(&[]),
        Ok(length) if count <= libc::UIO_MAXIOV => {
            // SAFETY: the caller passes that many.
            Ok(unsafe { slice::from_raw_parts(parts, length) })
        }
        _ => Err(INVALID),
    }
}

fn without(flags: c_int) -> Result<()> {
    if flags == 0 { Ok(()) } else { Err(Error(libc::EOPNOTSUPP)) }
}

/// Moves each part in turn, until one is short. A failure after some progress is a short count.
fn each(
    parts: &[iovec],
    start: u64,
    mut step: impl FnMut(u64, *mut u8, usize) -> Result<usize>,
) -> Result<usize> {
    let total = parts.iter().try_fold(0_isize, |sum, part| sum.checked_add_unsigned(part.iov_len));
    let mut done = total.map(|_| 0).ok_or(INVALID)?;
    for part in parts.iter().filter(|part| part.iov_len > 0) {
        match step(start + done as u64, part.iov_base.cast(), part.iov_len) {
            Ok(count) if count == part.iov_len => done += count,
            Ok(count) => return Ok(done + count),
            Err(_) if done > 0 => break,
            Err(error) => return Err(error),
        }
    }
    Ok(done)
}

/// Reads at `at`, or else at the description's offset.
unsafe fn gather(handle: Handle, parts: &[iovec], at: Option<i64>) -> Result<isize> {
    handle.with(|shelf, index| {
        let description = &shelf.descriptions[index];
        let (file, start) = (description.file, at.map_or(Ok(description.offset), unsigned)?);
        description.reads().then_some(()).ok_or(WRONG_MODE)?;
        // SAFETY: the caller passes room for each part.
        let read =
            |at, to, size| shelf.read(file, at, unsafe { slice::from_raw_parts_mut(to, size) });
        let count = each(parts, start, read)?;
        if at.is_none() {
            shelf.descriptions[index].offset = start + count as u64;
        }
        Ok(count.cast_signed())
    })
}

/// Writes likewise. As on Linux, `O_APPEND` overrides `at`.
unsafe fn scatter(handle: Handle, parts: &[iovec], at: Option<i64>) -> Result<isize> {
    handle.with(|shelf, index| {
        let description = &shelf.descriptions[index];
        let (file, flags) = (description.file, description.flags);
        let given = at.map_or(Ok(description.offset), unsigned)?;
        description.writes().then_some(()).ok_or(WRONG_MODE)?;
        let start = if flags & libc::O_APPEND == 0 { given } else { shelf.size(file)? };
        let write = |at, from: *mut u8, size| {
            // SAFETY: the caller passes the bytes of each part.
            shelf.write(file, at, unsafe { slice::from_raw_parts(from, size) })
        };
        let count = each(parts, start, write)?;
        if at.is_none() && count > 0 {
            shelf.descriptions[index].offset = start + count as u64;
        }
        if flags & libc::O_DSYNC != 0 || shelf.is_exiting {
            shelf.sync(file)?;
        }
        Ok(count.cast_signed())
    })
}

fn seek(shelf: &mut Shelf, index: usize, by: i64, whence: c_int) -> Result<i64> {
    let size = signed(shelf.size(shelf.descriptions[index].file)?)?;
    let offset = &mut shelf.descriptions[index].offset;
    let target = match whence {
        libc::SEEK_CUR => signed(*offset)?.checked_add(by),
        libc::SEEK_END => size.checked_add(by),
        libc::SEEK_DATA | libc::SEEK_HOLE if !(0..size).contains(&by) => {
            return Err(Error(libc::ENXIO));
        }
        libc::SEEK_SET | libc::SEEK_DATA => Some(by),
        libc::SEEK_HOLE => Some(size),
        _ => None,
    };
    *offset = unsigned(target.ok_or(INVALID)?)?;
    signed(*offset)
}

pub fn resize(handle: Handle, size: i64) -> Result<()> {
    handle.with(|shelf, index| {
        let description = &shelf.descriptions[index];
        description.writes().then_some(()).ok_or(INVALID)?;
        shelf.resize(description.file, unsigned(size)?)
    })
}

/// It reserves no room: every write takes a new block.
fn extend(handle: Handle, at: i64, size: i64) -> Result<()> {
    let end = unsigned(at)? + Some(unsigned(size)?).filter(|&size| size > 0).ok_or(INVALID)?;
    handle.with(|shelf, index| {
        let description = &shelf.descriptions[index];
        description.writes().then_some(()).ok_or(WRONG_MODE)?;
        let file = description.file;
        shelf.resize(file, end.max(shelf.size(file)?))
    })
}

/// Calls `work`, which syncs the file, when the thread has no page of it open for writing. Such a
/// page would be saved again by every later sync.
pub fn synced<R>(handle: Handle, work: impl FnOnce(&mut Shelf, usize) -> Result<R>) -> Result<R> {
    if handle.with_file(|shelf, file| Ok(shelf.is_written_in_place(file)))? {
        handle.volume.forget_all();
    }
    handle.with_file(work)
}
