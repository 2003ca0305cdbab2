//! Reads and writes files and sockets.

use core::ffi::c_int;

use ringfort_abi::calls::Loan;

use super::{Runtime, libc};
use crate::call::vectors::{
    self, CONTROL, CONTROL_LENGTH, Header, LONGEST_NAME, PART, PARTS, VECTOR,
};
use crate::io::{self, Buffers, CHUNK, Direction, LARGEST_MESSAGE};
use crate::memory::{Memory, address_of, is_stored};

/// Whether a transfer would mean something else in several calls.
fn is_message(fd: c_int, flags: c_int) -> bool {
    let (mut kind, mut size) = (0, 4);
    // SAFETY: the option is an `int`.
    let ask =
        || unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_TYPE, &mut kind, &mut size) };
    flags & (libc::MSG_OOB | libc::MSG_PEEK | libc::MSG_ERRQUEUE) != 0
        || libc::quietly(ask) == 0 && kind != libc::SOCK_STREAM
}

/// Whether a read would return at once, as it always does from a file.
fn is_ready(fd: c_int) -> bool {
    let mut poll = libc::Poll { descriptor: fd, wanted: libc::POLLIN, ready: 0 };
    // SAFETY: there is one record.
    libc::quietly(|| unsafe { libc::poll(&mut poll, 1, 0) }) == 1 && poll.ready & libc::POLLIN != 0
}

/// An error after some progress is not reported, so it must not show in `errno` either.
#[inline]
fn later(done: usize, call: impl FnOnce() -> isize) -> isize {
    if done == 0 { call() } else { libc::quietly(call) }
}

#[inline]
fn send_all(
    memory: Runtime,
    (fd, flags): (c_int, c_int),
    buffers: Buffers,
    mut call: impl FnMut(usize, usize, usize) -> isize,
) -> isize {
    let whole = buffers.total() > CHUNK && is_message(fd, flags);
    if whole && buffers.total() > LARGEST_MESSAGE {
        return libc::fail(libc::EMSGSIZE);
    }
    let pace = (if whole { LARGEST_MESSAGE } else { CHUNK }, whole);
    io::transfer(memory, Direction::Send, buffers, pace, |at, size, done| {
        later(done, || call(at, size, done))
    })
}

#[inline]
fn receive_all(
    memory: Runtime,
    (fd, flags): (c_int, c_int),
    buffers: Buffers,
    mut call: impl FnMut(usize, usize, usize) -> isize,
) -> isize {
    let whole = buffers.total() > CHUNK && is_message(fd, flags);
    let pace = (if whole { LARGEST_MESSAGE } else { CHUNK }, whole);
    let direction = if flags & libc::MSG_TRUNC == 0 { Direction::Receive } else { Direction::Skim };
    io::transfer(memory, direction, buffers, pace, |at, size, done| {
        let goes_on = done == 0 || flags & libc::MSG_WAITALL != 0 || is_ready(fd);
        if goes_on { later(done, || call(at, size, done)) } else { 0 }
    })
}

/// A negative offset is an error or means the file's own, so it stays as it is.
fn further(offset: i64, done: usize) -> i64 {
    if offset < 0 { offset } else { offset.saturating_add_unsigned(done as u64) }
}

/// The kernel would read a loan after it has ended, and only a first call may connect.
const fn send_flags(flags: c_int, done: usize) -> c_int {
    flags & !libc::MSG_ZEROCOPY & !(if done == 0 { 0 } else { libc::MSG_FASTOPEN })
}

/// Transfers the buffers of a vector. `call` gets a plain vector, its count and the count so far.
#[inline]
fn vectored(
    memory: Runtime,
    direction: Direction,
    socket: (c_int, c_int),
    (vector, count): (usize, usize),
    mut call: impl FnMut(usize, usize, usize) -> isize,
) -> isize {
    memory.settled(|| {
        let listed = if count <= vectors::MOST_PARTS { count } else { 0 };
        let vector = memory.lend(vector, listed * PART, Loan::Read);
        let Some(buffers) = Buffers::many(memory, vector, count) else {
            return call(vector, count, 0);
        };
        let gathered = |at, size, done| call(address_of(&mut [at, size]), 1, done);
        match direction {
            Direction::Send => send_all(memory, socket, buffers, gathered),
            _ => receive_all(memory, socket, buffers, gathered),
        }
    })
}

/// [`vectored`], for the functions that count in an `int`.
#[inline]
fn listed(
    memory: Runtime,
    direction: Direction,
    (fd, vector, count): (c_int, usize, c_int),
    call: impl Fn(usize, c_int, usize) -> isize,
) -> isize {
    let parts = usize::try_from(count).unwrap_or(usize::MAX);
    vectored(memory, direction, (fd, 0), (vector, parts), |vector, parts, done| {
        call(vector, parts.try_into().unwrap_or(count), done)
    })
}

pub fn read_into(memory: Runtime, fd: c_int, to: usize, size: usize, from: Option<i64>) -> isize {
    // SAFETY: the buffer is plain, and has `size` bytes.
    receive_all(memory, (fd, 0), Buffers::one(to, size), |at, size, done| unsafe {
        match from {
            Some(offset) => libc::pread(fd, at, size, further(offset, done)),
            None => libc::read(fd, at, size),
        }
    })
}

pub fn receive_from(
    memory: Runtime,
    (fd, flags): (c_int, c_int),
    buffers: Buffers,
    name: usize,
    length: usize,
) -> isize {
    memory.settled(|| {
        let length = memory.lend(length, size_of::<u32>(), Loan::Write);
        let room = if is_stored(name) && length != 0 { memory.load::<u32>(length) } else { 0 };
        let name = memory.lend(name, LONGEST_NAME.min(room as usize), Loan::Write);
        receive_all(memory, (fd, flags), buffers, |at, size, done| {
            let (name, length) = if done == 0 { (name, length) } else { (0, 0) };
            // SAFETY: each buffer is null, or plain and as large as its length says.
            unsafe { libc::recvfrom(fd, at, size, flags, name, length) }
        })
    })
}

fn send_to(memory: Runtime, fd: c_int, buffers: Buffers, flags: c_int, to: (usize, u32)) -> isize {
    memory.settled(|| {
        let name = memory.lend(to.0, LONGEST_NAME.min(to.1 as usize), Loan::Read);
        // SAFETY: each buffer is null or plain, and the kernel refuses a longer name.
        send_all(memory, (fd, flags), buffers, |at, size, done| unsafe {
            libc::sendto(fd, at, size, send_flags(flags, done), name, to.1)
        })
    })
}

export! {
    fn read(memory, fd: c_int, to: usize, size: usize) -> isize {
        read_into(memory, fd, to, size, None)
    }

    fn pread(memory, fd: c_int, to: usize, size: usize, offset: i64) -> isize {
        read_into(memory, fd, to, size, Some(offset))
    }

    fn write(memory, fd: c_int, from: usize, size: usize) -> isize {
        // SAFETY: the buffer is plain, and has `size` bytes.
        send_all(memory, (fd, 0), Buffers::one(from, size), |at, size, _| unsafe {
            libc::write(fd, at, size)
        })
    }

    fn pwrite(memory, fd: c_int, from: usize, size: usize, offset: i64) -> isize {
        // SAFETY: the buffer is plain, and has `size` bytes.
        send_all(memory, (fd, 0), Buffers::one(from, size), |at, size, done| unsafe {
            libc::pwrite(fd, at, size, further(offset, done))
        })
    }

    fn readv(memory, fd: c_int, vector: usize, count: c_int) -> isize {
        // SAFETY: the vector and its buffers are plain.
        listed(memory, Direction::Receive, (fd, vector, count), |vector, count, _| unsafe {
            libc::readv(fd, vector, count)
        })
    }

    fn writev(memory, fd: c_int, vector: usize, count: c_int) -> isize {
        // SAFETY: the vector and its buffers are plain.
        listed(memory, Direction::Send, (fd, vector, count), |vector, count, _| unsafe {
            libc::writev(fd, vector, count)
        })
    }

    fn preadv(memory, fd: c_int, vector: usize, count: c_int, offset: i64) -> isize {
        // SAFETY: the vector and its buffers are plain.
        listed(memory, Direction::Receive, (fd, vector, count), |vector, count, done| unsafe {
            libc::preadv(fd, vector, count, further(offset, done))
        })
    }

    fn pwritev(memory, fd: c_int, vector: usize, count: c_int, offset: i64) -> isize {
        // SAFETY: the vector and its buffers are plain.
        listed(memory, Direction::Send, (fd, vector, count), |vector, count, done| unsafe {
            libc::pwritev(fd, vector, count, further(offset, done))
        })
    }

    fn preadv2(memory, fd: c_int, vector: usize, count: c_int, offset: i64, flags: c_int) -> isize {
        // SAFETY: the vector and its buffers are plain.
        listed(memory, Direction::Receive, (fd, vector, count), |vector, count, done| unsafe {
            libc::preadv2(fd, vector, count, further(offset, done), flags)
        })
    }

    fn pwritev2(memory, fd: c_int, vector: usize, count: c_int, offset: i64, flags: c_int) -> isize {
        // SAFETY: the vector and its buffers are plain.
        listed(memory, Direction::Send, (fd, vector, count), |vector, count, done| unsafe {
            libc::pwritev2(fd, vector, count, further(offset, done), flags)
        })
    }

    fn recv(memory, fd: c_int, to: usize, size: usize, flags: c_int) -> isize {
        receive_from(memory, (fd, flags), Buffers::one(to, size), 0, 0)
    }

    fn recvfrom(memory, fd: c_int, to: usize, size: usize, flags: c_int, name: usize, n: usize)
        -> isize
    {
        receive_from(memory, (fd, flags), Buffers::one(to, size), name, n)
    }

    fn send(memory, fd: c_int, from: usize, size: usize, flags: c_int) -> isize {
        send_to(memory, fd, Buffers::one(from, size), flags, (0, 0))
    }

    fn sendto(memory, fd: c_int, from: usize, size: usize, flags: c_int, name: usize, n: u32)
        -> isize
    {
        send_to(memory, fd, Buffers::one(from, size), flags, (name, n))
    }

    fn sendmsg(memory, fd: c_int, message: usize, flags: c_int) -> isize {
        let mut header: Header = memory.load(message);
        let parts = (header[VECTOR], header[PARTS]);
        memory.settled(|| {
            vectors::lend_envelope(memory, &mut header, Loan::Read);
            vectored(memory, Direction::Send, (fd, flags), parts, |vector, count, done| {
                (header[VECTOR], header[PARTS]) = (vector, count);
                if done > 0 {
                    (header[CONTROL], header[CONTROL_LENGTH]) = (0, 0);
                }
                let flags = if vector == parts.0 { flags } else { send_flags(flags, done) };
                // SAFETY: the header and all that it points to are plain.
                unsafe { libc::sendmsg(fd, address_of(&mut header), flags) }
            })
        })
    }

    fn recvmsg(memory, fd: c_int, message: usize, flags: c_int) -> isize {
        let mut blank: Header = memory.load(message);
        let parts = (blank[VECTOR], blank[PARTS]);
        let mut has_control = false;
        memory.settled(|| {
            vectors::lend_envelope(memory, &mut blank, Loan::Write);
            vectored(memory, Direction::Receive, (fd, flags), parts, |vector, count, _| {
                // More control data would overwrite what has come.
                if has_control {
                    return 0;
                }
                let mut header = blank;
                (header[VECTOR], header[PARTS]) = (vector, count);
                // SAFETY: the header and all that it points to are plain.
                let result = unsafe { libc::recvmsg(fd, address_of(&mut header), flags) };
                if result >= 0 {
                    vectors::report(memory, message, address_of(&mut header), None, true);
                    has_control = header[CONTROL_LENGTH] != 0;
                }
                result
            })
        })
    }
}
