//! Conditional moves of whole lines, on each width of vector.
//!
//! They are bitwise operations on unconditional loads and stores. A masked store would leave an
//! unchanged line clean, which shows on the memory bus.

use core::arch::x86_64::{self as x86, __m128i, __m256i, __m512i};
use core::mem::transmute;
use core::slice;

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

#[inline(always)]
pub fn prefetch<T>(place: &T) {
    // SAFETY: a prefetch never faults, and every x86-64 CPU has SSE.
    unsafe { x86::_mm_prefetch::<{ x86::_MM_HINT_T0 }>(core::ptr::from_ref(place).cast()) };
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

macro_rules! lanes {
    ($name:ident, $feature:literal, [$vector:ty; $count:literal], $xor:ident, $and:ident) => {
        #[derive(Clone, Copy)]
        struct $name;

        impl $name {
            #[target_feature(enable = $feature)]
            fn run<J: Job>(job: J) -> J::Output {
                job.run(Self)
            }
        }

        impl Lanes for $name {
            #[inline(always)]
            fn blend(self, mask: Line, yes: Line, no: Line) -> Line {
                // SAFETY: only `run` makes a `self`. The vectors are a line's size.
                unsafe {
                    let mask = transmute::<Line, [$vector; $count]>(mask);
                    let yes = transmute::<Line, [$vector; $count]>(yes);
                    let mut line = transmute::<Line, [$vector; $count]>(no);
                    for part in 0..$count {
                        let difference = x86::$xor(yes[part], line[part]);
                        line[part] = x86::$xor(line[part], x86::$and(mask[part], difference));
                    }
                    transmute::<[$vector; $count], Line>(line)
                }
            }
        }
    };
}

lanes!(Sse2, "sse2", [__m128i; 4], _mm_xor_si128, _mm_and_si128);
lanes!(Avx2, "avx2", [__m256i; 2], _mm256_xor_si256, _mm256_and_si256);
lanes!(Avx512, "avx512f", [__m512i; 1], _mm512_xor_si512, _mm512_and_si512);

/// A set of vector instructions that this CPU has, by its width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vectors(u32);

impl Vectors {
    /// What every x86-64 CPU has.
    pub const BASELINE: Self = Self(128);

    /// All that this CPU has, the widest first. It executes CPUID.
    pub fn available() -> impl Iterator<Item = Self> {
        cpufeatures::new!(avx512, "avx512f");
        cpufeatures::new!(avx2, "avx2");
        let all = [(512, avx512::get()), (256, avx2::get()), (128, true)];
        all.into_iter().filter_map(|(bits, present)| present.then_some(Self(bits)))
    }

    /// The width.
    pub fn bits(self) -> u32 {
        self.0
    }

    pub(crate) fn run<J: Job>(self, job: J) -> J::Output {
        // SAFETY: `self` is the baseline, or came from `available`.
        unsafe {
            match self.0 {
                512 => Avx512::run(job),
                256 => Avx2::run(job),
                _ => Sse2::run(job),
            }
        }
    }
}
