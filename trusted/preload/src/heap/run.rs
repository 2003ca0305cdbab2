//! Runs of pages that the heap has from the cache: slabs, and blocks that share no page.

use ringfort_base::{Page, PageRange, Pages};

use super::map::{self, Kind};
use crate::pages::{self, Contents};
use crate::runtime::{NO_MEMORY, Outcome};
use crate::units::{self, start};

const FIRST: Pages = Pages(1);

/// Takes `len` pages, of which the first `marked` have room in the map.
pub fn take(len: Pages, marked: Pages, contents: Contents) -> Outcome<PageRange> {
    let range = pages::take(len, contents)?;
    // SAFETY: nobody has seen the pages.
    map::reserve(range.first(marked)).inspect_err(|_| unsafe { discard(range) })?;
    Ok(range)
}

/// Frees `range`, of which `marked` is in the map.
///
/// # Safety
///
/// Nothing in it is in use.
pub unsafe fn give(range: PageRange, marked: PageRange) {
    map::set(marked, Kind::Foreign);
    // SAFETY: the caller's promise.
    unsafe { discard(range) };
}

/// A block of `size` bytes that starts on a multiple of `alignment`, which is a power of two.
pub fn allocate(size: usize, alignment: usize, contents: Contents) -> Outcome {
    let (len, step) = (units::pages(size.max(1)), units::pages(alignment));
    if isize::try_from(size.saturating_add(alignment)).is_err() {
        return Err(NO_MEMORY);
    }
    let whole = pages::take(len + step - FIRST, contents)?;
    let block = whole.from_page(Page(whole.start().0.next_multiple_of(step.0))).first(len);
    // SAFETY: nobody has seen the pages.
    unsafe {
        map::reserve(block.first(FIRST)).inspect_err(|_| discard(whole))?;
        discard(whole.below(block.start()));
        discard(whole.from_page(block.end()));
    }
    Ok(mark(block))
}

/// Enters a large block in the map, which has room for it, and returns its address.
pub fn mark(block: PageRange) -> usize {
    map::set(block.first(FIRST), Kind::Large(block.len()));
    start(block)
}

/// Makes `block` hold `len` pages where it is, if it can. A little spare room is left alone.
///
/// # Safety
///
/// It came from [`allocate`], and nothing past `len` is in use.
pub unsafe fn resize(block: PageRange, len: Pages) -> bool {
    let Some(new) = PageRange::checked(block.start(), len) else { return false };
    if len <= block.len() && len.0 >= block.len().0 / 4 * 3 {
        return true;
    } else if len > block.len() && !pages::take_at(new.from_page(block.end()), Contents::Anything) {
        return false;
    }
    mark(new);
    // SAFETY: the caller's promise.
    unsafe { discard(block.from_page(new.end())) };
    true
}

/// Frees `range`, which is not in the map, and may be empty.
///
/// # Safety
///
/// Nothing in it is in use.
pub unsafe fn discard(range: PageRange) {
    if !range.is_empty() {
        // SAFETY: the caller's promise. `free` has no way to fail, so refused pages are lost.
        _ = unsafe { pages::give(range) };
    }
}
