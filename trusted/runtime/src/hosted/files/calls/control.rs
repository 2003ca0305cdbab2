//! Closing, duplicating and locking descriptors.

use core::ffi::{c_int, c_uint, c_ulong};
use core::sync::atomic::Ordering::Relaxed;

use super::super::descriptors::{HIGHEST, Handle, is_private};
use super::super::shelf::Shelf;
use super::super::{is_inside, is_owner, volumes};
use super::{INVALID, done};
use crate::hosted::file::{Error, File, Result, retry};

interpose! {
    fn close(descriptor: c_int) -> c_int {
        if is_private(descriptor) {
            return Some(Err(Error(libc::EBADF)));
        }
        Handle::owned(descriptor).map(|_| done(close_ours(descriptor)))
    }
    fn close_range(first: c_uint, last: c_uint, flags: c_uint) -> c_int {
        let rest = (flags == 0).then(|| close_low(first, last))??;
        let close_rest = || retry(|| libc::syscall(libc::SYS_close_range, rest, last, 0));
        Some(if rest <= last { done(close_rest()) } else { Ok(0) })
    }
    fn closefrom(first: c_int) -> () {
        let rest = close_low(first.max(0).cast_unsigned(), c_uint::MAX)?;
        closefrom(rest.cast_signed());
        Some(Ok(()))
    }

    fn dup(old: c_int) -> c_int {
        Some(duplicate(Handle::owned(old)?, || libc::syscall(libc::SYS_dup, old)))
    }
    fn dup2(old: c_int, new: c_int) -> c_int {
        replace(old, new, 0)
    }
    fn dup3(old: c_int, new: c_int, flags: c_int) -> c_int {
        replace(old, new, flags)
    }

    fn fcntl(descriptor: c_int, command: c_int, argument: usize) -> c_int {
        control(Handle::owned(descriptor)?, command, argument)
    }
    // No other process has the file while this one may write it, so there is nobody to wait for.
    fn flock(descriptor: c_int, operation: c_int) -> c_int {
        Handle::of(descriptor).map(|_| Ok(0))
    }
    fn ioctl(descriptor: c_int, request: c_ulong, argument: usize) -> c_int {
        let handle = Handle::of(descriptor)?;
        match request {
            libc::FIOCLEX | libc::FIONCLEX => None,
            libc::FIONREAD => Some(unread(handle).map(|count| {
                *(argument as *mut c_int) = count;
                0
            })),
            _ => Some(Err(Error(libc::ENOTTY))),
        }
    }

    fn _exit(status: c_int) -> () {
        leave()
    }
    fn quick_exit(status: c_int) -> () {
        leave()
    }
    // The parent ends inside the library, at once. So its files go to the child.
    fn daemon(stays: c_int, keeps_streams: c_int) -> c_int {
        let next: unsafe extern "C" fn(c_int, c_int) -> c_int =
            core::mem::transmute(super::next(const { super::position("daemon") }));
        volumes().for_each(|volume| volume.with(Shelf::bequeath));
        let result = done(retry(|| next(stays, keeps_streams)));
        volumes().for_each(|volume| volume.with(|shelf| shelf.is_bequeathed = false));
        Some(result)
    }
}

/// Commits every file, and leaves the end of the process to the library.
fn leave() -> Option<Result<()>> {
    if is_owner() && !is_inside() {
        volumes().for_each(|volume| volume.with(Shelf::exit));
    }
    None
}

pub fn close_ours(descriptor: c_int) -> Result<()> {
    let left = Handle::of(descriptor).ok_or(Error(libc::EBADF))?.leave();
    if left != Err(Error(libc::EBADF)) {
        drop(File(descriptor));
    }
    left
}

/// If the table may have some of these descriptors, closes those one by one, and returns the first
/// of the rest.
fn close_low(first: c_uint, last: c_uint) -> Option<c_uint> {
    let low = first..=last.min(HIGHEST.load(Relaxed).try_into().ok()?);
    (!low.is_empty() && is_owner()).then(|| {
        // SAFETY: the program asked for them to be closed.
        low.clone().for_each(|descriptor| _ = unsafe { close(descriptor.cast_signed()) });
        low.end() + 1
    })
}

fn duplicate(old: Handle, call: impl FnMut() -> i64) -> Result<c_int> {
    old.with(|shelf, _| {
        let new = File::from(call)?;
        Handle { descriptor: new.0, ..old }.enter(shelf)?;
        Ok(new.into_raw())
    })
}

fn replace(old: c_int, new: c_int, flags: c_int) -> Option<Result<c_int>> {
    if is_private(new) {
        return Some(Err(Error(libc::EBUSY)));
    }
    // SAFETY: it touches no memory.
    let is_open =
        || retry(|| unsafe { libc::syscall(libc::SYS_fcntl, old, libc::F_GETFD) }).is_ok();
    if old == new || flags & !libc::O_CLOEXEC != 0 {
        return None;
    }
    if let Some(replaced) = Handle::owned(new).filter(|_| is_open()) {
        _ = replaced.leave();
    }
    // SAFETY: as above.
    Some(duplicate(Handle::owned(old)?, || unsafe {
        libc::syscall(libc::SYS_dup3, old, new, flags)
    }))
}

/// # Safety
/// As for `fcntl`.
unsafe fn control(handle: Handle, command: c_int, argument: usize) -> Option<Result<c_int>> {
    const CHANGING: c_int = libc::O_APPEND | libc::O_NONBLOCK;
    Some(match command {
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => {
            // SAFETY: it touches no memory.
            duplicate(handle, || unsafe {
                libc::syscall(libc::SYS_fcntl, handle.descriptor, command, argument)
            })
        }
        libc::F_GETFL => handle.with(|shelf, index| Ok(shelf.descriptions[index].flags)),
        libc::F_SETFL => handle.with(|shelf, index| {
            let wanted = c_int::try_from(argument & CHANGING as usize).map_err(|_| INVALID)?;
            shelf.descriptions[index].flags = shelf.descriptions[index].flags & !CHANGING | wanted;
            Ok(0)
        }),
        // As for `flock`. But the locks of one description would have to hold off another's.
        libc::F_SETLK | libc::F_SETLKW => Ok(0),
        libc::F_GETLK => {
            // SAFETY: the caller's promise.
            unsafe { (*(argument as *mut libc::flock)).l_type = libc::F_UNLCK.try_into().ok()? };
            Ok(0)
        }
        libc::F_OFD_GETLK | libc::F_OFD_SETLK | libc::F_OFD_SETLKW => Err(INVALID),
        _ => return None,
    })
}

fn unread(handle: Handle) -> Result<c_int> {
    handle.with(|shelf, index| {
        let description = &shelf.descriptions[index];
        let left = shelf.size(description.file)?.saturating_sub(description.offset);
        Ok(left.try_into().unwrap_or(c_int::MAX))
    })
}
