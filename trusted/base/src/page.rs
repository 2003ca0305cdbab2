//! Page numbers, page counts and ranges.
//!
//! The operators panic on overflow, in release builds too. Numbers from outside enter through
//! [`PageRange::checked`], after which no sum of two of them can overflow.

use core::iter::Sum;
use core::ops::{Add, AddAssign, Range, Sub, SubAssign};

use crate::PAGE_SIZE;

/// A virtual page number: an address divided by [`PAGE_SIZE`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Page(pub u64);

impl Page {
    /// The highest end that a range may have, so that both its ends are 64-bit addresses.
    pub const LIMIT: Self = Self(u64::MAX / PAGE_SIZE);

    /// The page that holds `address`.
    pub const fn containing(address: u64) -> Self {
        Self(address / PAGE_SIZE)
    }

    /// The address of the page's first byte.
    pub const fn address(self) -> u64 {
        self.0 * PAGE_SIZE
    }
}

/// A number of pages. It parses from, and prints as, a size such as `64M`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pages(pub u64);

impl Pages {
    /// No pages.
    pub const ZERO: Self = Self(0);

    /// The fewest pages that hold `bytes`.
    pub const fn holding(bytes: u64) -> Self {
        Self(bytes.div_ceil(PAGE_SIZE))
    }

    /// The pages in `count` MiB.
    pub const fn mib(count: u64) -> Self {
        Self::holding(count << 20)
    }

    /// The size in bytes, or `u64::MAX` if it is more.
    pub const fn bytes(self) -> u64 {
        self.0.saturating_mul(PAGE_SIZE)
    }

    /// The difference, or zero if `other` is larger.
    pub const fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

macro_rules! arithmetic {
    ($left:ident) => {
        impl Add<Pages> for $left {
            type Output = Self;
            #[inline]
            fn add(self, count: Pages) -> Self {
                Self(self.0 + count.0)
            }
        }
        impl Sub<Pages> for $left {
            type Output = Self;
            #[inline]
            fn sub(self, count: Pages) -> Self {
                Self(self.0 - count.0)
            }
        }
        impl AddAssign<Pages> for $left {
            #[inline]
            fn add_assign(&mut self, count: Pages) {
                self.0 += count.0;
            }
        }
        impl SubAssign<Pages> for $left {
            #[inline]
            fn sub_assign(&mut self, count: Pages) {
                self.0 -= count.0;
            }
        }
    };
}
arithmetic!(Page);
arithmetic!(Pages);

impl Sub for Page {
    type Output = Pages;
    #[inline]
    fn sub(self, earlier: Self) -> Pages {
        Pages(self.0 - earlier.0)
    }
}

impl Sum for Pages {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::ZERO, Add::add)
    }
}

/// The pages from `start` up to, and without, `end`. It may be empty; it is never reversed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PageRange {
    start: Page,
    end: Page,
}

impl PageRange {
    /// The pages from `start` to `end`, or none if `end` comes first.
    #[inline]
    pub fn new(start: Page, end: Page) -> Self {
        Self { start, end: end.max(start) }
    }

    /// `len` pages from `start`.
    #[inline]
    pub fn at(start: Page, len: Pages) -> Self {
        Self { start, end: start + len }
    }

    /// The range of one page.
    #[inline]
    pub fn single(page: Page) -> Self {
        Self::at(page, Pages(1))
    }

    /// `len` pages from `start`, unless they run past the last address.
    pub fn checked(start: Page, len: Pages) -> Option<Self> {
        let end = Page(start.0.checked_add(len.0)?);
        (end <= Page::LIMIT).then_some(Self { start, end })
    }

    /// The first page.
    pub const fn start(self) -> Page {
        self.start
    }

    /// The page after the last.
    pub const fn end(self) -> Page {
        self.end
    }

    /// The number of pages.
    #[inline]
    pub fn len(self) -> Pages {
        self.end - self.start
    }

    /// Whether the range has no pages.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Whether `page` is in the range.
    #[inline]
    pub fn contains(self, page: Page) -> bool {
        self.start <= page && page < self.end
    }

    /// Whether `other` lies wholly in the range.
    #[inline]
    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// The pages in both ranges.
    #[inline]
    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// The lowest `count` pages, or all if there are fewer.
    #[inline]
    pub fn first(self, count: Pages) -> Self {
        Self::at(self.start, count.min(self.len()))
    }

    /// The highest `count` pages, or all if there are fewer.
    #[inline]
    pub fn last(self, count: Pages) -> Self {
        Self { start: self.end - count.min(self.len()), end: self.end }
    }

    /// The part at or above `page`.
    #[inline]
    pub fn from_page(self, page: Page) -> Self {
        Self { start: page.clamp(self.start, self.end), end: self.end }
    }

    /// The part below `page`.
    #[inline]
    pub fn below(self, page: Page) -> Self {
        Self { start: self.start, end: page.clamp(self.start, self.end) }
    }

    /// Each page, from the lowest.
    pub fn pages(self) -> impl DoubleEndedIterator<Item = Page> {
        (self.start.0..self.end.0).map(Page)
    }
}

impl From<Range<Page>> for PageRange {
    #[inline]
    fn from(range: Range<Page>) -> Self {
        Self::new(range.start, range.end)
    }
}

impl From<PageRange> for Range<Page> {
    #[inline]
    fn from(range: PageRange) -> Self {
        range.start..range.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_past_the_last_address_is_refused() {
        assert!(PageRange::checked(Page(0), Pages(Page::LIMIT.0)).is_some());
        assert_eq!(PageRange::checked(Page(1), Pages(Page::LIMIT.0)), None);
        assert_eq!(PageRange::checked(Page(2), Pages(u64::MAX)), None);
    }

    #[test]
    fn parts_of_a_range_never_leave_it() {
        let range = PageRange::at(Page(10), Pages(5));
        assert_eq!(range.first(Pages(9)), range);
        assert_eq!(range.last(Pages(2)), PageRange::new(Page(13), Page(15)));
        assert_eq!(range.from_page(Page(3)), range);
        assert!(range.from_page(Page(99)).is_empty() && range.below(Page(3)).is_empty());
        assert!(range.intersect(PageRange::single(Page(20))).is_empty());
    }
}
