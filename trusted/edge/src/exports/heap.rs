//! The functions that allocate their result, which goes where the heap policy says.

use core::ffi::c_int;

use ringfort_abi::calls::{__ringfort_malloc, __ringfort_realloc};

use super::{Runtime, libc, stdio};
use crate::call::vectors;
use crate::memory::{Memory, UNBOUNDED};
use crate::va_list::variadic;
use crate::wide::Unit;

/// The size of the first buffer that glibc gives a line.
const FIRST_LINE: usize = 120;

fn duplicate(memory: Runtime, unit: Unit, text: usize, limit: usize) -> usize {
    let size = unit.length(memory, text, limit) * unit.size();
    let copy = __ringfort_malloc(size + unit.size());
    if copy != 0 {
        memory.copy(copy, text, size);
        memory.fill(copy + size, 0, unit.size());
    }
    copy
}

/// Moves a string, or null, from libc's heap to `to`, or else to a new block of at least `least`.
fn adopt(memory: Runtime, text: usize, to: usize, least: usize) -> usize {
    if text == 0 {
        return 0;
    }
    let size = Unit::Byte.extent(memory, text, UNBOUNDED);
    let to = if to == 0 { __ringfort_malloc(size.max(least)) } else { to };
    if to != 0 {
        memory.copy(to, text, size);
    }
    memory.free(text);
    to
}

pub fn resolve(memory: Runtime, path: usize, to: usize) -> usize {
    let resolved = memory.settled(|| {
        let path = vectors::string(memory, Unit::Byte, path, UNBOUNDED);
        // SAFETY: the path is null or a plain string.
        unsafe { libc::realpath(path, 0) }
    });
    adopt(memory, resolved, to, 0)
}

pub fn directory(memory: Runtime, to: usize, size: usize) -> usize {
    if to != 0 && size == 0 {
        libc::set_errno(libc::EINVAL);
        return 0;
    }
    // SAFETY: libc allocates the buffer.
    adopt(memory, unsafe { libc::getcwd(0, size) }, to, size)
}

fn format(memory: Runtime, result: usize, format: (c_int, usize, usize)) -> c_int {
    let mut block = 0;
    let length = stdio::format(memory, UNBOUNDED, format, |length| {
        block = __ringfort_malloc(length + 1);
        (block != 0).then_some(block)
    });
    if length < 0 {
        memory.free(block);
    } else {
        memory.store(result, block);
    }
    length
}

fn delimited(memory: Runtime, line: usize, room: usize, delimiter: c_int, stream: usize) -> isize {
    if line == 0 || room == 0 {
        return libc::fail(libc::EINVAL);
    }
    let mut text = 0;
    // SAFETY: libc allocates the buffer, and the program gave the stream.
    let mut result = unsafe { libc::getdelim(&mut text, &mut 0, delimiter, stream) };
    let size = usize::try_from(result).map_or(0, |length| length + 1);
    let mut block = memory.load(line);
    let capacity = if block == 0 { 0 } else { memory.load(room) };
    if capacity < size.max(1) {
        let capacity = size.max(2 * capacity).max(FIRST_LINE);
        // SAFETY: the program gave it as null or a block of the heap.
        block = unsafe { __ringfort_realloc(block, capacity) };
        if block != 0 {
            memory.store(line, block);
            memory.store(room, capacity);
        }
    }
    match block {
        0 => result = -1,
        _ => memory.copy(block, text, size),
    }
    memory.free(text);
    result
}

export! {
    fn strdup(memory, text: usize) -> usize {
        duplicate(memory, Unit::Byte, text, UNBOUNDED)
    }

    fn strndup(memory, text: usize, limit: usize) -> usize {
        duplicate(memory, Unit::Byte, text, limit)
    }

    fn wcsdup(memory, text: usize) -> usize {
        duplicate(memory, Unit::Wide, text, UNBOUNDED)
    }

    fn vasprintf(memory, result: usize, text: usize, list: usize) -> c_int {
        format(memory, result, (0, text, list))
    }

    fn vasprintf_chk(memory, result: usize, flag: c_int, text: usize, list: usize) -> c_int {
        format(memory, result, (flag, text, list))
    }

    fn getdelim(memory, line: usize, room: usize, delimiter: c_int, stream: usize) -> isize {
        delimited(memory, line, room, delimiter, stream)
    }

    fn getline(memory, line: usize, room: usize, stream: usize) -> isize {
        delimited(memory, line, room, b'\n'.into(), stream)
    }

    fn realpath(memory, path: usize, to: usize) -> usize {
        resolve(memory, path, to)
    }

    fn getcwd(memory, to: usize, size: usize) -> usize {
        directory(memory, to, size)
    }
}

variadic!(asprintf, 2, vasprintf);
variadic!(asprintf_chk, 3, vasprintf_chk);
