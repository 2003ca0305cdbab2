//! The last few large blocks that a thread has freed. Going to the cache takes two system calls,
//! which a program that borrows a buffer for each small job would feel.

use core::cell::Cell;

use ringfort_base::{PageRange, Pages};

use super::run;
use crate::pages;

const LARGEST: Pages = Pages::mib(1);
const SLOTS: usize = 4;

/// The newest come first, and an empty range is an empty slot. None is in the heap's map.
pub struct Spares([Cell<PageRange>; SLOTS]);

impl Spares {
    /// Takes out a block that holds `len` pages, with at most an eighth to spare.
    pub fn take(&self, len: Pages) -> Option<PageRange> {
        let fits = len.0..=len.0 + len.0 / 8;
        self.0.iter().find(|slot| fits.contains(&slot.get().len().0)).map(Cell::take)
    }

    /// Holds `block` if it may, and frees whatever is left over.
    ///
    /// # Safety
    ///
    /// Nothing uses the block.
    pub unsafe fn put(&self, mut block: PageRange) {
        if block.len() <= LARGEST && pages::may_hold_back(Pages(block.len().0 * SLOTS as u64)) {
            for slot in &self.0 {
                block = if block.is_empty() { block } else { slot.replace(block) };
            }
        }
        // SAFETY: the caller's promise, now or earlier.
        unsafe { run::discard(block) };
    }

    pub fn flush(&self) {
        // SAFETY: it was promised that nothing uses them.
        self.0.iter().for_each(|slot| unsafe { run::discard(slot.take()) });
    }
}
