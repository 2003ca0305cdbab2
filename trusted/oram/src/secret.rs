//! Choices that the compiler cannot turn into branches, and the one way to make a secret public.

use core::ops::{BitAnd, BitOr, Not};

use crate::cpu;

/// A secret truth value: all ones, or all zeros.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Mask(u64);

impl Mask {
    pub const NO: Self = Self(0);
    pub const YES: Self = Self(u64::MAX);

    #[inline(always)]
    pub fn below(left: u64, right: u64) -> Self {
        Self(cpu::below(left, right))
    }

    #[inline(always)]
    pub fn zero(value: u64) -> Self {
        Self::below(value, 1)
    }

    #[inline(always)]
    pub fn equal(left: u64, right: u64) -> Self {
        Self::zero(left ^ right)
    }

    /// Undoes [`Self::bits`].
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0
    }

    #[inline(always)]
    pub fn pick(self, yes: u64, no: u64) -> u64 {
        no ^ (self.0 & (yes ^ no))
    }

    #[inline(always)]
    pub fn exchange(self, left: &mut u64, right: &mut u64) {
        let difference = self.0 & (*left ^ *right);
        *left ^= difference;
        *right ^= difference;
    }
}

impl Not for Mask {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl BitAnd for Mask {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Mask {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Says that an observer may learn the value.
#[inline(always)]
pub fn reveal(value: u64) -> u64 {
    let mut bytes = value.to_ne_bytes();
    reveal_bytes(&mut bytes);
    u64::from_ne_bytes(bytes)
}

/// Says that an observer may learn the bytes. Under Valgrind it marks them as defined, so that the
/// build that ships can be checked for every other use of a secret. Elsewhere it does nothing.
#[inline(always)]
pub fn reveal_bytes(bytes: &mut [u8]) {
    cpu::reveal(bytes);
}
