//! Conditional moves of whole lines, on each width of vector.
//!
//! They are bitwise operations on unconditional loads and stores. A masked store would leave an
//! unchanged line clean, which shows on the memory bus.

use core::slice;

pub use crate::cpu::{Vectors, prefetch};
use crate::secret::Mask;

/// A cache line.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Line(pub [u64; 8]);

/// The aligned lines within some bytes.
pub fn lines_of(bytes: &mut [u8]) -> &mut [Line] {
    // SAFETY: any bytes are a line.
    unsafe { bytes.align_to_mut().1 }
}

/// The same memory as words.
#[inline(always)]
pub fn words_of(lines: &mut [Line]) -> &mut [u64] {
    // SAFETY: a line is eight words.
    unsafe { slice::from_raw_parts_mut(lines.as_mut_ptr().cast(), lines.len() * 8) }
}

#[inline(always)]
pub fn bytes_of(lines: &mut [Line]) -> &mut [u8] {
    // SAFETY: a line has no padding, and any bytes are a line.
    unsafe { slice::from_raw_parts_mut(lines.as_mut_ptr().cast(), size_of_val(lines)) }
}

/// The line that starts at any byte.
#[inline(always)]
pub fn line_at(bytes: &[u8], offset: usize) -> Line {
    // SAFETY: the slice has a line's bytes.
    unsafe { bytes[offset..][..size_of::<Line>()].as_ptr().cast::<Line>().read_unaligned() }
}

/// Proof that the CPU has some vector instructions.
pub trait Lanes: Copy {
    /// `yes` where `mask` has ones, and otherwise `no`.
    fn blend(self, mask: Line, yes: Line, no: Line) -> Line;

    #[inline(always)]
    fn pick(self, mask: Mask, yes: Line, no: Line) -> Line {
        self.blend(Line([mask.bits(); 8]), yes, no)
    }

    #[inline(always)]
    fn copy_if(self, mask: Mask, to: &mut [Line], from: &[Line]) {
        for (to, from) in to.iter_mut().zip(from) {
            *to = self.pick(mask, *from, *to);
        }
    }

    /// The C library's `memcpy` would choose its instructions by the addresses.
    #[inline(always)]
    fn copy(self, to: &mut [Line], from: &[Line]) {
        self.copy_if(Mask::zero(0), to, from);
    }

    #[inline(always)]
    fn exchange_if(self, mask: Mask, left: &mut [Line], right: &mut [Line]) {
        for (left, right) in left.iter_mut().zip(right) {
            (*left, *right) = (self.pick(mask, *right, *left), self.pick(mask, *left, *right));
        }
    }
}

/// Work that is compiled for each set of instructions.
pub trait Job {
    type Output;

    /// Must be `#[inline(always)]`, as must all that it calls with `lanes`.
    fn run(self, lanes: impl Lanes) -> Self::Output;
}
