//! Map, unmap, protect, discard, fault and populate, each as: check, do what can fail and can be
//! undone, then do the rest. So a refused request changes nothing.

use ringfort_base::{Page, PageRange, Pages, Perm};

use crate::frames::Contents;
use crate::layout::{Area, Mapping};
use crate::manager::State;
use crate::window::Miss;
use crate::{Backend, Base, Error, Metadata, Place, Usage};

impl<B: Backend, M: Metadata> State<B, M> {
    pub fn map(&mut self, place: Place, perm: Perm, usage: Usage) -> Result<PageRange, Error> {
        let (range, origin) = self.layout.place(place, place.is_sparse(perm, usage))?;
        self.reserve_for(range)?;
        let replaces = matches!(place, Place::Fixed(_));
        let now = self.commits_now(range, perm, usage);
        // There is no point in narrowing pages that are about to go back to the host.
        let dropped = replaces && !now && self.keep_limit() == Pages::ZERO;
        let narrowed = if dropped { range.intersect(self.pool()) } else { range };
        self.prepare(now.then_some(range), self.policy.batches(), narrowed, perm)?;

        if replaces {
            self.retire(range);
            if !now {
                self.shed();
            }
        }
        self.settle(range, perm, Contents::Live);
        self.layout.set(range, Area::Mapped(Mapping { origin, perm, usage }));
        self.shed();
        Ok(range)
    }

    /// Replaces `range` by an area that is not mapped.
    pub fn vacate(&mut self, range: PageRange, area: Area) -> Result<(), Error> {
        self.reserve_for(range)?;
        self.layout.set(range, area);
        self.retire(range);
        self.shed();
        Ok(())
    }

    pub fn protect(&mut self, range: PageRange, perm: Perm) -> Result<(), Error> {
        self.layout.check_mapped(range)?;
        self.reserve_for(range)?;
        let (_, first) = self.layout.mapping_at(range.start())?;
        let usage = if first.usage == Usage::Stack { Usage::Stack } else { Usage::Ordinary };
        let opens = !self.policy.is_lazy() || first.perm == Perm::NONE;
        let now = opens && self.commits_now(range, perm, usage);
        self.prepare(now.then_some(range), self.policy.batches(), range, perm)?;

        self.settle(range, perm, Contents::Live);
        let mut rest = range;
        while let Some((piece, Area::Mapped(old))) = self.layout.areas.next(&mut rest) {
            self.layout.set(piece, Area::Mapped(Mapping { perm, ..old }));
        }
        self.shed();
        Ok(())
    }

    pub fn discard(&mut self, range: PageRange) -> Result<(), Error> {
        self.layout.check_mapped(range)?;
        self.frames.reserve_for(range)?;

        self.retire(range);
        // An eager policy promises that accessible pages never fault, so it cannot let them go.
        let wiped = if self.policy.is_lazy() {
            self.shed();
            Contents::Wiped
        } else {
            Contents::Live
        };
        let mut rest = range;
        while let Some((piece, Area::Mapped(mapping))) = self.layout.areas.next(&mut rest) {
            self.settle(piece, mapping.perm, wiped);
        }
        self.shed();
        Ok(())
    }

    pub fn fault(&mut self, page: Page, access: Perm) -> Result<(), Error> {
        let (range, mapping) = self.layout.mapping_at(page)?;
        if mapping.perm == Perm::NONE || !mapping.perm.contains(access) {
            return Err(Error::Forbidden);
        }
        let (gap, None) = self.frames.runs().at(page) else {
            // Accepting this page again would let the host swap it for zeroes.
            return Ok(());
        };
        let stack = mapping.usage == Usage::Stack;
        let miss = Miss { page, mapping: range, gap: gap.intersect(range), stack };
        let window = match self.policy.demand {
            Some(len) => miss.window(Pages(len.get().into())),
            None => self.predictor.window(miss, &self.frames, self.peak_data),
        };
        let alone = PageRange::single(page);
        self.commit_window(window, mapping.perm).or_else(|error| {
            if window == alone { Err(error) } else { self.commit_window(alone, mapping.perm) }
        })
    }

    pub fn populate(&mut self, range: PageRange) -> Result<(), Error> {
        match self.layout.mapping_at(self.layout.check(range)?.start())? {
            (whole, _) if !whole.covers(range) => Err(Error::NotMapped),
            (_, Mapping { perm: Perm::NONE, .. }) => Err(Error::Forbidden),
            (_, mapping) => self.commit_window(range, mapping.perm),
        }
    }

    fn commit_window(&mut self, window: PageRange, perm: Perm) -> Result<(), Error> {
        self.frames.reserve_for(window)?;
        self.prepare(Some(window), true, window, perm)?;
        self.settle(window, perm, Contents::Live);
        self.shed();
        Ok(())
    }

    /// Whether to commit a range that is getting `perm`, instead of waiting for its faults.
    fn commits_now(&mut self, range: PageRange, perm: Perm, usage: Usage) -> bool {
        let predicted = self.policy.base == Base::Auto && self.policy.demand.is_none();
        match usage {
            _ if perm == Perm::NONE => false,
            Usage::Filled => true,
            Usage::Ordinary if predicted => self.predictor.commits_early(range, &self.frames),
            _ => !self.policy.is_lazy(),
        }
    }

    fn reserve_for(&mut self, range: PageRange) -> Result<(), Error> {
        self.layout.areas.reserve_for(range)?;
        self.frames.reserve_for(range)
    }

    fn pool(&self) -> PageRange {
        let span = self.layout.areas.span();
        span.first(self.policy.pool(span.len()))
    }
}
