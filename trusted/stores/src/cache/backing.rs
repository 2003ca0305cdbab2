//! What a cache needs of the storage beneath it.

use core::ops::Range;

use crate::{Counters, Fork, Params};

/// Where pages are kept while they are not in a [`FrameCache`](super::FrameCache).
///
/// Calls of `load`, `save` and `forget` for different pages come from many threads at once. Those
/// for one page come one after another, and each sees what the last has done.
pub trait Backing: Sized + Sync + 'static {
    /// Makes the backing, or returns `None` if it cannot.
    fn open(params: &Params) -> Option<Self>;

    /// Makes sure that every page below `pages` can be saved, or returns false. The number only
    /// grows, and the calls come one after another.
    fn reserve(&self, _pages: usize) -> bool {
        true
    }

    /// Fills the frame with what was last saved of the page. If nothing was, or it has been
    /// forgotten since, returns false, and the cache fills the frame with zeros.
    fn load(&self, page: usize, frame: &mut [u8]) -> bool;

    /// Saves the page. It may use the frame as scratch space.
    fn save(&self, page: usize, frame: &mut [u8]);

    /// Drops whatever was saved of the page.
    fn forget(&self, page: usize);

    /// The first of these pages that may have been saved. It lets a huge block be freed quickly,
    /// and may come at any time.
    fn first_saved(&self, mut pages: Range<usize>) -> Option<usize> {
        pages.next()
    }

    /// Says that each of very many pages has just been forgotten. It may come at any time.
    fn vacated(&self, _pages: Range<usize>) {}

    /// A hint that the page is about to be loaded. It may come at any time.
    fn expect(&self, _page: usize) {}

    /// The address of the backing memory, or zero.
    fn base(&self) -> usize {
        0
    }

    /// Takes a step of a `fork`, while no page is being reserved, loaded, saved or forgotten.
    fn fork(&self, _phase: Fork) {}

    /// Reports statistics of its own.
    fn counters(&self, _report: &mut Counters) {}
}
