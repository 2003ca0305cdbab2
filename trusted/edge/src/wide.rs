//! Strings of either width, and the searches of wide ones that must not measure them first.

use core::ffi::c_int;

use crate::memory::{Memory, UNBOUNDED, is_stored};
use crate::search;

/// What a string is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// `char`.
    Byte,
    /// `wchar_t`.
    Wide,
}

/// The size of a `wchar_t`.
pub const WIDE: usize = Unit::Wide.size();

impl Unit {
    /// In bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Wide => 4,
        }
    }

    /// The character at `index`.
    #[inline]
    pub fn at(self, memory: impl Memory, text: usize, index: usize) -> u32 {
        match self {
            Self::Byte => memory.load::<u8>(text + index).into(),
            Self::Wide => memory.load(text + index * WIDE),
        }
    }

    /// The characters before the terminator, or `limit`.
    #[inline]
    pub fn length(self, memory: impl Memory, text: usize, limit: usize) -> usize {
        match self {
            Self::Byte => search::length(memory, text, limit),
            Self::Wide => position(memory, text, limit, |character| character == 0),
        }
    }

    /// The bytes that a reader of at most `limit` characters may touch.
    #[inline]
    pub fn extent(self, memory: impl Memory, text: usize, limit: usize) -> usize {
        limit.min(self.length(memory, text, limit) + 1) * self.size()
    }
}

/// The index of the first wide character at which `stops` holds, or `limit`. It must not call the
/// runtime.
pub fn position(
    memory: impl Memory,
    text: usize,
    limit: usize,
    mut stops: impl FnMut(u32) -> bool,
) -> usize {
    let mut index = 0;
    while index < limit {
        let address = text + index * WIDE;
        let piece = if is_stored(address) { memory.piece(address, 0) } else { None };
        let (at, count) = match piece {
            Some(piece) if piece.length >= WIDE => (piece.at, piece.length / WIDE),
            _ => (address, 1),
        };
        let count = count.min(limit - index);
        if let Some(offset) = (0..count).find(|offset| stops(memory.load(at + offset * WIDE))) {
            return index + offset;
        }
        index += count;
    }
    limit
}

/// As `wcsspn` if `inside`, and otherwise as `wcscspn`. `set` is plain.
pub fn span(memory: impl Memory, text: usize, set: usize, inside: bool) -> usize {
    position(memory, text, UNBOUNDED, |character| {
        let members = (0..UNBOUNDED).map(|index| Unit::Wide.at(memory, set, index));
        character == 0
            || members.take_while(|&member| member != 0).any(|member| member == character) != inside
    })
}

/// As `wcsncmp`.
pub fn compare(memory: impl Memory, left: usize, right: usize, limit: usize) -> c_int {
    let at = |text, index| Unit::Wide.at(memory, text, index).cast_signed();
    (0..limit)
        .map(|index| (at(left, index), at(right, index)))
        .find(|&(left, right)| left != right || left == 0)
        .map_or(0, |(left, right)| left.cmp(&right) as c_int)
}

/// The index of the first `needle` in `haystack`, as `wcsstr` finds it.
pub fn substring(memory: impl Memory, haystack: usize, needle: usize) -> Option<usize> {
    let length = Unit::Wide.length(memory, needle, UNBOUNDED);
    let first = Unit::Wide.at(memory, needle, 0);
    let mut index = 0;
    loop {
        let rest = haystack + index * WIDE;
        index += position(memory, rest, UNBOUNDED, |c| c == first || c == 0 || length == 0);
        if compare(memory, haystack + index * WIDE, needle, length) == 0 {
            return Some(index);
        }
        if Unit::Wide.at(memory, haystack, index) == 0 {
            return None;
        }
        index += 1;
    }
}
