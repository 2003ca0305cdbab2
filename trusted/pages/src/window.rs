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
/// It is prime for the same reason.
const NEIGHBOURHOOD: Pages = Pages(251);
/// The sign is one separate run in every `DENSE` pages, and `MARGIN` runs more. A table that stays
/// sparser than that would be mostly waste, and the margin keeps its chance clusters from counting.
const DENSE: u64 = 8;
const MARGIN: u64 = 10;
/// One run in every `THIN` pages is enough for a wager. A table on its way to being full looks
/// just like one that will stay sparse, so all wagers together are held to a part of the data.
const THIN: u64 = 64;
const WAGER_DIVISOR: u64 = 8;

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

    fn neighbourhood(self) -> PageRange {
        let below = self.mapping.below(self.page).last(NEIGHBOURHOOD);
        PageRange::new(below.start(), self.mapping.from_page(self.page).first(NEIGHBOURHOOD).end())
    }

    /// How closely earlier faults crowd this one, on its busier side.
    fn crowd(self, frames: &Frames<impl Metadata>) -> Crowd {
        let around = self.neighbourhood();
        let below = frames.committed(around.below(self.page)).rev();
        let above = frames.committed(around.from_page(self.page));
        Crowd::of(below.map(|run| self.page - run.start()))
            .max(Crowd::of(above.map(|run| run.end() - self.page)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Crowd {
    Absent,
    Thin,
    Dense,
}

impl Crowd {
    /// Judges the runs that end at these distances from a fault, nearest first. This is a
    /// sequential test: the closer they lie, the fewer it takes.
    fn of(distances: impl Iterator<Item = Pages>) -> Self {
        let mut crowd = Self::Absent;
        for (runs, distance) in (1..).zip(distances) {
            if runs >= MARGIN + distance.0 / DENSE {
                return Self::Dense;
            } else if runs >= MARGIN + distance.0 / THIN {
                crowd = Self::Thin;
            }
        }
        crowd
    }
}

/// The windows of `auto`.
#[derive(Default)]
pub(crate) struct Predictor {
    /// The pages that may be committed with no fault. When it is spent, the next small mapping is
    /// left to fault, which shows whether the program still uses all that it maps.
    credit: Pages,
    wagered: Pages,
}

impl Predictor {
    /// The pages that were committed on thin evidence, and may never be used.
    pub fn wagered(&self) -> Pages {
        self.wagered
    }

    /// The pages to commit for a fault, in a program whose data has peaked at `data`.
    pub fn window(&mut self, miss: Miss, frames: &Frames<impl Metadata>, data: Pages) -> PageRange {
        let allowed = Pages(miss.run_behind(frames).0 * GROWTH);
        let Some(len) = STEPS.into_iter().rfind(|&step| step <= allowed + Pages(1)) else {
            return self.scattered(miss, frames, data);
        };
        let window = miss.window(len);
        if window.end() == miss.mapping.end() && !miss.is_downward() {
            let cap = BASE_CREDIT + Pages(frames.census().live.0 / 16);
            self.credit = cap.min(self.credit + Pages(window.len().0 * CREDIT_PER_PAGE));
        }
        window
    }

    /// The pages to commit for a fault that continues no run.
    fn scattered(&mut self, miss: Miss, frames: &Frames<impl Metadata>, data: Pages) -> PageRange {
        let around = miss.neighbourhood();
        match miss.crowd(frames) {
            Crowd::Dense => around,
            Crowd::Thin if self.wagered + around.len() <= Pages(data.0 / WAGER_DIVISOR) => {
                self.wagered += frames.gaps(around).map(PageRange::len).sum();
                around
            }
            Crowd::Thin | Crowd::Absent => PageRange::single(miss.page),
        }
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
