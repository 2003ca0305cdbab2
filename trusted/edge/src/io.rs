//! Input and output of any size through a bounded amount of trusted memory.
//!
//! Up to [`CHUNK`] bytes are always one call of libc. More are split, unless they are a message.
//! The first short count ends a transfer, and so does an error, which is reported only if nothing
//! has moved.

use ringfort_abi::calls::Loan;

use crate::call::vectors::{MOST_PARTS, PART};
use crate::memory::{Memory, is_stored};

/// The most bytes that one call moves for a stream.
pub const CHUNK: usize = 256 << 10;
/// The most bytes of a transfer that cannot be split. Linux carries no datagram as large.
pub const LARGEST_MESSAGE: usize = 8 << 20;

/// What `O_DIRECT` may ask of a buffer's address and size, at least and at most.
const SECTOR: usize = 512;
const BLOCK: usize = 4096;

/// The program's side of a transfer: one buffer or several, used from the front.
#[derive(Clone, Copy, Debug)]
pub struct Buffers {
    at: usize,
    left: usize,
    /// The `struct iovec` that follows.
    next: usize,
    total: usize,
}

impl Buffers {
    /// One buffer.
    pub const fn one(at: usize, size: usize) -> Self {
        Self { at, left: size, next: 0, total: size }
    }

    /// Those of a plain array of `struct iovec`. `None` if libc can have the array as it is: no
    /// buffer is in a store, or the kernel will refuse it.
    pub fn many(memory: impl Memory, vector: usize, count: usize) -> Option<Self> {
        if count > MOST_PARTS || vector == 0 {
            return None;
        }
        let (mut total, mut stored) = (0_isize, false);
        for index in 0..count {
            let [at, size] = memory.load::<[usize; 2]>(vector + index * PART);
            total = total.checked_add_unsigned(size)?;
            stored |= is_stored(at);
        }
        stored.then_some(Self { at: 0, left: 0, next: vector, total: total.cast_unsigned() })
    }

    /// Their size together.
    pub const fn total(&self) -> usize {
        self.total
    }

    /// Passes `size` bytes. `visit` gets each run's address, offset among those bytes, and size.
    fn advance(&mut self, memory: impl Memory, size: usize, visit: impl Fn(usize, usize, usize)) {
        let mut done = 0;
        while done < size {
            if self.left == 0 {
                [self.at, self.left] = memory.load::<[usize; 2]>(self.next);
                self.next += PART;
            }
            let run = self.left.min(size - done);
            visit(self.at, done, run);
            (self.at, self.left, done) = (self.at + run, self.left - run, done + run);
        }
    }
}

/// What a transfer does to the program's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Reads them.
    Send,
    /// Writes as many bytes as the count says.
    Receive,
    /// May count bytes that it does not write, as `MSG_TRUNC` does.
    Skim,
}

/// Moves the bytes, at most `chunk` at a time, or with `once` only the first so many.
///
/// `call` gets a plain address, a size and the count so far, and answers as `read` does. It may
/// end the transfer with 0.
#[inline]
pub fn transfer(
    memory: impl Memory,
    direction: Direction,
    mut buffers: Buffers,
    (chunk, once): (usize, bool),
    mut call: impl FnMut(usize, usize, usize) -> isize,
) -> isize {
    let (start, total) = (buffers.at, buffers.total);
    let sends = direction == Direction::Send;
    if buffers.next == 0 && !is_stored(start) {
        return call(start, total, 0);
    }
    memory.settled(|| {
        if buffers.next == 0 && (total == 0 || memory.is_contiguous(start, total, !sends)) {
            let loan = if sends { Loan::Read } else { Loan::Write };
            return call(memory.lend(start, total, loan), total, 0);
        }
        let room = total.min(chunk);
        let plain = if (start | room).is_multiple_of(SECTOR) {
            memory.scratch(room + BLOCK).next_multiple_of(BLOCK)
        } else {
            memory.scratch(room.max(1))
        };
        let mut done = 0;
        loop {
            let size = room.min(total - done);
            let mut after = buffers;
            if direction != Direction::Receive {
                after.advance(memory, size, |at, offset, run| memory.copy(plain + offset, at, run));
            }
            let result = call(plain, size, done);
            let Ok(count) = usize::try_from(result) else {
                return if done == 0 { result } else { done.cast_signed() };
            };
            if sends {
                buffers = after;
            } else {
                // The count is the host's word, and for a cut datagram it is more than `size`.
                let scatter = |at, offset, run| memory.copy(at, plain + offset, run);
                buffers.advance(memory, count.min(size), scatter);
            }
            done += count;
            if once || count != size || done == total {
                return done.cast_signed();
            }
        }
    })
}
