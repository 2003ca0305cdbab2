//! The trusted record of which pages are committed, with what permissions, holding what.

use ringfort_base::{Page, PageRange, Pages, Perm};

use crate::{Error, Metadata, RunMap, Value};

/// A time, in ticks from the host. Nothing but speed and memory may depend on it.
pub(crate) type Epoch = u32;

/// The last epoch. It leaves every kept page a weight above zero.
pub(crate) const LAST_EPOCH: Epoch = Epoch::MAX - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    /// The data of the mapping that it is in.
    Live,
    /// Zeroes, committed by the request in progress, which may yet give it back.
    Fresh,
    /// What an earlier mapping or the host left there. It is wiped before it can be reached
    /// through a mapping.
    Stale,
    /// Discarded and wiped where it stands. The program may have used it since, unseen.
    Wiped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    /// What the hardware allows.
    pub perm: Perm,
    pub contents: Contents,
    /// Added at load, and never given back.
    pub pooled: bool,
    /// When a kept page was freed. Zero for other pages, so that their runs join.
    since: Epoch,
}

impl Frame {
    pub const FRESH: Self =
        Self { perm: Perm::RW, contents: Contents::Fresh, pooled: false, since: 0 };

    /// A page added at load. It is not measured, so the host chose its contents.
    pub const fn pooled(perm: Perm) -> Self {
        Self { perm, contents: Contents::Stale, pooled: true, since: 0 }
    }

    /// The same page, holding `contents` from `now` on.
    pub fn holding(self, contents: Contents, now: Epoch) -> Self {
        let frame = Self { contents, since: 0, ..self };
        if frame.is_kept() { Self { since: now, ..frame } } else { frame }
    }

    pub fn with_perm(self, perm: Perm) -> Self {
        Self { perm, ..self }
    }

    /// Whether the page is committed only in the hope that it will be used again.
    pub fn is_kept(self) -> bool {
        !self.pooled && matches!(self.contents, Contents::Stale | Contents::Wiped)
    }
}

impl Value for Option<Frame> {
    /// The longer a page has been kept, the more it weighs.
    fn weight(self, _: Pages) -> u32 {
        self.filter(|frame| frame.is_kept()).map_or(0, |frame| Epoch::MAX - frame.since)
    }
}

/// The committed pages, by use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Pages that hold a mapping's data.
    pub live: Pages,
    /// Freed pages that are kept for reuse.
    pub kept: Pages,
    /// Pages of the pool that are not in use.
    pub spare: Pages,
}

impl Census {
    /// All committed pages.
    pub fn committed(self) -> Pages {
        self.live + self.kept + self.spare
    }

    fn tally(&mut self, frame: Frame) -> &mut Pages {
        match frame.contents {
            _ if frame.is_kept() => &mut self.kept,
            Contents::Stale => &mut self.spare,
            _ => &mut self.live,
        }
    }
}

pub(crate) struct Frames<M: Metadata> {
    runs: RunMap<Option<Frame>, M>,
    census: Census,
}

impl<M: Metadata> Frames<M> {
    pub fn new(span: PageRange, metadata: &mut M) -> Result<Self, Error> {
        Ok(Self { runs: RunMap::new(span, metadata)?, census: Census::default() })
    }

    pub fn census(&self) -> Census {
        self.census
    }

    /// The runs of pages; `None` where they are not committed.
    pub fn runs(&self) -> &RunMap<Option<Frame>, M> {
        &self.runs
    }

    /// Takes the first committed run off the front of `rest`.
    pub fn next_committed(&self, rest: &mut PageRange) -> Option<(PageRange, Frame)> {
        core::iter::from_fn(|| self.runs.next(rest)).find_map(|(run, frame)| Some((run, frame?)))
    }

    /// The runs in `range` that are committed.
    pub fn committed(&self, range: PageRange) -> impl DoubleEndedIterator<Item = PageRange> {
        self.runs.runs(range).filter_map(|(run, frame)| frame.map(|_| run))
    }

    /// The runs in `range` that are not committed.
    pub fn gaps(&self, range: PageRange) -> impl Iterator<Item = PageRange> {
        self.runs.runs(range).filter_map(|(run, frame)| frame.is_none().then_some(run))
    }

    /// The shortest part of `range` that holds all its gaps, if it has any.
    pub fn missing(&self, range: PageRange) -> Option<PageRange> {
        self.gaps(range).reduce(|low, high| PageRange::new(low.start(), high.end()))
    }

    /// The highest run of kept pages that starts below `limit` and was freed by `epoch`.
    pub fn last_kept(&self, epoch: Epoch, limit: Page) -> Option<(PageRange, Frame)> {
        let (run, frame) = self.runs.last_weighing(Epoch::MAX - epoch, limit)?;
        Some((run.below(limit), frame?))
    }

    /// Makes room to change every run of `range`.
    pub fn reserve_for(&mut self, range: PageRange) -> Result<(), Error> {
        Ok(self.runs.reserve_for(range)?)
    }

    /// Makes room to cut one run in three in the middle of a request, and leaves the room that
    /// the request reserved for its own ends.
    pub fn reserve_cut(&mut self) -> Result<(), Error> {
        Ok(self.runs.reserve(4)?)
    }

    /// Records that the pages of `run`, which were all `old`, are now `new`.
    pub fn change(&mut self, run: PageRange, old: Option<Frame>, new: Option<Frame>) {
        if run.is_empty() || old == new {
            return;
        }
        if let Some(frame) = old {
            *self.census.tally(frame) -= run.len();
        }
        if let Some(frame) = new {
            *self.census.tally(frame) += run.len();
        }
        self.runs.set(run, new);
    }
}
