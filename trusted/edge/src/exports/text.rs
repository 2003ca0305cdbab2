//! The string functions that depend on the locale, and those of `<wchar.h>`.

use core::ffi::c_int;

use super::strings::pointer_to;
use super::{Runtime, libc};
use crate::call::vectors;
use crate::memory::{Memory, Order, UNBOUNDED};
use crate::wide::Unit::{Byte, Wide};
use crate::wide::{self, WIDE};
use crate::{edit, search};

/// The address of the character that ends a span.
fn span(memory: Runtime, text: usize, set: usize, inside: bool) -> usize {
    let plain = || vectors::string(memory, Wide, set, UNBOUNDED);
    text + memory.settled(|| wide::span(memory, text, plain(), inside)) * WIDE
}

fn find(memory: Runtime, text: usize, wanted: u32) -> usize {
    text + wide::position(memory, text, UNBOUNDED, |c| c == wanted || c == 0) * WIDE
}

export! {
    fn strcasecmp(memory, left: usize, right: usize) -> c_int {
        search::compare(memory, Order::Folded, left, right, UNBOUNDED)
    }

    fn strncasecmp(memory, left: usize, right: usize, limit: usize) -> c_int {
        search::compare(memory, Order::Folded, left, right, limit)
    }

    fn strcasestr(memory, haystack: usize, needle: usize) -> usize {
        let length = search::length(memory, needle, UNBOUNDED);
        pointer_to(haystack, memory.settled(|| {
            let needle = vectors::string(memory, Byte, needle, UNBOUNDED);
            search::in_stretches(memory, haystack, None, length, |at, size| {
                let copy = memory.scratch(size + 1);
                edit::copy(memory, Byte, copy, at, size);
                // SAFETY: both are plain strings.
                unsafe { libc::strcasestr(copy, needle) }.checked_sub(copy)
            })
        }))
    }

    fn wcslen(memory, text: usize) -> usize {
        Wide.length(memory, text, UNBOUNDED)
    }

    fn wcsnlen(memory, text: usize, limit: usize) -> usize {
        Wide.length(memory, text, limit)
    }

    fn wcscmp(memory, left: usize, right: usize) -> c_int {
        wide::compare(memory, left, right, UNBOUNDED)
    }

    fn wcsncmp(memory, left: usize, right: usize, limit: usize) -> c_int {
        wide::compare(memory, left, right, limit)
    }

    fn wcschr(memory, text: usize, wanted: u32) -> usize {
        let at = find(memory, text, wanted);
        if memory.load::<u32>(at) == wanted { at } else { 0 }
    }

    fn wcschrnul(memory, text: usize, wanted: u32) -> usize {
        find(memory, text, wanted)
    }

    fn wmemchr(memory, start: usize, wanted: u32, count: usize) -> usize {
        let index = wide::position(memory, start, count, |c| c == wanted);
        pointer_to(start, (index < count).then(|| index * WIDE))
    }

    fn wcsspn(memory, text: usize, set: usize) -> usize {
        (span(memory, text, set, true) - text) / WIDE
    }

    fn wcscspn(memory, text: usize, set: usize) -> usize {
        (span(memory, text, set, false) - text) / WIDE
    }

    fn wcspbrk(memory, text: usize, set: usize) -> usize {
        let at = span(memory, text, set, false);
        if memory.load::<u32>(at) == 0 { 0 } else { at }
    }

    fn wcsstr(memory, haystack: usize, needle: usize) -> usize {
        pointer_to(haystack, wide::substring(memory, haystack, needle).map(|index| index * WIDE))
    }

    fn wcstok(memory, text: usize, delimiters: usize, state: usize) -> usize {
        let text = if text == 0 { memory.load(state) } else { text };
        if text == 0 {
            return 0;
        }
        let start = span(memory, text, delimiters, true);
        let end = span(memory, start, delimiters, false);
        let more = memory.load::<u32>(end) != 0;
        if more {
            memory.store(end, 0_u32);
        }
        memory.store(state, if more { end + WIDE } else { 0 });
        if start == end { 0 } else { start }
    }

    fn wcscpy(memory, to: usize, from: usize) -> usize {
        edit::copy(memory, Wide, to, from, UNBOUNDED);
        to
    }

    fn wcpcpy(memory, to: usize, from: usize) -> usize {
        edit::copy(memory, Wide, to, from, UNBOUNDED)
    }

    fn wcscat(memory, to: usize, from: usize) -> usize {
        edit::append(memory, Wide, to, from, UNBOUNDED);
        to
    }

    fn wcsncat(memory, to: usize, from: usize, limit: usize) -> usize {
        edit::append(memory, Wide, to, from, limit);
        to
    }

    fn wmemmove(memory, to: usize, from: usize, count: usize) -> usize {
        memory.copy(to, from, count * WIDE);
        to
    }
}
