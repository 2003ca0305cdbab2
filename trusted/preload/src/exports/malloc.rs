//! The functions that glibc's manual asks of a replacement for `malloc`, and `malloc_trim`.

use core::ffi::c_int;

use crate::heap;
use crate::next::next;
use crate::runtime::{Errno, NO_MEMORY, Outcome};
use crate::units::PAGE;

const INVALID: Errno = Errno(libc::EINVAL);

/// Leaves a call to the program's own allocator, if it has one. This compiles to a jump.
macro_rules! defer {
    ($function:ident($($argument:expr),*)) => {
        let next = next();
        if next.has_own_malloc {
            return (next.$function)($($argument),*);
        }
    };
}

#[inline]
fn or_null(outcome: Outcome) -> usize {
    outcome.inspect_err(|errno| errno.set()).unwrap_or(0)
}

/// `alignment` is a power of two.
fn try_aligned(size: usize, alignment: usize) -> Outcome {
    if !next().has_own_malloc {
        return heap::allocate_aligned(size, alignment);
    }
    let mut block = 0;
    match (next().posix_memalign)(&mut block, alignment.max(size_of::<usize>()), size) {
        0 => Ok(block),
        errno => Err(Errno(errno)),
    }
}

/// As in glibc, an alignment that is not a power of two is rounded up to one.
fn aligned(size: usize, alignment: usize) -> usize {
    let alignment = alignment.checked_next_power_of_two().ok_or(INVALID);
    or_null(alignment.and_then(|alignment| try_aligned(size, alignment)))
}

export! {
    fn malloc(size: usize) -> usize {
        defer!(malloc(size));
        or_null(heap::allocate(size))
    }

    fn calloc(count: usize, size: usize) -> usize {
        defer!(calloc(count, size));
        or_null(count.checked_mul(size).ok_or(NO_MEMORY).and_then(heap::allocate_zeroed))
    }

    fn realloc(block: usize, size: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            defer!(realloc(block, size));
            if block == 0 {
                return or_null(heap::allocate(size));
            } else if size == 0 {
                heap::free(block);
                return 0;
            }
            or_null(heap::reallocate(block, size))
        }
    }

    fn free(block: usize) {
        // First, so that it is harmless even while the next library's symbols are being found.
        if block == 0 {
            return;
        }
        // SAFETY: the caller's promise.
        unsafe {
            defer!(free(block));
            heap::free(block);
        }
    }

    fn posix_memalign(result: *mut usize, alignment: usize, size: usize) -> c_int {
        if !alignment.is_power_of_two() || alignment < size_of::<usize>() {
            return INVALID.0;
        }
        // SAFETY: the caller's promise.
        let stored = try_aligned(size, alignment).map(|block| unsafe { result.write(block) });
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
        unsafe {
            defer!(malloc_usable_size(block));
            heap::usable_size(block)
        }
    }

    fn malloc_trim(_spared: usize) -> c_int {
        heap::trim().into()
    }
}
