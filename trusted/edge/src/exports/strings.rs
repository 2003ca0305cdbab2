//! The functions of `<string.h>` that need no C library.

use core::ffi::c_int;
use core::sync::atomic::{AtomicUsize, Ordering};

use super::Runtime;
use crate::edit;
use crate::memory::{Memory, Order, UNBOUNDED};
use crate::search::{self, Set};
use crate::wide::Unit::Byte;

/// Where `strtok` goes on. It serves every call, since one with null cannot say whose it is.
static NEXT_TOKEN: AtomicUsize = AtomicUsize::new(0);

/// C's conversion to `unsigned char`.
const fn byte(value: c_int) -> u8 {
    value.to_le_bytes()[0]
}

pub fn pointer_to(start: usize, offset: Option<usize>) -> usize {
    offset.map_or(0, |offset| start + offset)
}

fn next_token(memory: Runtime, text: usize, delimiters: usize, saved: usize) -> (usize, usize) {
    match if text == 0 { saved } else { text } {
        0 => (0, 0),
        text => edit::token(memory, text, delimiters),
    }
}

export! {
    fn memcmp(memory, left: usize, right: usize, size: usize) -> c_int {
        search::compare_bytes(memory, left, right, size)
    }

    fn memchr(memory, start: usize, value: c_int, size: usize) -> usize {
        let offset = search::offset_of(memory, start, byte(value), size);
        pointer_to(start, (offset < size).then_some(offset))
    }

    fn rawmemchr(memory, start: usize, value: c_int) -> usize {
        start + search::offset_of(memory, start, byte(value), UNBOUNDED)
    }

    fn memrchr(memory, start: usize, value: c_int, size: usize) -> usize {
        pointer_to(start, search::last_offset_of(memory, start, byte(value), size))
    }

    fn memmem(memory, haystack: usize, size: usize, needle: usize, length: usize) -> usize {
        pointer_to(haystack, search::substring(memory, haystack, Some(size), needle, length))
    }

    fn mempcpy(memory, to: usize, from: usize, size: usize) -> usize {
        memory.copy(to, from, size);
        to + size
    }

    fn memccpy(memory, to: usize, from: usize, value: c_int, size: usize) -> usize {
        let offset = search::offset_of(memory, from, byte(value), size);
        memory.copy(to, from, size.min(offset + 1));
        pointer_to(to, (offset < size).then_some(offset + 1))
    }

    fn bcopy(memory, from: usize, to: usize, size: usize) {
        memory.copy(to, from, size);
    }

    fn bzero(memory, to: usize, size: usize) {
        memory.fill(to, 0, size);
    }

    fn strlen(memory, text: usize) -> usize {
        search::length(memory, text, UNBOUNDED)
    }

    fn strnlen(memory, text: usize, limit: usize) -> usize {
        search::length(memory, text, limit)
    }

    fn strcmp(memory, left: usize, right: usize) -> c_int {
        search::compare(memory, Order::Text, left, right, UNBOUNDED)
    }

    fn strncmp(memory, left: usize, right: usize, limit: usize) -> c_int {
        search::compare(memory, Order::Text, left, right, limit)
    }

    fn strchr(memory, text: usize, value: c_int) -> usize {
        let (offset, found) = search::offset_or_end(memory, text, byte(value));
        pointer_to(text, found.then_some(offset))
    }

    fn strchrnul(memory, text: usize, value: c_int) -> usize {
        text + search::offset_or_end(memory, text, byte(value)).0
    }

    fn strrchr(memory, text: usize, value: c_int) -> usize {
        let size = Byte.extent(memory, text, UNBOUNDED);
        pointer_to(text, search::last_offset_of(memory, text, byte(value), size))
    }

    fn strspn(memory, text: usize, set: usize) -> usize {
        Set::of(memory, set).span(memory, text)
    }

    fn strcspn(memory, text: usize, set: usize) -> usize {
        Set::of(memory, set).gap(memory, text).0
    }

    fn strpbrk(memory, text: usize, set: usize) -> usize {
        let (offset, found) = Set::of(memory, set).gap(memory, text);
        pointer_to(text, (found != 0).then_some(offset))
    }

    fn strstr(memory, haystack: usize, needle: usize) -> usize {
        let length = search::length(memory, needle, UNBOUNDED);
        pointer_to(haystack, search::substring(memory, haystack, None, needle, length))
    }

    fn strcpy(memory, to: usize, from: usize) -> usize {
        edit::copy(memory, Byte, to, from, UNBOUNDED);
        to
    }

    fn stpcpy(memory, to: usize, from: usize) -> usize {
        edit::copy(memory, Byte, to, from, UNBOUNDED)
    }

    fn strncpy(memory, to: usize, from: usize, count: usize) -> usize {
        edit::copy_padded(memory, Byte, to, from, count);
        to
    }

    fn stpncpy(memory, to: usize, from: usize, count: usize) -> usize {
        edit::copy_padded(memory, Byte, to, from, count)
    }

    fn strcat(memory, to: usize, from: usize) -> usize {
        edit::append(memory, Byte, to, from, UNBOUNDED);
        to
    }

    fn strncat(memory, to: usize, from: usize, limit: usize) -> usize {
        edit::append(memory, Byte, to, from, limit);
        to
    }

    fn strlcpy(memory, to: usize, from: usize, capacity: usize) -> usize {
        edit::copy_within(memory, to, from, capacity)
    }

    fn strlcat(memory, to: usize, from: usize, capacity: usize) -> usize {
        let used = search::length(memory, to, capacity);
        used + edit::copy_within(memory, to + used, from, capacity - used)
    }

    fn strtok(memory, text: usize, delimiters: usize) -> usize {
        let (token, next) = next_token(memory, text, delimiters, NEXT_TOKEN.load(Ordering::Relaxed));
        NEXT_TOKEN.store(next, Ordering::Relaxed);
        token
    }

    fn strtok_r(memory, text: usize, delimiters: usize, state: usize) -> usize {
        let saved = if text == 0 { memory.load(state) } else { 0 };
        let (token, next) = next_token(memory, text, delimiters, saved);
        memory.store(state, next);
        token
    }

    fn strsep(memory, state: usize, delimiters: usize) -> usize {
        let text = memory.load(state);
        if text != 0 {
            memory.store(state, edit::field(memory, text, delimiters));
        }
        text
    }
}
