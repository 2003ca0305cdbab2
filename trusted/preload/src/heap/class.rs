//! The sizes of small blocks: steps of 16 bytes up to 256, and then eight for each doubling.

/// The largest block that has a class. As in glibc, a larger one is a mapping of its own.
pub const LARGEST: usize = 128 << 10;
pub const CLASSES: usize = Class::of(LARGEST).index() + 1;

/// From this size on, every class is a whole number of pages.
const LARGEST_IN_SLAB: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(pub u8);

impl Class {
    /// The smallest that holds `size`, which is at most [`LARGEST`]. If `size` is a multiple of a
    /// power of two, so is the size of its class, which is all that an aligned block needs.
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "there are 88 classes")]
    pub const fn of(size: usize) -> Self {
        let last = size.saturating_sub(1);
        let doublings = (last | 128).ilog2() as usize - 7;
        Self((doublings * 8 + (last >> (doublings + 4))) as u8)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..).map(Self).take(CLASSES)
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub const fn size(self) -> usize {
        match self.index() {
            index @ ..8 => (index + 1) * 16,
            index => (index % 8 + 9) << (index / 8 + 3),
        }
    }

    /// Whether its blocks share pages.
    pub const fn has_slabs(self) -> bool {
        self.size() <= LARGEST_IN_SLAB
    }

    /// How many blocks a thread fetches or returns at once. It holds at most twice as many.
    pub fn batch(self) -> usize {
        ((8 << 10) / self.size()).clamp(1, 32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_gets_the_smallest_class_that_holds_it() {
        for size in 0..=LARGEST {
            let class = Class::of(size);
            assert_eq!(Class::all().find(|class| class.size() >= size), Some(class));
            assert!(class.size() <= size + (size / 8).max(16));
        }
    }

    #[test]
    fn a_class_is_as_aligned_as_the_size_that_was_asked_for() {
        for size in 1..=LARGEST {
            let class = Class::of(size);
            let least = if class.has_slabs() { 4 } else { 12 };
            assert!(class.size().trailing_zeros() >= size.trailing_zeros().max(least), "{size}");
        }
    }
}
