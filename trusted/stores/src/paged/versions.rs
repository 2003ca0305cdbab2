//! A flat table in trusted memory that knows which sealing of each page is the latest.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use crate::Host;
use crate::table::PageTable;

/// The generations of keys that a version can name.
pub const GENERATIONS: u64 = 1 << 16;

const COUNT_BITS: u32 = 47;
const COUNT: u64 = (1 << COUNT_BITS) - 1;
/// In a page's word: the backing has the page. Without it, the page is zeros.
const SAVED: u64 = 1 << 63;

/// One sealing of a page.
#[derive(Clone, Copy)]
pub struct Version {
    /// Which key sealed it.
    pub generation: u64,
    /// How often the page has been sealed, this time included. It never goes back.
    pub count: u64,
}

/// A word of trusted memory for each page. The cache orders the calls for any one page.
pub struct Versions(PageTable);

impl Versions {
    pub fn new(host: Host) -> Option<Self> {
        PageTable::new(host).map(Self)
    }

    /// Makes sure that these pages can have versions.
    pub fn reserve(&self, pages: Range<usize>) -> bool {
        self.0.make_all(pages)
    }

    /// The version that the backing must hold, or `None` if the page is zeros.
    #[inline]
    pub fn current(&self, page: usize) -> Option<Version> {
        let word = self.0.get(page)?.load(Relaxed);
        let version = Version { generation: (word & !SAVED) >> COUNT_BITS, count: word & COUNT };
        (word & SAVED != 0).then_some(version)
    }

    /// Makes a version current that the page has never had, or returns `None` if it has had all.
    #[inline]
    pub fn advance(&self, page: usize, generation: u64) -> Option<Version> {
        let word = self.0.get(page).expect("the page is reserved");
        let count = (word.load(Relaxed) & COUNT) + 1;
        (count <= COUNT).then(|| {
            word.store(SAVED | generation << COUNT_BITS | count, Relaxed);
            Version { generation, count }
        })
    }

    /// Makes the page zeros. Its count stays, for when it is used again.
    pub fn forget(&self, page: usize) {
        // The table's own memory is left untouched for pages that were never saved.
        if let Some(word) = self.0.get(page).filter(|word| word.load(Relaxed) & SAVED != 0) {
            word.store(word.load(Relaxed) & COUNT, Relaxed);
        }
    }
}
