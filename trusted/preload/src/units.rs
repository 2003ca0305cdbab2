//! Between C's addresses and lengths, and the manager's pages.

use ringfort_base::{Page, PageRange, Pages};

/// The bytes in a page.
pub const PAGE: usize = bytes(Pages(1));

#[expect(clippy::cast_possible_truncation, reason = "the library is for x86-64")]
pub const fn bytes(pages: Pages) -> usize {
    pages.bytes() as usize
}

/// The fewest pages that hold `bytes`.
pub const fn pages(bytes: usize) -> Pages {
    Pages::holding(bytes as u64)
}

/// The address of the first byte.
pub const fn start(range: PageRange) -> usize {
    bytes(Pages(range.start().0))
}

/// The pages that a call is about, unless it is unaligned, empty or overflows. The runtime refuses
/// or ignores such a call, and so it needs no bookkeeping.
pub fn range(address: usize, len: usize) -> Option<PageRange> {
    let range = PageRange::checked(Page::containing(address as u64), pages(len))?;
    (address.is_multiple_of(PAGE) && len > 0).then_some(range)
}

/// The pages of a block that is known to be mapped.
pub fn block(address: usize, len: Pages) -> PageRange {
    PageRange::at(Page::containing(address as u64), len)
}
