//! Reads and writes streams, and formats into memory.

use core::ffi::c_int;

use super::{Runtime, libc};
use crate::io::{self, Buffers, CHUNK, Direction};
use crate::memory::{Memory, Piece, UNBOUNDED, address_of};
use crate::va_list::variadic;
use crate::{print, search};

/// Keeps other threads from coming between the calls that `work` makes.
fn locked<T>(stream: usize, needed: bool, work: impl FnOnce() -> T) -> T {
    if !needed {
        return work();
    }
    // Cancellation and `longjmp` run the handler, as they do that of glibc's `printf`.
    let mut handler = libc::Cleanup::default();
    // SAFETY: the program gave it as a stream, and the handler is removed before its frame ends.
    unsafe {
        libc::flockfile(stream);
        libc::_pthread_cleanup_push(&raw mut handler, libc::funlockfile, stream);
    }
    let result = work();
    // SAFETY: it is the newest handler, and this thread has the lock that it releases.
    unsafe { libc::_pthread_cleanup_pop(&raw mut handler, 1) };
    result
}

/// As `fwrite` or `fread`.
pub fn items(
    memory: Runtime,
    direction: Direction,
    (at, size, count): (usize, usize, usize),
    stream: usize,
) -> usize {
    let total = size.saturating_mul(count);
    let call = if direction == Direction::Send { libc::fwrite } else { libc::fread };
    let done = locked(stream, total > CHUNK, || {
        io::transfer(memory, direction, Buffers::one(at, total), (CHUNK, false), |at, size, _| {
            // SAFETY: the buffer is plain, and has `size` bytes.
            unsafe { call(at, 1, size, stream) }.cast_signed()
        })
    });
    done.cast_unsigned().checked_div(size).unwrap_or(0)
}

/// Writes a string, and returns its length if all went well.
fn put(memory: Runtime, text: usize, stream: usize) -> Option<usize> {
    let length = search::length(memory, text, UNBOUNDED);
    (items(memory, Direction::Send, (text, 1, length), stream) == length).then_some(length)
}

/// As `fgets`. The cost is the line's, not the buffer's.
pub fn line(memory: Runtime, to: usize, capacity: c_int, stream: usize) -> usize {
    const STEP: u16 = 256;
    let mut left = capacity;
    let mut done = 0;
    locked(stream, capacity > STEP.into(), || {
        loop {
            // A line may hold zeros, so its end is the last zero in a buffer that had none.
            let mut buffer = [u8::MAX; STEP as usize];
            let (at, size) = (address_of(&mut buffer), left.min(STEP.into()));
            // SAFETY: the buffer has `size` bytes, and the program gave the stream.
            if unsafe { libc::fgets(at, size, stream) } == 0 {
                // SAFETY: the same stream.
                let ended = || unsafe { libc::feof(stream) } != 0 || libc::errno() == libc::EAGAIN;
                return if done > 0 && ended() { to } else { 0 };
            }
            let length = memory.last(Piece { at, length: STEP.into() }, 0).unwrap_or(0);
            memory.copy(to + done, at, length + 1);
            done += length;
            left -= size - 1;
            if left == 1 || length + 1 < STEP.into() || buffer[length - 1] == b'\n' {
                return to;
            }
        }
    })
}

/// As [`print::print`], with the checks that glibc makes if `flag` is positive.
pub fn format(
    memory: Runtime,
    capacity: usize,
    (flag, format, list): (c_int, usize, usize),
    place: impl FnOnce(usize) -> Option<usize>,
) -> c_int {
    // SAFETY: the buffer has `size` bytes, and the format and all that it names are plain.
    let libc = |to, size, format, list| unsafe {
        libc::__vsnprintf_chk(to, size, flag, size, format, list)
    };
    print::print(memory, capacity, format, list, libc, place)
}

export! {
    fn fread(memory, to: usize, size: usize, count: usize, stream: usize) -> usize {
        items(memory, Direction::Receive, (to, size, count), stream)
    }

    fn fwrite(memory, from: usize, size: usize, count: usize, stream: usize) -> usize {
        items(memory, Direction::Send, (from, size, count), stream)
    }

    fn fgets(memory, to: usize, capacity: c_int, stream: usize) -> usize {
        line(memory, to, capacity, stream)
    }

    fn fputs(memory, text: usize, stream: usize) -> c_int {
        put(memory, text, stream).map_or(libc::EOF, |_| 1)
    }

    fn puts(memory, text: usize) -> c_int {
        // SAFETY: libc sets it before any constructor runs.
        let stream = unsafe { libc::stdout };
        // SAFETY: it is a stream.
        let newline = |_: &usize| unsafe { libc::fputc(b'\n'.into(), stream) } != libc::EOF;
        locked(stream, true, || put(memory, text, stream).filter(newline))
            .map_or(libc::EOF, |length| (length + 1).try_into().unwrap_or(c_int::MAX))
    }

    fn vsprintf(memory, to: usize, text: usize, list: usize) -> c_int {
        format(memory, UNBOUNDED, (0, text, list), |_| Some(to))
    }

    fn vsnprintf(memory, to: usize, capacity: usize, text: usize, list: usize) -> c_int {
        format(memory, capacity, (0, text, list), |_| Some(to))
    }
}

variadic!(sprintf, 2, vsprintf);
variadic!(snprintf, 3, vsnprintf);
