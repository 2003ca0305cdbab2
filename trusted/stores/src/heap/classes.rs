//! The sizes of small blocks, and where they lie in a slab.
//!
//! A slab is cut into *rows* of one page, and no block crosses from one row to the next. Blocks
//! that are larger than a page have one endless row.

use super::span::{GRAIN, SLAB_BLOCKS};

/// Every block's size and offset are multiples of this.
pub const QUANTUM: usize = 16;
/// The largest small block.
pub const SMALL: usize = 32 << 10;
/// No page size needs more classes.
pub const CLASSES: usize = 72;
/// The most blocks of one class that a thread keeps.
pub const BIN_BLOCKS: usize = 32;

const BIN_BYTES: usize = 64 << 10;
const LARGEST_SLAB: usize = 128 << 10;
/// A row that is longer than any slab.
const ENDLESS: usize = 2 * LARGEST_SLAB;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Class {
    pub size: usize,
    /// How many blocks a thread keeps.
    pub kept: usize,
    row_shift: u32,
    row_mask: usize,
    per_row: usize,
    /// 2^40 / `size`, rounded up, which divides exactly within a row.
    reciprocal: usize,
}

impl Class {
    fn new(size: usize, page_size: usize) -> Self {
        let row = if size <= page_size { page_size.min(ENDLESS) } else { ENDLESS };
        Self {
            size,
            kept: (BIN_BYTES / size).min(BIN_BLOCKS),
            row_shift: row.ilog2(),
            row_mask: row - 1,
            per_row: row / size,
            reciprocal: (1_usize << 40).div_ceil(size),
        }
    }

    /// Where the block with this index starts in its slab.
    pub fn offset(&self, index: usize) -> usize {
        ((index / self.per_row) << self.row_shift) + index % self.per_row * self.size
    }

    /// The index of the block that starts at `offset` in its slab, if one could.
    #[inline]
    pub fn index(&self, offset: usize) -> Option<usize> {
        // Nothing wraps: both factors are small, and so are rows and their number.
        let within = offset & self.row_mask;
        let column = within.wrapping_mul(self.reciprocal) >> 40;
        let before = offset.wrapping_shr(self.row_shift).wrapping_mul(self.per_row);
        (column.wrapping_mul(self.size) == within && column < self.per_row)
            .then_some(before.wrapping_add(column))
    }

    /// The size of the next slab for a class that has `held` bytes of them. Slabs start small, so
    /// that a small store is not spent on the empty parts of many.
    pub fn slab_size(&self, held: usize) -> usize {
        let blocks = (held / 8).clamp(1, LARGEST_SLAB).div_ceil(self.size).min(SLAB_BLOCKS);
        (self.offset(blocks - 1) + self.size).next_multiple_of(GRAIN)
    }

    /// How many blocks a slab of this size has.
    pub fn blocks(&self, bytes: usize) -> usize {
        let in_rows = (bytes >> self.row_shift) * self.per_row;
        (in_rows + (bytes & self.row_mask) / self.size).min(SLAB_BLOCKS)
    }
}

/// The classes for one page size.
pub struct Classes {
    pub all: [Class; CLASSES],
    by_quanta: [u8; SMALL / QUANTUM + 1],
}

impl Classes {
    pub fn new(page_size: usize) -> Self {
        let mut classes = Self { all: [Class::default(); CLASSES], by_quanta: [0; _] };
        let mut number = 0_u8;
        classes.all[0] = Class::new(QUANTUM, page_size);
        for quanta in 1..=SMALL / QUANTUM {
            let size = quanta * QUANTUM;
            if size > classes.all[usize::from(number)].size {
                number += 1;
                classes.all[usize::from(number)] = Class::new(round(size, page_size), page_size);
            }
            classes.by_quanta[quanta] = number;
        }
        classes
    }

    /// The number of the class for a block, or `None` if the block is not small.
    #[inline]
    pub fn find(&self, size: usize, align: usize) -> Option<usize> {
        let of = |size: usize| self.by_quanta.get(size.div_ceil(QUANTUM)).map(|&n| usize::from(n));
        if align <= QUANTUM {
            return of(size);
        }
        if align > GRAIN {
            return None;
        }
        // Slabs and rows are aligned well enough, and every power of two is a class.
        let size = size.max(align);
        let number = of(size)?;
        if self.all[number].size & (align - 1) == 0 {
            Some(number)
        } else {
            of(size.next_power_of_two())
        }
    }
}

/// The size of the class for `size`, which is a multiple of the quantum.
fn round(size: usize, page_size: usize) -> usize {
    match page_size / size {
        // Where few blocks share a page, only their number matters.
        per_page @ 1..=16 => page_size / per_page / QUANTUM * QUANTUM,
        // Eight classes to each doubling.
        _ => size.next_multiple_of((size.next_power_of_two() / 16).max(QUANTUM)),
    }
}
