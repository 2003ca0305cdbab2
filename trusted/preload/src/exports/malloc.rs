//! The functions that glibc's manual asks of a replacement for `malloc`, and `malloc_trim`.

use core::ffi::c_int;

use crate::heap;
use crate::runtime::{Errno, NO_MEMORY, Outcome};
use crate::units::PAGE;

const INVALID: Errno = Errno(libc::EINVAL);

#[inline]
fn or_null(outcome: Outcome) -> usize {
    outcome.inspect_err(|errno| errno.set()).unwrap_or(0)
}

/// As in glibc, an alignment that is not a power of two is rounded up to one.
fn aligned(size: usize, alignment: usize) -> usize {
    let alignment = alignment.checked_next_power_of_two().ok_or(INVALID);
    or_null(alignment.and_then(|alignment| heap::allocate_aligned(size, alignment)))
}

export! {
    fn malloc(size: usize) -> usize {
        or_null(heap::allocate(size))
    }

    fn calloc(count: usize, size: usize) -> usize {
        or_null(count.checked_mul(size).ok_or(NO_MEMORY).and_then(heap::allocate_zeroed))
    }

    fn realloc(block: usize, size: usize) -> usize {
        if block == 0 {
            return or_null(heap::allocate(size));
        }
        // SAFETY: the caller's promise.
        unsafe {
            if size == 0 {
                heap::free(block);
                return 0;
            }
            or_null(heap::reallocate(block, size))
        }
    }

    fn free(block: usize) {
        // SAFETY: the caller's promise.
        unsafe { heap::free(block) };
    }

    fn posix_memalign(result: *mut usize, alignment: usize, size: usize) -> c_int {
        if !alignment.is_power_of_two() || alignment < size_of::<usize>() {
            return INVALID.0;
        }
        // SAFETY: the caller's promise.
        let stored = heap::allocate_aligned(size, alignment).map(|block| unsafe { result.write(block) });
        stored.err().map_or(0, |errno| errno.0)
    }

    fn aligned_alloc(alignment: usize, size: usize) -> usize {
        aligned(size, alignment)
    }

    fn memalign(alignment: usize, size: usize) -> usize {
        aligned(size, alignment)
    }

    fn valloc(size: usize) -> usize {
        aligned(size, PAGE)
    }

    fn pvalloc(size: usize) -> usize {
        aligned(size.checked_next_multiple_of(PAGE).unwrap_or(usize::MAX), PAGE)
    }

    fn malloc_usable_size(block: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe { heap::usable_size(block) }
    }

    fn malloc_trim(_spared: usize) -> c_int {
        heap::trim().into()
    }
}
