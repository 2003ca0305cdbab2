//! How RAM is divided. The monitor's fixed share is at most a twentieth.
//!
//! ```text
//! | monitor, 2 MiB | kernel ... initramfs ... | device tree | leaves, middles, roots | metadata |
//! ```

use core::ops::Range;

use ringfort_boot::layout::{KERNEL, MAX_TREE, RAM};
use ringfort_mmu::PAGE_SIZE;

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
    /// Divides the RAM of a machine that [`ringfort_boot::Inventory`] has accepted. The table area
    /// of a `nested` host holds the G-stage.
    pub fn new(ram_end: u64, nested: bool) -> Self {
        let round_down = |bytes| bytes / HUGE_PAGE * HUGE_PAGE;
        let bytes = round_down(ram_end - RAM);
        let metadata = (bytes / PAGE_SIZE * size_of::<u64>() as u64).next_multiple_of(HUGE_PAGE);
        // Eleven tables for each MiB. A small process has a root, two or three middle tables and up
        // to six leaves, and the kernel needs a leaf for each 2 MiB that it donates from.
        let area = round_down((bytes * 11 / 256).min(bytes / 20 - (KERNEL - RAM) - metadata));
        let end = RAM + bytes - metadata;
        let guarded = [64, 26, 7, 0].map(|shares| area / 64 * shares);
        // A leaf for each page, a middle table for each GiB of addresses, and a root of four pages.
        let upper = ((RAM + bytes).div_ceil(1 << 30) + 4) * PAGE_SIZE;
        let gstage = [(bytes / 512 + upper).next_multiple_of(HUGE_PAGE), upper, 4 * PAGE_SIZE, 0];
        let tables = if nested { gstage } else { guarded }.map(|below| end - below);
        Self {
            ram: RAM..RAM + bytes,
            tree: tables[0] - MAX_TREE,
            tables,
            metadata: end..RAM + bytes,
        }
    }

    /// The memory that the host is told of, which includes the table area unless it is `nested`.
    pub const fn host(&self, nested: bool) -> Range<u64> {
        KERNEL..if nested { self.tables[0] } else { self.metadata.start }
    }
}

#[cfg(test)]
mod tests {
    use ringfort_boot::layout::{MAX_RAM, MIN_RAM};

    use super::*;

    #[test]
    fn at_every_size_the_parts_are_aligned_and_take_at_most_a_twentieth() {
        let sizes = (MIN_RAM..=MAX_RAM).step_by(1 << 20);
        for (bytes, nested) in sizes.flat_map(|bytes| [(bytes, false), (bytes, true)]) {
            let Plan { ram, tree, tables, metadata } = Plan::new(RAM + bytes, nested);
            assert!(ram.end <= RAM + bytes && ram.end == metadata.end);
            assert!([KERNEL, tree].iter().chain(&tables).is_sorted_by(|low, high| low < high));
            assert!(tables.iter().all(|bound| bound.is_multiple_of(PAGE_SIZE)));
            assert!((tables[0] | tables[3]).is_multiple_of(HUGE_PAGE));
            assert_eq!(tables[3], metadata.start);
            assert!(metadata.end - metadata.start >= (ram.end - RAM) / 512);
            assert!(20 * (KERNEL - RAM + ram.end - tables[0]) <= bytes);
            if nested {
                assert!(tables[1] - tables[0] >= (ram.end - RAM) / 512);
                assert!(tables[2] - tables[1] >= ram.end / HUGE_PAGE * 8);
            }
        }
    }

    #[test]
    fn a_gibibyte_has_tables_for_a_thousand_processes() {
        let Plan { tables, .. } = Plan::new(RAM + (1 << 30), false);
        let counts = [0, 1, 2].map(|part| (tables[part + 1] - tables[part]) / PAGE_SIZE);
        assert_eq!(counts, [6688, 3344, 1232]);
    }
}
