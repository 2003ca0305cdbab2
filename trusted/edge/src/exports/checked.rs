//! What `_FORTIFY_SOURCE` calls in place of functions that are replaced. Each has an argument more:
//! the `room` that the compiler knows the destination to have.

use core::ffi::c_int;

use super::{descriptors, heap, libc, stdio};
use crate::edit;
use crate::io::{Buffers, Direction};
use crate::memory::{Memory, UNBOUNDED};
use crate::va_list::variadic;
use crate::wide::Unit::{self, Byte, Wide};

/// Linux's `PATH_MAX`.
const LONGEST_PATH: usize = 4096;

/// Returns `size`, or ends the program as glibc does.
fn fits(size: usize, room: usize) -> usize {
    if size > room { libc::__chk_fail() } else { size }
}

fn copy(memory: impl Memory, unit: Unit, to: usize, from: usize, room: usize) -> usize {
    fits(unit.length(memory, from, room) + 1, room);
    edit::copy(memory, unit, to, from, UNBOUNDED)
}

fn append(memory: impl Memory, unit: Unit, to: usize, from: usize, limit: usize, room: usize) {
    fits(unit.length(memory, to, room) + unit.length(memory, from, limit) + 1, room);
    edit::append(memory, unit, to, from, limit);
}

export! {
    fn memmove_chk(memory, to: usize, from: usize, size: usize, room: usize) -> usize {
        memory.copy(to, from, fits(size, room));
        to
    }

    fn mempcpy_chk(memory, to: usize, from: usize, size: usize, room: usize) -> usize {
        memory.copy(to, from, fits(size, room));
        to + size
    }

    fn memset_chk(memory, to: usize, value: c_int, size: usize, room: usize) -> usize {
        memory.fill(to, value.to_le_bytes()[0], fits(size, room));
        to
    }

    fn explicit_bzero_chk(memory, to: usize, size: usize, room: usize) {
        memory.fill(to, 0, fits(size, room));
    }

    fn strcpy_chk(memory, to: usize, from: usize, room: usize) -> usize {
        copy(memory, Byte, to, from, room);
        to
    }

    fn stpcpy_chk(memory, to: usize, from: usize, room: usize) -> usize {
        copy(memory, Byte, to, from, room)
    }

    fn strncpy_chk(memory, to: usize, from: usize, count: usize, room: usize) -> usize {
        edit::copy_padded(memory, Byte, to, from, fits(count, room));
        to
    }

    fn stpncpy_chk(memory, to: usize, from: usize, count: usize, room: usize) -> usize {
        edit::copy_padded(memory, Byte, to, from, fits(count, room))
    }

    fn strcat_chk(memory, to: usize, from: usize, room: usize) -> usize {
        append(memory, Byte, to, from, UNBOUNDED, room);
        to
    }

    fn strncat_chk(memory, to: usize, from: usize, limit: usize, room: usize) -> usize {
        append(memory, Byte, to, from, limit, room);
        to
    }

    fn wcscpy_chk(memory, to: usize, from: usize, room: usize) -> usize {
        copy(memory, Wide, to, from, room);
        to
    }

    fn wcscat_chk(memory, to: usize, from: usize, room: usize) -> usize {
        append(memory, Wide, to, from, UNBOUNDED, room);
        to
    }

    fn wcsncat_chk(memory, to: usize, from: usize, limit: usize, room: usize) -> usize {
        append(memory, Wide, to, from, limit, room);
        to
    }

    fn read_chk(memory, fd: c_int, to: usize, size: usize, room: usize) -> isize {
        descriptors::read_into(memory, fd, to, fits(size, room), None)
    }

    fn pread_chk(memory, fd: c_int, to: usize, size: usize, offset: i64, room: usize) -> isize {
        descriptors::read_into(memory, fd, to, fits(size, room), Some(offset))
    }

    fn recv_chk(memory, fd: c_int, to: usize, size: usize, room: usize, flags: c_int) -> isize {
        descriptors::receive_from(memory, (fd, flags), Buffers::one(to, fits(size, room)), 0, 0)
    }

    fn recvfrom_chk(
        memory, fd: c_int, to: usize, size: usize, room: usize, flags: c_int, name: usize, n: usize,
    ) -> isize {
        descriptors::receive_from(memory, (fd, flags), Buffers::one(to, fits(size, room)), name, n)
    }

    fn fread_chk(memory, to: usize, room: usize, size: usize, count: usize, file: usize) -> usize {
        fits(size.saturating_mul(count), room);
        stdio::items(memory, Direction::Receive, (to, size, count), file)
    }

    fn fgets_chk(memory, to: usize, room: usize, capacity: c_int, stream: usize) -> usize {
        // As in glibc, only a line that really is too long is an error.
        let most = c_int::try_from(room).unwrap_or(c_int::MAX);
        let result = stdio::line(memory, to, capacity.min(most), stream);
        let is_full = || Byte.length(memory, to, room) + 1 == room;
        // SAFETY: the program gave the stream.
        let has_more = || unsafe { libc::fgetc(stream) } != libc::EOF;
        if result != 0 && capacity > most && is_full() && !ends_line(memory, to, room) && has_more() {
            libc::__chk_fail();
        }
        result
    }

    fn realpath_chk(memory, path: usize, to: usize, room: usize) -> usize {
        fits(LONGEST_PATH, room);
        heap::resolve(memory, path, to)
    }

    fn getcwd_chk(memory, to: usize, size: usize, room: usize) -> usize {
        heap::directory(memory, to, fits(size, room))
    }

    fn vsprintf_chk(memory, to: usize, flag: c_int, room: usize, text: usize, list: usize) -> c_int {
        stdio::format(memory, room, (flag, text, list), |length| {
            fits(length + 1, room);
            Some(to)
        })
    }

    fn vsnprintf_chk(
        memory, to: usize, size: usize, flag: c_int, room: usize, text: usize, list: usize,
    ) -> c_int {
        stdio::format(memory, fits(size, room), (flag, text, list), |_| Some(to))
    }
}

/// Whether the string that fills `room` bytes ends with a newline.
fn ends_line(memory: impl Memory, text: usize, room: usize) -> bool {
    room > 1 && memory.load::<u8>(text + room - 2) == b'\n'
}

variadic!(sprintf_chk, 4, vsprintf_chk);
variadic!(snprintf_chk, 5, vsnprintf_chk);
