//! How many pages to commit for one fault, and when not to wait for a fault at all.
//!
//! These choices read only which pages are committed, which the host knows anyway.

use ringfort_base::{Page, PageRange, Pages};

use crate::Metadata;
use crate::frames::Frames;

/// The lengths of a growing window. They are prime so that a program which strides through a
/// sparse table does not land on the page just past a window, and pass for a dense one.
const STEPS: [Pages; 5] = [Pages(3), Pages(13), Pages(61), Pages(251), Pages(509)];
/// A window is at most this many times the run behind it.
const GROWTH: u64 = 4;

/// How far to look on each side of a fault for signs that a range is being filled in no order.
const NEIGHBOURHOOD: Pages = Pages(256);
/// The sign is one separate run in every `CROWDED` pages, and `MARGIN` runs more. A table that
/// stays sparser than that would be mostly waste, and the margin keeps its chance clusters from
/// passing for a crowd: at half the density, about one fault in a million meets one.
const CROWDED: u64 = 8;
const MARGIN: u64 = 10;

/// The longest range that is committed before its first fault.
const SMALL_RANGE: Pages = Pages(512);
/// The pages that may be committed early for each page of a window that finished its mapping.
const CREDIT_PER_PAGE: u64 = 32;
/// Credit is capped at this, plus 1/16 of live memory, which bounds what a change of habit wastes.
const BASE_CREDIT: Pages = Pages(512);

/// A fault on a page that is mapped and not committed.
#[derive(Clone, Copy)]
pub(crate) struct Miss {
    pub page: Page,
    /// The mapping around the page.
    pub mapping: PageRange,
    /// The uncommitted pages around it, within the mapping.
    pub gap: PageRange,
    pub stack: bool,
}

impl Miss {
    /// Whether the program seems to be moving down: it is a stack, or there is no other way.
    fn is_downward(self) -> bool {
        let at_top = self.page + Pages(1) == self.gap.end();
        self.stack || (at_top && self.page > self.gap.start())
    }

    /// Up to `len` pages from the fault onwards.
    pub fn window(self, len: Pages) -> PageRange {
        if self.is_downward() {
            self.gap.below(self.page + Pages(1)).last(len)
        } else {
            self.gap.from_page(self.page).first(len)
        }
    }

    /// The committed pages of the mapping that lead up to the fault without a break.
    fn run_behind(self, frames: &Frames<impl Metadata>) -> Pages {
        let behind = if self.is_downward() {
            self.mapping.from_page(self.page + Pages(1)).pages().next()
        } else {
            self.mapping.below(self.page).pages().next_back()
        };
        let committed = behind.filter(|&page| !self.gap.contains(page));
        committed.map_or(Pages::ZERO, |page| frames.runs().at(page).0.intersect(self.mapping).len())
    }

    /// The pages around the fault, if earlier faults crowd either side of it. This is a sequential
    /// test: the denser they lie, the fewer it takes.
    fn crowded(self, frames: &Frames<impl Metadata>) -> Option<PageRange> {
        let below = self.mapping.below(self.page).last(NEIGHBOURHOOD);
        let above = self.mapping.from_page(self.page).first(NEIGHBOURHOOD);
        let downwards = frames.committed(below).rev().map(|run| self.page - run.start());
        let upwards = frames.committed(above).map(|run| run.end() - self.page);
        (is_crowd(downwards) || is_crowd(upwards))
            .then(|| PageRange::new(below.start(), above.end()))
    }
}

/// Whether runs that end at these distances from a fault, nearest first, make a crowd.
fn is_crowd(distances: impl Iterator<Item = Pages>) -> bool {
    (1..).zip(distances).any(|(runs, distance)| runs >= MARGIN + distance.0 / CROWDED)
}

/// The windows of `auto`.
#[derive(Default)]
pub(crate) struct Predictor {
    /// The pages that may be committed with no fault. When it is spent, the next small mapping is
    /// left to fault, which shows whether the program still uses all that it maps.
    credit: Pages,
}

impl Predictor {
    /// The pages to commit for a fault.
    pub fn window(&mut self, miss: Miss, frames: &Frames<impl Metadata>) -> PageRange {
        let allowed = Pages(miss.run_behind(frames).0 * GROWTH);
        let Some(len) = STEPS.into_iter().rfind(|&step| step <= allowed + Pages(1)) else {
            return miss.crowded(frames).unwrap_or(PageRange::single(miss.page));
        };
        let window = miss.window(len);
        if window.end() == miss.mapping.end() && !miss.is_downward() {
            let cap = BASE_CREDIT + Pages(frames.census().live.0 / 16);
            self.credit = cap.min(self.credit + Pages(window.len().0 * CREDIT_PER_PAGE));
        }
        window
    }

    /// Whether to commit a range that is becoming accessible, without waiting for its faults.
    pub fn commits_early(&mut self, range: PageRange, frames: &Frames<impl Metadata>) -> bool {
        if range.len() > SMALL_RANGE {
            return false;
        }
        let missing = frames.gaps(range).map(PageRange::len).sum();
        let affordable = missing <= self.credit;
        if affordable {
            self.credit -= missing;
        }
        affordable
    }
}
