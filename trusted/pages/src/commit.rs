//! Brings the enclave's pages into line with a mapping: committed, wiped, and with its permissions.

use ringfort_base::{PageRange, Pages, Perm};

use crate::frames::{Contents, Frame};
use crate::manager::State;
use crate::{Backend, Base, Error, Metadata, Refused};

impl<B: Backend, M: Metadata> State<B, M> {
    /// Asks the host for all that it can refuse: the missing pages of `filled`, and no more than
    /// `perm` in `narrowed`. Either both are done or neither is. [`Self::settle`] must follow.
    pub fn prepare(
        &mut self,
        filled: Option<PageRange>,
        batch: bool,
        narrowed: PageRange,
        perm: Perm,
    ) -> Result<(), Error> {
        let Some(range) = filled else {
            return Ok(self.narrow(narrowed, perm)?);
        };
        let result = self.obtain(range, batch).and_then(|()| Ok(self.narrow(narrowed, perm)?));
        if result.is_err() && !self.unfill(range) {
            self.backend.stop("the host would not take back pages that it had just added");
        }
        result
    }

    /// As [`Self::fill`], and if memory runs out, once more without the kept pages.
    pub fn obtain(&mut self, range: PageRange, batch: bool) -> Result<(), Error> {
        match self.fill(range, batch) {
            Err(Error::NoMemory) if self.flush() => self.fill(range, batch),
            result => result,
        }
    }

    /// Commits the missing pages of `range`, as fresh.
    fn fill(&mut self, range: PageRange, batch: bool) -> Result<(), Error> {
        let Some(mut rest) = self.frames.missing(range) else {
            return Ok(());
        };
        self.frames.reserve_cut()?;
        if batch && rest.len() > Pages(1) {
            self.backend.announce(rest);
        }
        while let Some((run, frame)) = self.frames.runs().next(&mut rest) {
            if frame.is_none() {
                self.frames.reserve_cut()?;
                let gained = run.first(self.backend.commit(run));
                self.frames.change(gained, None, Some(Frame::FRESH));
                if gained != run {
                    return Err(Error::NoMemory);
                }
            }
        }
        Ok(())
    }

    /// Gives back the pages that [`Self::fill`] committed. Returns whether the host took them all.
    pub fn unfill(&mut self, range: PageRange) -> bool {
        self.release_all(range, |frame| frame.contents == Contents::Fresh)
    }

    /// Gives back the pages in `range` that are `chosen`, until the host refuses some.
    pub fn release_all(&mut self, range: PageRange, chosen: impl Fn(Frame) -> bool) -> bool {
        let mut rest = range;
        while let Some((run, frame)) = self.frames.next_committed(&mut rest) {
            if chosen(frame) && !self.release(run, frame) {
                return false;
            }
        }
        true
    }

    /// Takes away every permission in `range` that is not in `perm`.
    fn narrow(&mut self, range: PageRange, perm: Perm) -> Result<(), Refused> {
        let perm = self.enforced(perm);
        let mut changed = PageRange::default();
        let mut rest = range;
        while let Some((run, frame)) = self.next_wider(&mut rest, perm) {
            if self.backend.restrict(run, frame.perm, frame.perm & perm).is_err() {
                while let Some((run, frame)) = self.next_wider(&mut changed, perm) {
                    self.backend.extend(run, frame.perm);
                }
                return Err(Refused);
            }
            changed = range.below(run.end());
        }
        while let Some((run, frame)) = self.next_wider(&mut changed, perm) {
            self.frames.change(run, Some(frame), Some(frame.with_perm(frame.perm & perm)));
        }
        Ok(())
    }

    fn next_wider(&self, rest: &mut PageRange, perm: Perm) -> Option<(PageRange, Frame)> {
        let mut committed = core::iter::from_fn(|| self.frames.next_committed(rest));
        committed.find(|(_, frame)| !perm.contains(frame.perm))
    }

    /// Marks the data in `range` as nobody's.
    pub fn retire(&mut self, range: PageRange) {
        let mut rest = range;
        while let Some((run, frame)) = self.frames.next_committed(&mut rest) {
            if matches!(frame.contents, Contents::Live | Contents::Wiped) {
                let stale = frame.holding(Contents::Stale, self.now);
                self.frames.change(run, Some(frame), Some(stale));
            }
        }
    }

    /// Gives the committed pages of `range` to a mapping with `perm`. Stale ones are wiped, and
    /// then count as `wiped`; if the mapping is inaccessible, that can wait.
    pub fn settle(&mut self, range: PageRange, perm: Perm, wiped: Contents) {
        let target = self.enforced(perm);
        let mut rest = range;
        while let Some((run, old)) = self.frames.next_committed(&mut rest) {
            let mut held = old.perm;
            let contents = match old.contents {
                Contents::Stale if perm == Perm::NONE => Contents::Stale,
                Contents::Stale => {
                    held = self.widen(run, held, Perm::RW);
                    self.backend.wipe(run);
                    // Only a page that can be read can later be shown to be unused.
                    if old.pooled || !perm.contains(Perm::READ) { Contents::Live } else { wiped }
                }
                _ => Contents::Live,
            };
            if !target.contains(held) && self.backend.restrict(run, held, held & target).is_err() {
                self.backend.stop("the host refused to protect pages whose contents are gone");
            }
            self.widen(run, held & target, target);
            let new = if contents == old.contents { old } else { old.holding(contents, self.now) };
            self.frames.change(run, Some(old), Some(new.with_perm(target)));
        }
    }

    /// Adds `wanted` to pages that have `held`, and returns what they have then.
    fn widen(&mut self, run: PageRange, held: Perm, wanted: Perm) -> Perm {
        if !held.contains(wanted) {
            self.backend.extend(run, held | wanted);
        }
        held | wanted
    }

    /// What the hardware should allow in a mapping with `perm`.
    fn enforced(&self, perm: Perm) -> Perm {
        if self.policy.base == Base::Static { Perm::all() } else { perm }
    }
}
