//! The instructions of x86-64: a comparison without a branch, and three widths of vector.

use core::arch::asm;
use core::arch::x86_64::{self as x86, __m128i, __m256i, __m512i};
use core::mem::transmute;

use crate::vectors::{Job, Lanes, Line};

/// All ones if `left < right`, and otherwise zero.
#[inline(always)]
pub fn below(left: u64, right: u64) -> u64 {
    let mut mask = left;
    // SAFETY: it only computes. The compiler cannot know that the result has two values.
    unsafe {
        asm!(
            "cmp {mask}, {right}",
            "sbb {mask}, {mask}",
            mask = inout(reg) mask,
            right = in(reg) right,
            options(pure, nomem, nostack),
        );
    }
    mask
}

/// Tells Valgrind that the bytes are defined.
#[inline(always)]
pub fn reveal(bytes: &mut [u8]) {
    const MAKE_MEM_DEFINED: usize = 0x4d43_0002;
    let request = [MAKE_MEM_DEFINED, bytes.as_mut_ptr().expose_provenance(), bytes.len(), 0, 0, 0];
    // SAFETY: the rotations add up to none. They are how a client request starts on x86-64.
    unsafe {
        asm!(
            "rol rdi, 3",
            "rol rdi, 13",
            "rol rdi, 61",
            "rol rdi, 51",
            "xchg rbx, rbx",
            in("rax") request.as_ptr(),
            inout("rdx") 0_usize => _,
            options(nostack),
        );
    }
}

#[inline(always)]
pub fn prefetch<T>(place: &T) {
    // SAFETY: a prefetch never faults, and every x86-64 CPU has SSE.
    unsafe { x86::_mm_prefetch::<{ x86::_MM_HINT_T0 }>(core::ptr::from_ref(place).cast()) };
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
