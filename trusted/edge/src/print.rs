//! Formats text whose length is not known beforehand, as `sprintf` and `asprintf` do.

use core::ffi::c_int;

use crate::call::format::Family;
use crate::call::{self, Call};
use crate::memory::Memory;
use crate::wide::Unit;
use crate::{search, va_list};

/// Longer text is formatted twice: once to measure it.
const FIRST_TRY: usize = 4096;

/// Formats at most `capacity` bytes, terminator included, and copies them to where `place` says,
/// given the length of the whole text. If that is `None`, the result is -1.
///
/// `vsnprintf` is libc's, and gets plain addresses.
pub fn print(
    memory: impl Memory,
    capacity: usize,
    format: usize,
    mut list: usize,
    vsnprintf: impl Fn(usize, usize, usize, usize) -> c_int,
    place: impl FnOnce(usize) -> Option<usize>,
) -> c_int {
    let mut call = Call::new(memory, c"vsnprintf".as_ptr().expose_provenance());
    let format = call.format_list(Family::Print, Unit::Byte, format, &mut list);
    let attempt = |size: usize| {
        let text = memory.scratch(size.max(1));
        (text, vsnprintf(text, size, format, va_list::copy(memory, list)))
    };
    let (mut text, mut result) = attempt(capacity.min(FIRST_TRY));
    // After a failure, the buffer still gets the start of the text and a terminator.
    let length = usize::try_from(result)
        .unwrap_or_else(|_| search::length(memory, text, capacity.clamp(1, FIRST_TRY) - 1));
    let size = capacity.min(length + 1);
    if size > FIRST_TRY {
        (text, result) = attempt(size);
    }
    match place(length) {
        Some(to) => memory.copy(to, text, size),
        None => result = -1,
    }
    call::end(memory, call.pending, 0);
    result
}
