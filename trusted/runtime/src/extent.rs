//! Finds ranges of many granules that a thread can use in one piece.

use crate::thread::Thread;

/// The granules from `start` up to `end`, all in the TLB and all at one distance from their frames.
/// The default, of zeros, is empty.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    start: usize,
    end: usize,
}

impl Thread {
    /// The place of `size` bytes in a store, if the TLB has them all and their frames are in order.
    /// A loop asks for much the same bytes for each column, so the last answer is kept.
    #[inline(never)]
    pub fn extent(&self, address: usize, size: usize, write: bool) -> Option<usize> {
        let geometry = Some(self.unchecked.get()).filter(|geometry| geometry.granule != 0)?;
        let place = self.lookup(geometry, address, 0, write)?;
        let (start, end) = (geometry.base(address), address.checked_add(size)?);
        let memo = &self.extents[usize::from(write)];
        // A signal handler that asked in between would leave a mixture of two answers.
        self.shielded(|| {
            let known = memo.get();
            if start < known.start || end > known.end {
                let distance = place.wrapping_sub(address);
                let mut granule = start;
                while granule < end {
                    let found = self.lookup(geometry, granule, 0, write)?;
                    (found.wrapping_sub(granule) == distance).then_some(())?;
                    granule += geometry.granule;
                }
                memo.set(Extent { start, end: granule });
            }
            Some(place)
        })
    }

    /// For when an entry goes.
    #[inline]
    pub fn forget_extents(&self) {
        self.extents.iter().for_each(|memo| memo.set(Extent::default()));
    }
}
