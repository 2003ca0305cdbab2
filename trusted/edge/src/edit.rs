//! Copies strings, and cuts them into tokens.

use crate::memory::{Memory, UNBOUNDED};
use crate::search::{self, Set};
use crate::wide::Unit;

/// Copies at most `limit` characters and adds a terminator. Returns the terminator's address.
#[inline]
pub fn copy(memory: impl Memory, unit: Unit, to: usize, from: usize, limit: usize) -> usize {
    let length = unit.length(memory, from, limit);
    let size = length * unit.size();
    if length < limit {
        memory.copy(to, from, size + unit.size());
    } else {
        memory.copy(to, from, size);
        memory.fill(to + size, 0, unit.size());
    }
    to + size
}

/// As `stpncpy`: exactly `count` characters are written.
pub fn copy_padded(memory: impl Memory, unit: Unit, to: usize, from: usize, count: usize) -> usize {
    let length = unit.length(memory, from, count);
    let end = to + length * unit.size();
    memory.copy(to, from, end - to);
    if length < count {
        memory.fill(end, 0, (count - length) * unit.size());
    }
    end
}

/// As `strlcpy`.
pub fn copy_within(memory: impl Memory, to: usize, from: usize, capacity: usize) -> usize {
    if let Some(limit) = capacity.checked_sub(1) {
        copy(memory, Unit::Byte, to, from, limit);
    }
    search::length(memory, from, UNBOUNDED)
}

/// As `strncat`, but returns the terminator's address.
pub fn append(memory: impl Memory, unit: Unit, to: usize, from: usize, limit: usize) -> usize {
    copy(memory, unit, to + unit.length(memory, to, UNBOUNDED) * unit.size(), from, limit)
}

/// As `strtok_r` on `text`. Returns the token or null, and where the next search starts.
pub fn token(memory: impl Memory, text: usize, delimiters: usize) -> (usize, usize) {
    let delimiters = Set::of(memory, delimiters);
    let start = text + delimiters.span(memory, text);
    match cut(memory, start, &delimiters) {
        (0, _) => (0, start),
        (length, more) => (start, start + length + usize::from(more)),
    }
}

/// As `strsep` on `text`. Returns where the next field starts, or null.
pub fn field(memory: impl Memory, text: usize, delimiters: usize) -> usize {
    let (length, more) = cut(memory, text, &Set::of(memory, delimiters));
    if more { text + length + 1 } else { 0 }
}

/// Ends the string at its first delimiter. Returns the new length, and whether there was one.
fn cut(memory: impl Memory, text: usize, delimiters: &Set) -> (usize, bool) {
    let (length, byte) = delimiters.gap(memory, text);
    if byte != 0 {
        memory.store(text + length, 0_u8);
    }
    (length, byte != 0)
}
