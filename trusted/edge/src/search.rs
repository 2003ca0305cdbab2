//! Measures, searches and compares bytes where they lie.
//!
//! Nothing here touches a granule that libc's function would not, and the work is in proportion to
//! the distance to the answer, however far the string goes on.

use core::ffi::c_int;

use ringfort_abi::calls::Loan;

use crate::memory::{Memory, Piece, address_of, is_stored};
pub use crate::memory::{Order, UNBOUNDED};

/// How much is copied at a time from a direct store. Aligned, so it never leaves its page.
const BOUNCE: usize = 64;

/// No longer than the smallest page.
const SHORT: usize = 512;

/// A view of one piece after another.
struct Window {
    slot: usize,
    bounce: Option<[u8; BOUNCE]>,
}

impl Window {
    #[inline]
    const fn new(slot: usize) -> Self {
        Self { slot, bounce: None }
    }

    /// Between 1 and `limit` bytes from `address` on, valid until the runtime is next called.
    #[inline]
    fn view(&mut self, memory: impl Memory, address: usize, limit: usize) -> Piece {
        self.in_place(memory, address, limit)
            .unwrap_or_else(|| self.bounced(memory, address, limit))
    }

    #[inline]
    fn in_place(&self, memory: impl Memory, address: usize, limit: usize) -> Option<Piece> {
        if !is_stored(address) {
            return Some(Piece { at: address, length: limit.min(UNBOUNDED) });
        }
        let piece = memory.piece(address, self.slot)?;
        Some(Piece { length: piece.length.min(limit), ..piece })
    }

    #[cold]
    fn bounced(&mut self, memory: impl Memory, address: usize, limit: usize) -> Piece {
        let at = address_of(self.bounce.insert([0; BOUNCE]));
        let length = limit.min(BOUNCE - address % BOUNCE);
        memory.copy(at, address, length);
        Piece { at, length }
    }
}

/// The offset at which `find` first finds something, or `limit`. It must not call the runtime.
#[inline]
fn scan(
    memory: impl Memory,
    start: usize,
    limit: usize,
    mut find: impl FnMut(Piece) -> Option<usize>,
) -> usize {
    let mut window = Window::new(0);
    let mut done = 0;
    while done < limit {
        let piece = window.view(memory, start + done, limit - done);
        if let Some(offset) = find(piece) {
            return done + offset;
        }
        done += piece.length;
    }
    limit
}

/// The offset of the first `byte`, or `limit`.
#[inline]
pub fn offset_of(memory: impl Memory, start: usize, byte: u8, limit: usize) -> usize {
    scan(memory, start, limit, |piece| memory.first(piece, byte))
}

/// As `strnlen`.
#[inline]
pub fn length(memory: impl Memory, text: usize, limit: usize) -> usize {
    offset_of(memory, text, 0, limit)
}

/// The offset of the first `byte` or else of the terminator, and whether it is `byte`.
#[inline]
pub fn offset_or_end(memory: impl Memory, text: usize, byte: u8) -> (usize, bool) {
    let mut found = false;
    let offset = scan(memory, text, UNBOUNDED, |piece| {
        // Two searches share the work, so neither may run far ahead of the other's answer.
        let (mut done, mut step) = (0, 128);
        while done < piece.length {
            let block = Piece { at: piece.at + done, length: step.min(piece.length - done) };
            let end = memory.first(block, 0);
            let within = Piece { length: end.map_or(block.length, |end| end + 1), ..block };
            let hit = memory.first(within, byte);
            if let Some(offset) = hit.or(end) {
                found = hit.is_some();
                return Some(done + offset);
            }
            done += block.length;
            step = (step * 2).min(4096);
        }
        None
    });
    (offset, found)
}

/// The offset of the last `byte` among `size`.
pub fn last_offset_of(memory: impl Memory, start: usize, byte: u8, size: usize) -> Option<usize> {
    // Pieces only run forwards, so aligned blocks are taken from the back and read from the front.
    const BLOCK: usize = 512;
    let mut end = start + size;
    while end > start {
        let block = start.max((end - 1) / BLOCK * BLOCK);
        let (mut at, mut last) = (block, None);
        scan(memory, block, end - block, |piece| {
            last = memory.last(piece, byte).map(|offset| at + offset - start).or(last);
            at += piece.length;
            None
        });
        if last.is_some() {
            return last;
        }
        end = block;
    }
    None
}

/// As `memcmp`. Most calls are for a few bytes, which the TLB has in one piece.
#[inline]
pub fn compare_bytes(memory: impl Memory, left: usize, right: usize, size: usize) -> c_int {
    if size <= SHORT
        && let Some(left) = memory.extent(left, size)
        && let Some(right) = memory.extent(right, size)
    {
        return memory.compare(Order::Bytes, left, right, size);
    }
    compare(memory, Order::Bytes, left, right, size)
}

/// Compares up to `limit` bytes.
#[inline]
pub fn compare(
    memory: impl Memory,
    order: Order,
    left: usize,
    right: usize,
    limit: usize,
) -> c_int {
    let (mut first, mut second) = (Window::new(0), Window::new(1));
    let mut done = 0;
    while done < limit {
        let mut one = first.view(memory, left + done, limit - done);
        let other = second.in_place(memory, right + done, one.length).unwrap_or_else(|| {
            // A copy from a direct store may drop the first piece's translation.
            let other = second.bounced(memory, right + done, one.length);
            one = first.view(memory, left + done, other.length);
            other
        });
        one.length = one.length.min(other.length);
        let difference = memory.compare(order, one.at, other.at, one.length);
        if difference != 0 || order != Order::Bytes && memory.first(one, 0).is_some() {
            return difference;
        }
        done += one.length;
    }
    0
}

/// A set of bytes.
pub struct Set([bool; 256]);

impl Set {
    /// The bytes of a string, and its terminator.
    #[inline]
    pub fn of(memory: impl Memory, text: usize) -> Self {
        let mut set = Self([false; _]);
        until(memory, text, |byte| {
            set.0[usize::from(byte)] = true;
            byte == 0
        });
        set
    }

    const fn has(&self, byte: u8) -> bool {
        self.0[byte as usize]
    }

    /// As `strspn`.
    pub fn span(&self, memory: impl Memory, text: usize) -> usize {
        until(memory, text, |byte| byte == 0 || !self.has(byte)).0
    }

    /// As `strcspn`, with the byte that ends the span.
    pub fn gap(&self, memory: impl Memory, text: usize) -> (usize, u8) {
        until(memory, text, |byte| self.has(byte))
    }
}

/// The offset and value of the first byte at which `stops` holds. It must not call the runtime.
#[inline]
pub fn until(memory: impl Memory, start: usize, mut stops: impl FnMut(u8) -> bool) -> (usize, u8) {
    let mut byte = 0;
    let offset = scan(memory, start, UNBOUNDED, |piece| {
        let (offset, found) = memory.first_where(piece, &mut stops)?;
        byte = found;
        Some(offset)
    });
    (offset, byte)
}

/// Looks for a match of `needle` bytes in overlapping stretches of a haystack, which is `size` long
/// or else terminated. `find` gets each stretch's address and length.
pub fn in_stretches(
    memory: impl Memory,
    haystack: usize,
    size: Option<usize>,
    needle: usize,
    find: impl Fn(usize, usize) -> Option<usize>,
) -> Option<usize> {
    // A stretch is at least twice the needle, so no byte is seen more than twice.
    let (mut done, mut step) = (0, 128);
    loop {
        let wanted = step.max(2 * needle);
        let at = haystack + done;
        let got = size.map_or_else(|| length(memory, at, wanted), |size| wanted.min(size - done));
        if got < needle {
            return None;
        }
        if let Some(offset) = memory.settled(|| find(at, got)) {
            return Some(done + offset);
        }
        if got < wanted {
            return None;
        }
        done += got + 1 - needle.max(1);
        step = (step * 2).min(16 << 10);
    }
}

/// As `memmem`, or without a `size` as `strstr`.
pub fn substring(
    memory: impl Memory,
    haystack: usize,
    size: Option<usize>,
    needle: usize,
    length: usize,
) -> Option<usize> {
    let lend = |at, length| Piece { at: memory.lend(at, length, Loan::Read), length };
    memory.settled(|| {
        let needle = lend(needle, length);
        in_stretches(memory, haystack, size, length, |at, got| memory.find(lend(at, got), needle))
    })
}
