//! The C library's heap. A block is an address, and the functions that take one are as unsafe as
//! their namesakes.

#[inline]
pub fn malloc(size: usize) -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::malloc(size) as usize }
}

#[inline]
pub fn zeroed(size: usize) -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::calloc(size, 1) as usize }
}

pub fn aligned(size: usize, align: usize) -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::memalign(align, size) as usize }
}

#[inline]
pub unsafe fn realloc(block: usize, size: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { libc::realloc(block as _, size) as usize }
}

#[inline]
pub unsafe fn free(block: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::free(block as _) }
}

#[inline]
pub unsafe fn usable_size(block: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { libc::malloc_usable_size(block as _) }
}

/// The block, and how many of its bytes to copy into a new one of `size`.
#[expect(clippy::unnecessary_wraps, reason = "it can fail without a C library")]
pub unsafe fn readable(block: usize, size: usize) -> Option<(usize, usize)> {
    // SAFETY: the caller's promise.
    Some((block, unsafe { usable_size(block) }.min(size)))
}
