//! The instructions of RV64GC, which has no vectors and no conditional move.
//!
//! So the compiler makes a branch of every choice that it can see, and a secret must steer only
//! the masks that come from here.

use core::arch::asm;

use crate::vectors::{Job, Lanes, Line};

/// All ones if `left < right`, and otherwise zero.
#[inline(always)]
pub fn below(left: u64, right: u64) -> u64 {
    let mask;
    // SAFETY: it only computes. The compiler cannot know that the result has two values.
    unsafe {
        asm!(
            "sltu {mask}, {left}, {right}",
            "neg {mask}, {mask}",
            mask = lateout(reg) mask,
            left = in(reg) left,
            right = in(reg) right,
            options(pure, nomem, nostack),
        );
    }
    mask
}

/// Valgrind checks only the build for x86-64.
#[inline(always)]
pub fn reveal(_: &mut [u8]) {}

/// There is no such instruction.
#[inline(always)]
pub fn prefetch<T>(_: &T) {}

#[derive(Clone, Copy)]
struct Words;

impl Lanes for Words {
    #[inline(always)]
    fn blend(self, mask: Line, yes: Line, mut no: Line) -> Line {
        for part in 0..no.0.len() {
            no.0[part] ^= mask.0[part] & (yes.0[part] ^ no.0[part]);
        }
        no
    }
}

/// The registers that blocks move through, by their width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vectors(u32);

impl Vectors {
    /// The integer registers.
    pub const BASELINE: Self = Self(64);

    /// All that this CPU has.
    pub fn available() -> impl Iterator<Item = Self> {
        core::iter::once(Self::BASELINE)
    }

    /// The width.
    pub fn bits(self) -> u32 {
        self.0
    }

    #[inline(never)]
    #[expect(clippy::unused_self, reason = "other CPUs have a choice")]
    pub(crate) fn run<J: Job>(self, job: J) -> J::Output {
        job.run(Words)
    }
}
