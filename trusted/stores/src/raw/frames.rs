//! The bytes of a cache's frames.
//!
//! The program reads and writes pinned frames through raw pointers, unseen by Rust. So a frame is
//! a slice only for a thread that can show a [`Sole`], and is otherwise copied or cleared in place.

use core::ops::Range;
use core::ptr::NonNull;

use crate::Host;
use crate::cache::Sole;

/// Frames of one size, side by side. None is touched before it is used.
pub struct Frames {
    start: NonNull<u8>,
    count: usize,
    shift: u32,
}

// SAFETY: the memory lasts for ever, and the cache's directory says which thread may use a frame.
unsafe impl Send for Frames {}
// SAFETY: as for `Send`.
unsafe impl Sync for Frames {}

impl Frames {
    pub fn new(host: Host, count: usize, page_size: usize) -> Option<Self> {
        let start = host.trusted_raw(count.checked_mul(page_size)?)?;
        Some(Self { start, count, shift: page_size.ilog2() })
    }

    #[inline]
    pub fn address(&self, frame: usize) -> NonNull<u8> {
        assert!(frame < self.count);
        // SAFETY: the frame is within the allocation.
        unsafe { self.start.add(frame << self.shift) }
    }

    /// The inverse of [`Frames::address`].
    #[inline]
    pub fn number(&self, address: NonNull<u8>) -> usize {
        address.addr().get().wrapping_sub(self.start.addr().get()) >> self.shift
    }

    #[inline]
    pub fn bytes<'a>(&self, sole: &'a mut Sole) -> &'a mut [u8] {
        let bytes = NonNull::slice_from_raw_parts(self.address(sole.frame()), 1 << self.shift);
        // SAFETY: while a `Sole` exists, its frame has no pin, no other `Sole` and no holder.
        unsafe { &mut *bytes.as_ptr() }
    }

    /// Copies a frame that the caller has pinned or holds.
    pub fn copy(&self, frame: usize, to: &mut [u8]) {
        assert_eq!(to.len(), 1 << self.shift);
        // SAFETY: the sizes agree, and with no `Sole` for the frame there is no slice of it.
        unsafe { self.address(frame).as_ptr().copy_to_nonoverlapping(to.as_mut_ptr(), to.len()) };
    }

    /// Zeroes some bytes of a frame that the caller has pinned or holds.
    #[inline]
    pub fn clear(&self, frame: usize, bytes: Range<usize>) {
        assert!(bytes.start <= bytes.end && bytes.end <= 1 << self.shift);
        // SAFETY: the bytes are within the frame, and with no `Sole` there is no slice of it.
        unsafe { self.address(frame).add(bytes.start).write_bytes(0, bytes.len()) };
    }
}
