//! The manager as a cache of freed pages, above a runtime that commits whatever is mapped.
//!
//! Placement, lazy free and decay are those of [`crate::Manager`]: the lowest fit wins, and the
//! highest pages go back first. But the cache reserves no addresses, since in an enclave those can
//! cost as much as pages. It shares its span with others, and steps round what it finds of theirs.
//!
//! Its own pages are all readable and writable. One that is to be anything else is first
//! *disowned*, which leaves it as it is and makes it somebody else's. That is always safe: the
//! page only goes back to the runtime when it is freed, instead of being kept.

use ringfort_base::{Page, PageRange, Pages};

use crate::layout::Area;
use crate::{Base, DECAY_TICKS, Error, Layout, MAX_SPAN, Metadata, Place, Policy, RunMap, Value};

/// The runtime below a [`Cache`].
pub trait Supplier {
    /// Maps zeroes at exactly `range`, readable and writable, and replaces nothing.
    ///
    /// # Errors
    ///
    /// [`Error::NoRoom`] if those addresses cannot be had, and otherwise [`Error::NoMemory`].
    fn map(&mut self, range: PageRange) -> Result<(), Error>;

    /// Unmaps whatever is in `range`.
    ///
    /// # Errors
    ///
    /// It is still mapped.
    fn unmap(&mut self, range: PageRange) -> Result<(), Error>;
}

/// Pages that a cache has handed out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "stale pages hold old data"]
pub struct Taken {
    /// All of them.
    pub range: PageRange,
    /// The part that may hold old data. The caller wipes it, and needs no lock for that.
    pub stale: PageRange,
}

/// What a cache holds, and what it has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    /// In use now.
    pub live: Pages,
    /// The most that were ever in use.
    pub peak: Pages,
    /// Free now, and kept.
    pub kept: Pages,
    /// Had from the runtime.
    pub added: Pages,
    /// Kept, and then handed out again.
    pub reused: Pages,
    /// Kept, and then given back to the runtime.
    pub removed: Pages,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Use {
    /// Not mapped, or somebody else's.
    #[default]
    Absent,
    Live,
    /// Since this tick, which is less than `u32::MAX`.
    Kept(u32),
}

impl Value for Use {
    /// The longer a page has been kept, the more it weighs.
    fn weight(self, _: Pages) -> u32 {
        if let Self::Kept(since) = self { u32::MAX - since } else { 0 }
    }
}

/// Hands out pages, and keeps those that come back. The caller supplies any lock.
///
/// Each method that takes a range refuses one that is empty or leaves the span, and may find no
/// metadata. Then it has changed nothing.
pub struct Cache<S, M: Metadata> {
    supplier: S,
    /// Holds the addresses that are live, or known to be somebody else's.
    layout: Layout<M>,
    pages: RunMap<Use, M>,
    ledger: Ledger,
    /// `None` stands for the peak.
    limit: Option<Pages>,
    decays: bool,
    now: u32,
}

#[expect(clippy::missing_errors_doc, reason = "the type lists the errors that all share")]
impl<S: Supplier, M: Metadata> Cache<S, M> {
    /// An empty cache with the policy `auto`, in a span of at most [`MAX_SPAN`].
    pub fn new(span: PageRange, supplier: S, mut metadata: M) -> Result<Self, Error> {
        if span.is_empty() || span.len() > MAX_SPAN {
            return Err(Error::BadRange);
        }
        let (layout, pages) =
            (Layout::new(span, &mut metadata)?, RunMap::new(span, &mut metadata)?);
        Ok(Self {
            supplier,
            layout,
            pages,
            ledger: Ledger::default(),
            limit: None,
            decays: true,
            now: 0,
        })
    }

    /// Follows a policy that [`crate::Route::Preload`] honours, in an enclave of `size`.
    pub fn follow(&mut self, policy: Policy, size: Pages) {
        self.decays = policy.base == Base::Auto;
        self.limit = (!self.decays || policy.keep.is_some()).then(|| policy.keep_limit(size));
        self.shed();
    }

    /// Hands out the lowest `len` pages that are free. It fails for want of memory only after every
    /// kept page has gone back.
    pub fn take(&mut self, len: Pages) -> Result<Taken, Error> {
        let mut stride = Pages(1);
        loop {
            let (range, _) = self.layout.place(Place::Anywhere(len), false)?;
            match self.claim(range) {
                Err(Error::NoMemory) if self.flush() => {}
                Err(Error::NoRoom) => {
                    // The runtime does not say how far the obstacle reaches, so the steps double.
                    let obstacle = self.pages.runs(range).find(|&(_, used)| used == Use::Absent);
                    let (gap, _) = obstacle.ok_or(Error::NoRoom)?;
                    let skipped = self.pages.at(gap.start()).0.from_page(gap.start()).first(stride);
                    self.layout.hold(Place::Fixed(skipped), false)?;
                    stride = MAX_SPAN.min(stride + stride);
                }
                result => return result,
            }
        }
    }

    /// Hands out exactly `range`, if all of it is free, so that a neighbour can grow.
    pub fn take_at(&mut self, range: PageRange) -> Result<Taken, Error> {
        let is_free = |(_, area)| area == Area::Free;
        if !self.layout.areas.runs(self.layout.check(range)?).all(is_free) {
            return Err(Error::NoRoom);
        }
        self.claim(range)
    }

    /// Makes `range`, which the caller has just had from the runtime, live as if it had been taken.
    pub fn adopt(&mut self, range: PageRange) -> Result<(), Error> {
        self.cede(range)?;
        self.ledger.added += range.len();
        self.set(range, Use::Live);
        Ok(())
    }

    /// Frees `range`, as `munmap` does. Live pages are kept as far as the policy allows, and
    /// anything else is unmapped, which the runtime may refuse.
    pub fn give(&mut self, range: PageRange) -> Result<(), Error> {
        let mut rest = self.prepare(range)?;
        while let Some((run, used)) = self.pages.next(&mut rest) {
            match used {
                Use::Absent => self.supplier.unmap(run)?,
                Use::Live => self.set(run, Use::Kept(self.now)),
                Use::Kept(_) => {}
            }
            self.layout.free(run)?;
        }
        self.shed();
        Ok(())
    }

    /// Disowns the live pages in `range`.
    pub fn disown(&mut self, range: PageRange) -> Result<(), Error> {
        let mut rest = self.prepare(range)?;
        while let Some((run, used)) = self.pages.next(&mut rest) {
            if used == Use::Live {
                self.set(run, Use::Absent);
            }
        }
        Ok(())
    }

    /// Notes that the runtime has mapped `range` for somebody else, in place of whatever was there.
    pub fn cede(&mut self, range: PageRange) -> Result<(), Error> {
        self.prepare(range)?;
        self.layout.hold(Place::Fixed(range), false)?;
        self.set(range, Use::Absent);
        Ok(())
    }

    /// Notes that the runtime has unmapped `range`.
    pub fn vacate(&mut self, range: PageRange) -> Result<(), Error> {
        self.prepare(range)?;
        self.layout.free(range)?;
        self.set(range, Use::Absent);
        Ok(())
    }

    /// Gives back the kept pages in `range`, so that the runtime sees it as the program does.
    pub fn clear(&mut self, range: PageRange) -> Result<(), Error> {
        let mut rest = self.prepare(range)?;
        while let Some((run, used)) = self.pages.next(&mut rest) {
            if let Use::Kept(_) = used {
                self.release(run)?;
            }
        }
        Ok(())
    }

    /// Gives back every kept page. Returns whether any went.
    pub fn flush(&mut self) -> bool {
        let before = self.ledger.kept;
        self.evict(Pages::ZERO, self.now);
        self.ledger.kept < before
    }

    /// Lets `ticks` pass. Under `auto`, pages that have been kept for too long go back.
    pub fn tick(&mut self, ticks: u32) {
        if self.decays {
            self.now = self.now.saturating_add(ticks).min(u32::MAX - 1);
            if let Some(expired) = self.now.checked_sub(DECAY_TICKS) {
                self.evict(Pages::ZERO, expired);
            }
        }
    }

    /// Whether all of `range` is live.
    pub fn owns(&self, range: PageRange) -> bool {
        self.layout.check(range).is_ok()
            && self.pages.runs(range).all(|(_, used)| used == Use::Live)
    }

    /// Its figures.
    pub fn ledger(&self) -> Ledger {
        self.ledger
    }

    /// The most pages that may be kept now.
    pub fn limit(&self) -> Pages {
        self.limit.unwrap_or(self.ledger.peak)
    }

    /// The runtime.
    pub fn supplier(&mut self) -> &mut S {
        &mut self.supplier
    }

    /// Checks `range`, and makes room for any changes to it.
    fn prepare(&mut self, range: PageRange) -> Result<PageRange, Error> {
        self.layout.areas.reserve_for(self.layout.check(range)?)?;
        self.pages.reserve_for(range)?;
        Ok(range)
    }

    /// Makes a free range live. If that fails, the pages that it did get count as kept.
    fn claim(&mut self, range: PageRange) -> Result<Taken, Error> {
        let mut rest = self.prepare(range)?;
        let (mut stale, mut reused) = (PageRange::default(), Pages::ZERO);
        while let Some((run, used)) = self.pages.next(&mut rest) {
            if used != Use::Absent {
                let start = if stale.is_empty() { run.start() } else { stale.start() };
                (stale, reused) = (PageRange::new(start, run.end()), reused + run.len());
            } else if let Err(error) = self.supplier.map(run) {
                self.shed();
                return Err(error);
            } else {
                self.ledger.added += run.len();
                // The last run needs no such record, since nothing after it can fail.
                if !rest.is_empty() {
                    self.set(run, Use::Kept(self.now));
                }
            }
        }
        self.layout.hold(Place::Fixed(range), false)?;
        self.ledger.reused += reused;
        self.set(range, Use::Live);
        Ok(Taken { range, stale })
    }

    fn shed(&mut self) {
        self.evict(self.limit(), self.now);
    }

    /// Gives back pages that were freed by the tick `freed`, until only `limit` are kept.
    fn evict(&mut self, limit: Pages, freed: u32) {
        let mut below = Page::LIMIT;
        while self.ledger.kept > limit
            && let Some((whole, _)) = self.pages.last_weighing(u32::MAX - freed, below)
        {
            // With no metadata for a cut, more goes back than had to.
            let excess = self.ledger.kept - limit;
            let run = if self.pages.reserve(1).is_ok() { whole.last(excess) } else { whole };
            below = whole.start();
            // Pages that the runtime will not take back stay kept, and others go in their place.
            _ = self.release(run);
        }
    }

    fn release(&mut self, run: PageRange) -> Result<(), Error> {
        self.supplier.unmap(run)?;
        self.ledger.removed += run.len();
        self.set(run, Use::Absent);
        Ok(())
    }

    fn set(&mut self, range: PageRange, new: Use) {
        let Ledger { live, peak, kept, .. } = &mut self.ledger;
        for (run, old) in self.pages.runs(range) {
            match old {
                Use::Absent => {}
                Use::Live => *live -= run.len(),
                Use::Kept(_) => *kept -= run.len(),
            }
        }
        match new {
            Use::Absent => {}
            Use::Live => *live += range.len(),
            Use::Kept(_) => *kept += range.len(),
        }
        *peak = (*peak).max(*live);
        self.pages.set(range, new);
    }
}
