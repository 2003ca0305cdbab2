//! The manager's record of committed pages, for a caller that keeps its own map of the addresses.
//!
//! It commits no page twice, and keeps and wipes freed pages as the policy says. It takes every
//! page to be readable and writable, so the caller must [`Pager::release`] one that is anything
//! else, and never [`Pager::free`] or [`Pager::discard`] it.

use ringfort_base::{Page, PageRange, Pages, Perm};

use crate::frames::{Contents, Frame};
use crate::manager::State;
use crate::window::Miss;
use crate::{Backend, Census, Error, Manager, Metadata, Policy};

/// Commits and gives back the pages of a span. The caller supplies any lock, and passes only
/// ranges that are in the span.
pub struct Pager<B, M: Metadata>(State<B, M>);

#[expect(clippy::missing_errors_doc, reason = "any change can be short of metadata; others say so")]
impl<B: Backend, M: Metadata> Pager<B, M> {
    /// A pager with no pages. It takes two tables from `metadata`; the second stays at two nodes.
    pub fn new(span: PageRange, policy: Policy, backend: B, metadata: M) -> Result<Self, Error> {
        Manager::new(span, policy, backend, metadata).map(|manager| Self(manager.0.into_inner()))
    }

    /// The back end.
    pub fn backend(&mut self) -> &mut B {
        &mut self.0.backend
    }

    /// The committed pages, by use.
    pub fn census(&self) -> Census {
        self.0.frames.census()
    }

    /// Whether the policy ever keeps a freed page.
    pub fn keeps(&self) -> bool {
        self.0.keep_limit() > Pages::ZERO
    }

    /// The shortest part of `range` that holds all its pages that are not committed, if any.
    pub fn missing(&self, range: PageRange) -> Option<PageRange> {
        self.0.frames.missing(range)
    }

    /// The first run of pages in `range` that are not committed.
    pub fn first_gap(&self, range: PageRange) -> Option<PageRange> {
        self.0.frames.gaps(range).next()
    }

    /// The uncommitted pages around `page` within `mapping`, and those of them that the policy
    /// commits for a fault. `None` if the page is committed.
    pub fn miss(&self, page: Page, mapping: PageRange, stack: bool) -> Option<[PageRange; 2]> {
        let (gap, None) = self.0.frames.runs().at(page) else { return None };
        let gap = gap.intersect(mapping);
        let len = Pages(self.0.policy.demand.map_or(1, |len| len.get().into()));
        Some([gap, Miss { page, mapping, gap, stack }.window(len)])
    }

    /// Makes every page of `range` live: new ones are added, and freed ones are wiped. If the host
    /// has no memory, even with every kept page given back, it gets the new ones back.
    pub fn commit(&mut self, range: PageRange, batch: bool) -> Result<(), Error> {
        let state = &mut self.0;
        state.frames.reserve_for(range)?;
        let result = state.obtain(range, batch);
        if result.is_ok() {
            state.settle(range, Perm::RW, Contents::Live);
        } else if !state.unfill(range) {
            let mut rest = range;
            while let Some((run, frame)) = state.frames.next_committed(&mut rest) {
                if frame.contents == Contents::Fresh {
                    state.frames.change(run, Some(frame), Some(frame.holding(Contents::Wiped, 0)));
                }
            }
        }
        result
    }

    /// Has `add` commit `range` by some other means, and say how many pages from the start it
    /// gained. Those are live, and are returned. If the range has a committed page, it does nothing.
    pub fn commit_with(
        &mut self,
        range: PageRange,
        add: impl FnOnce(&mut B) -> Pages,
    ) -> Result<PageRange, Error> {
        if self.first_gap(range) != Some(range) {
            return Err(Error::NoRoom);
        }
        self.0.frames.reserve_cut()?;
        let gained = range.first(add(&mut self.0.backend));
        self.0.frames.change(gained, None, Some(Frame::FRESH.holding(Contents::Live, 0)));
        Ok(gained)
    }

    /// Keeps the pages of `range` for whoever commits them next, as far as the policy allows.
    pub fn free(&mut self, range: PageRange) -> Result<(), Error> {
        self.disown(range)?;
        self.0.shed();
        Ok(())
    }

    /// Marks the data in `range` as nobody's, so that [`Self::commit`] wipes it.
    pub fn disown(&mut self, range: PageRange) -> Result<(), Error> {
        self.0.frames.reserve_for(range)?;
        self.0.retire(range);
        Ok(())
    }

    /// As [`Self::free`], for pages that the program may use again unannounced. Those that are
    /// kept are wiped at once.
    pub fn discard(&mut self, range: PageRange) -> Result<(), Error> {
        self.free(range)?;
        self.0.frames.reserve_for(range)?;
        self.0.settle(range, Perm::RW, Contents::Wiped);
        Ok(())
    }

    /// Gives back every page of `range` now. If the host refuses, some may be gone already.
    pub fn release(&mut self, range: PageRange) -> Result<(), Error> {
        self.0.frames.reserve_for(range)?;
        if self.0.release_all(range, |_| true) { Ok(()) } else { Err(Error::HostRefused) }
    }

    /// Gives back the discarded pages in `range` that the program has not written since.
    pub fn release_unused(&mut self, range: PageRange) -> Result<(), Error> {
        self.0.frames.reserve_for(range)?;
        let mut rest = range;
        while let Some((run, frame)) = self.0.frames.next_committed(&mut rest) {
            if frame.contents == Contents::Wiped {
                self.0.release_unused(run, frame);
            }
        }
        let mut runs = self.0.frames.runs().runs(range);
        let refused = runs.any(|(_, frame)| frame.is_some_and(Frame::is_kept));
        if refused { Err(Error::HostRefused) } else { Ok(()) }
    }

    /// Gives back every kept page. Returns whether there were any.
    pub fn flush(&mut self) -> bool {
        self.0.flush()
    }
}
