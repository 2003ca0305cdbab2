//! How RAM is divided. The monitor's fixed share is at most a twentieth.
//!
//! ```text
//! | monitor, 2 MiB | kernel ... initramfs ... | device tree | leaves, middles, roots | metadata |
//! ```

use core::ops::Range;

use ringfort_base::PAGE_SIZE;
use ringfort_boot::layout::{KERNEL, MAX_TREE, RAM};

/// The bounds are aligned to this, so that the kernel can map either side with huge pages.
const HUGE_PAGE: u64 = 2 << 20;

/// The places that depend on the size of RAM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The RAM that is used.
    pub ram: Range<u64>,
    /// Where the host finds its device tree.
    pub tree: u64,
    /// The bounds of the table area's parts.
    pub tables: [u64; 4],
    /// The room for a word for each page of RAM.
    pub metadata: Range<u64>,
}

impl Plan {
    /// Divides the RAM of a machine that [`ringfort_boot::Hardware`] has accepted.
    pub fn new(ram_end: u64) -> Self {
        let round_down = |bytes| bytes / HUGE_PAGE * HUGE_PAGE;
        let bytes = round_down(ram_end - RAM);
        let metadata = (bytes / PAGE_SIZE * size_of::<u64>() as u64).next_multiple_of(HUGE_PAGE);
        // Eleven tables for each MiB. A small process has a root, two or three middle tables and up
        // to six leaves, and the kernel needs a leaf for each 2 MiB that it donates from.
        let area = round_down((bytes * 11 / 256).min(bytes / 20 - (KERNEL - RAM) - metadata));
        let end = RAM + bytes - metadata;
        let tables = [64, 26, 7, 0].map(|shares| end - area / 64 * shares);
        Self {
            ram: RAM..RAM + bytes,
            tree: tables[0] - MAX_TREE,
            tables,
            metadata: end..RAM + bytes,
        }
    }

    /// The memory that the host is told of, which includes the table area.
    pub const fn host(&self) -> Range<u64> {
        KERNEL..self.metadata.start
    }
}

#[cfg(test)]
mod tests {
    use ringfort_boot::layout::{MAX_RAM, MIN_RAM};

    use super::*;

    #[test]
    fn at_every_size_the_parts_are_aligned_and_take_at_most_a_twentieth() {
        for bytes in (MIN_RAM..=MAX_RAM).step_by(1 << 20) {
            let Plan { ram, tree, tables, metadata } = Plan::new(RAM + bytes);
            assert!(ram.end <= RAM + bytes && ram.end == metadata.end);
            assert!([KERNEL, tree].iter().chain(&tables).is_sorted_by(|low, high| low < high));
            assert!(tables.iter().all(|bound| bound.is_multiple_of(PAGE_SIZE)));
            assert!((tables[0] | tables[3]).is_multiple_of(HUGE_PAGE));
            assert_eq!(tables[3], metadata.start);
            assert!(metadata.end - metadata.start >= (ram.end - RAM) / 512);
            assert!(20 * (KERNEL - RAM + ram.end - tables[0]) <= bytes);
        }
    }

    #[test]
    fn a_gibibyte_has_tables_for_a_thousand_processes() {
        let Plan { tables, .. } = Plan::new(RAM + (1 << 30));
        let counts = [0, 1, 2].map(|part| (tables[part + 1] - tables[part]) / PAGE_SIZE);
        assert_eq!(counts, [6688, 3344, 1232]);
    }
}
