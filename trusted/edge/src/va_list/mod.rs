//! All that depends on how variadic arguments are passed. A `va_list` is given as the word that a
//! function receives for one.

#[cfg(target_arch = "riscv64")]
mod riscv64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "riscv64")]
pub use self::riscv64::*;
#[cfg(target_arch = "x86_64")]
pub use self::x86_64::*;
use crate::memory::WORD;

/// What `va_arg` must be told about a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// An integer or a pointer.
    Word,
    Double,
    LongDouble,
}

impl Class {
    /// In the order of their discriminants.
    pub const ALL: [Self; 3] = [Self::Word, Self::Double, Self::LongDouble];

    /// In memory, which is also its alignment there.
    const fn size(self) -> usize {
        if let Self::LongDouble = self { 16 } else { WORD }
    }
}

/// Passes an argument of `size` bytes, and gives its place.
#[inline]
fn advance(at: &mut usize, size: usize) -> usize {
    *at = at.next_multiple_of(size) + size;
    *at - size
}
