//! The `malloc` family, with glibc's behaviour at the edges.

use ringfort_abi::pointer;

use crate::heap::ALIGN;
use crate::memory::PAGE;
use crate::start;
use crate::system::{self, plain};

const ENOMEM: i32 = 12;
const EINVAL: i32 = 22;

/// The block from a store, or `None` if it belongs in plain memory.
#[inline]
fn in_store(size: usize, align: usize, zeroed: bool) -> Option<usize> {
    let thread = start::thread()?;
    Some(thread.alloc(thread.store_for(size)?, size, align, zeroed))
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_malloc(size: usize) -> usize {
    in_store(size, ALIGN, false).unwrap_or_else(|| plain::malloc(size))
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_calloc(count: usize, size: usize) -> usize {
    let Some(size) = count.checked_mul(size) else { return system::out_of_memory() };
    in_store(size, ALIGN, true).unwrap_or_else(|| plain::zeroed(size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_free(block: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match pointer::split(block).and_then(|_| start::thread()) {
            Some(thread) => thread.free(block),
            None => plain::free(block),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_realloc(block: usize, size: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        match start::thread() {
            _ if block == 0 => __ringfort_malloc(size),
            Some(thread) if size == 0 => {
                thread.free(block);
                0
            }
            Some(thread) => thread.realloc(block, size),
            None => plain::realloc(block, size),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_reallocarray(block: usize, count: usize, size: usize) -> usize {
    let Some(size) = count.checked_mul(size) else { return system::out_of_memory() };
    // SAFETY: the caller's promise.
    unsafe { __ringfort_realloc(block, size) }
}

/// An alignment that is not a power of two is rounded up to one.
#[unsafe(no_mangle)]
extern "C" fn __ringfort_memalign(align: usize, size: usize) -> usize {
    let Some(align) = align.max(ALIGN).checked_next_power_of_two() else {
        system::set_errno(EINVAL);
        return 0;
    };
    in_store(size, align, false).unwrap_or_else(|| plain::aligned(size, align))
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_aligned_alloc(align: usize, size: usize) -> usize {
    __ringfort_memalign(align, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_posix_memalign(result: usize, align: usize, size: usize) -> i32 {
    if !align.is_power_of_two() || align < size_of::<usize>() {
        return EINVAL;
    }
    match __ringfort_memalign(align, size) {
        0 => ENOMEM,
        block => {
            // SAFETY: the caller's promise.
            unsafe { super::write(result, &block) };
            0
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_valloc(size: usize) -> usize {
    __ringfort_memalign(PAGE, size)
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_pvalloc(size: usize) -> usize {
    let size = size.checked_next_multiple_of(PAGE);
    size.map_or_else(system::out_of_memory, |size| __ringfort_valloc(size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_malloc_usable_size(block: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        match start::thread() {
            Some(thread) => thread.usable_size(block),
            None => plain::usable_size(block),
        }
    }
}
