//! The host's memory, as an argument of a call.

use core::ops::Range;

use ringfort_calls::{Error, MAX_BATCH};
use ringfort_mmu::PAGE_SIZE;

use crate::board::covers;
use crate::hardware::plain;
use crate::owners::Pages;
use crate::sv39::WORD;
use crate::{Frame, Monitor, Platform};

/// Words whose every page is the host's, and stays so while this value lives. The host can still
/// change them, so read each one once.
pub struct Buffer<'a, P: Platform> {
    monitor: &'a Monitor<'a>,
    platform: &'a P,
    range: Range<u64>,
}

impl<'a, P: Platform> Buffer<'a, P> {
    /// `count` items of `words` words each.
    pub fn list(
        monitor: &'a Monitor,
        platform: &'a P,
        address: u64,
        count: u64,
        words: u64,
    ) -> Result<Self, Error> {
        if count > MAX_BATCH {
            return Err(Error::TooMany);
        }
        let range = address..address.saturating_add(count * words * WORD);
        if !address.is_multiple_of(WORD) || !covers(&monitor.board.ram, &range) {
            return Err(Error::BadAddress);
        }
        if P::GUARDED {
            monitor.owners.hold(Pages::holding(&range), false)?;
        }
        Ok(Self { monitor, platform, range })
    }

    pub fn page(monitor: &'a Monitor, platform: &'a P, address: u64) -> Result<Self, Error> {
        Self::list(monitor, platform, whole_page(address)?.address(), 1, PAGE_SIZE / WORD)
    }

    #[inline]
    pub fn get(&self, index: u64) -> u64 {
        self.platform.load(self.at(index))
    }

    #[inline]
    pub fn set(&self, index: u64, value: u64) {
        self.platform.store(self.at(index), value);
    }

    /// The address of each item of `words` words.
    #[inline]
    pub fn items(&self, words: u64) -> impl Iterator<Item = u64> {
        let (start, bytes) = (self.range.start | plain(self.platform), words * WORD);
        // They lie within the range, so this cannot wrap, and a check would slow each entry write.
        let address = move |index: u64| start.wrapping_add(index.wrapping_mul(bytes));
        (0..(self.range.end - self.range.start) / bytes).map(address)
    }

    #[inline]
    fn at(&self, index: u64) -> u64 {
        let address = self.range.start + index * WORD;
        assert!(address < self.range.end, "the index is within the checked words");
        address | plain(self.platform)
    }
}

impl<P: Platform> Drop for Buffer<'_, P> {
    fn drop(&mut self) {
        if P::GUARDED {
            self.monitor.owners.release(Pages::holding(&self.range));
        }
    }
}

/// The frame that starts at `address`.
pub fn whole_page(address: u64) -> Result<Frame, Error> {
    address.is_multiple_of(PAGE_SIZE).then(|| Frame::containing(address)).ok_or(Error::BadAddress)
}
