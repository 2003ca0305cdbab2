//! Lazy free: how many freed pages are kept, and how they go back to the host.
//!
//! The highest go first, since placement reuses the lowest. No step here can lose data, so it is
//! safe at any time, and a false tick costs only the time to commit the pages again.

use ringfort_base::{Page, PageRange, Pages, Perm};

use crate::frames::{Contents, Epoch, Frame, LAST_EPOCH};
use crate::manager::State;
use crate::{Backend, Base, DECAY_TICKS, Metadata};

/// Under `auto`, live and kept pages together stay within the peak of live pages plus this part
/// of the peak of data, less what has been wagered on windows. Files do not count as data, or a
/// large runtime would raise the limit for a small program.
const HEADROOM_DIVISOR: u64 = 5;
/// When `auto` is over that limit it gives back this much more, so that the next few faults do not
/// each pay for two exits.
const SLACK: Pages = Pages(256);

impl<B: Backend, M: Metadata> State<B, M> {
    /// The most pages that the policy ever keeps.
    pub fn keep_limit(&self) -> Pages {
        self.policy.keep_limit(self.layout.areas.span().len())
    }

    /// Gives back the kept pages that are over the policy's limits.
    pub fn shed(&mut self) {
        let census = self.frames.census();
        self.peak_live = self.peak_live.max(census.live);
        self.peak_data = self.peak_data.max(census.live.saturating_sub(self.layout.filled()));
        let mut limit = self.keep_limit();
        if self.policy.base == Base::Auto {
            let headroom = Pages(self.peak_data.0 / HEADROOM_DIVISOR);
            let room =
                self.peak_live - census.live + headroom.saturating_sub(self.predictor.wagered());
            if census.kept > room + SLACK {
                limit = limit.min(room);
            }
        }
        self.evict(limit, LAST_EPOCH);
    }

    /// Gives back every kept page. Returns whether there were any.
    pub fn flush(&mut self) -> bool {
        let any = self.frames.census().kept > Pages::ZERO;
        self.evict(Pages::ZERO, LAST_EPOCH);
        any
    }

    pub fn tick(&mut self) {
        if self.policy.base == Base::Auto {
            self.now = LAST_EPOCH.min(self.now + 1);
            if let Some(expired) = self.now.checked_sub(DECAY_TICKS) {
                self.evict(Pages::ZERO, expired);
            }
        }
    }

    /// Gives back pages that were freed by `epoch`, until only `limit` are kept.
    fn evict(&mut self, limit: Pages, epoch: Epoch) {
        let mut below = Page::LIMIT;
        while self.frames.census().kept > limit
            && let Some((whole, frame)) = self.frames.last_kept(epoch, below)
        {
            // With no metadata for a cut, more goes back than had to.
            let excess = self.frames.census().kept - limit;
            let run = if self.frames.reserve_cut().is_ok() { whole.last(excess) } else { whole };
            below = run.start();
            if frame.contents == Contents::Wiped {
                self.release_unused(run, frame);
            } else if !self.release(run, frame) {
                return;
            }
        }
    }

    /// Gives back pages that all are `frame`. Returns whether the host took every one.
    pub fn release(&mut self, run: PageRange, frame: Frame) -> bool {
        let gone = run.first(self.backend.release(run));
        if gone != run && !gone.is_empty() && self.frames.reserve_cut().is_err() {
            self.backend.stop("the host took back part of a range, with no room to record it");
        }
        self.frames.change(gone, Some(frame), None);
        gone == run
    }

    /// Sorts discarded pages into those that the program has written since, which are live again,
    /// and the others, which go back.
    pub fn release_unused(&mut self, range: PageRange, frame: Frame) {
        let mut rest = range;
        while !rest.is_empty() && self.frames.reserve_cut().is_ok() {
            let unused = self.backend.is_zero(rest.start());
            let other = rest.pages().skip(1).find(|&page| self.backend.is_zero(page) != unused);
            let run = other.map_or(rest, |page| rest.below(page));
            rest = rest.from_page(run.end());
            if unused {
                self.release_zeroes(run, frame);
            } else {
                self.frames.change(run, Some(frame), Some(frame.holding(Contents::Live, self.now)));
            }
        }
    }

    /// Gives back pages of a mapping that were zero a moment ago. Another thread may be about to
    /// write to them, so they are made read-only and then read again. Such a thread faults, waits
    /// for the lock, and finds either its page or a new one, with the same zeroes.
    fn release_zeroes(&mut self, run: PageRange, frame: Frame) {
        let frozen = frame.perm - Perm::WRITE;
        let writable = frozen != frame.perm;
        if writable && self.backend.restrict(run, frame.perm, frozen).is_err() {
            return;
        }
        let unused = run.pages().all(|page| self.backend.is_zero(page));
        let gone = run.first(if unused { self.backend.release(run) } else { Pages::ZERO });
        self.frames.change(gone, Some(frame), None);
        if writable && gone != run {
            self.backend.extend(run.from_page(gone.end()), frame.perm);
        }
    }
}
