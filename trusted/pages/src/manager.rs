//! The manager's interface, and the lock that makes it safe under threads.

use ringfort_base::{Page, PageRange, Pages, Perm};
use spin::mutex::SpinMutex;

use crate::frames::{Epoch, Frame, Frames};
use crate::layout::{Area, Layout};
use crate::window::Predictor;
use crate::{Backend, Base, Census, Error, MAX_SPAN, Metadata, Place, Policy, Usage};

/// Manages one range of an enclave's addresses.
///
/// One lock covers each whole request, the back end's work included, so that looking a page up and
/// accepting it are one step. The lock is not re-entrant: the stack and the metadata that a
/// request runs on must be committed already.
///
/// Memory that is unmapped but still committed (in the pool, or kept) does not fault.
pub struct Manager<B, M: Metadata>(pub(crate) SpinMutex<State<B, M>>);

pub(crate) struct State<B, M: Metadata> {
    pub backend: B,
    pub policy: Policy,
    pub layout: Layout<M>,
    pub frames: Frames<M>,
    pub predictor: Predictor,
    pub now: Epoch,
    pub peak_live: Pages,
    /// The same, without filled mappings.
    pub peak_data: Pages,
}

impl<B: Backend, M: Metadata> Manager<B, M> {
    /// A manager of `span`. The loader has added its lowest [`Policy::pool`] pages, readable and
    /// writable (and executable, for `static`), and no others.
    ///
    /// # Errors
    ///
    /// The span is empty, is longer than [`MAX_SPAN`] or is shorter than the pool, or the metadata
    /// is too small to start with.
    pub fn new(
        span: PageRange,
        policy: Policy,
        backend: B,
        mut metadata: M,
    ) -> Result<Self, Error> {
        let pool = policy.pool(span.len());
        if span.is_empty() || span.len() > MAX_SPAN || pool > span.len() {
            return Err(Error::BadRange);
        }
        let mut frames = Frames::new(span, &mut metadata)?;
        frames.reserve_cut()?;
        let perm = if policy.base == Base::Static { Perm::all() } else { Perm::RW };
        frames.change(span.first(pool), None, Some(Frame::pooled(perm)));
        Ok(Self(SpinMutex::new(State {
            backend,
            policy,
            layout: Layout::new(span, &mut metadata)?,
            frames,
            predictor: Predictor::default(),
            now: 0,
            peak_live: Pages::ZERO,
            peak_data: Pages::ZERO,
        })))
    }

    /// Maps zeroes, and returns where.
    ///
    /// # Errors
    ///
    /// A bad range; no room, memory or metadata; or a host that refuses.
    pub fn map(&self, place: Place, perm: Perm, usage: Usage) -> Result<PageRange, Error> {
        self.0.lock().map(place, perm.effective(), usage)
    }

    /// Holds addresses for later fixed mappings, as for a heap that grows and shrinks at its end.
    /// They are otherwise like unmapped ones, so this costs nothing even inside the pool.
    ///
    /// # Errors
    ///
    /// A bad range, or no room or metadata.
    pub fn reserve(&self, place: Place) -> Result<PageRange, Error> {
        let mut state = self.0.lock();
        let (range, origin) = state.layout.place(place, false)?;
        state.vacate(range, Area::Reserved(origin)).map(|()| range)
    }

    /// Frees whatever is mapped or reserved in `range`. Pages that the host will not take back are
    /// kept.
    ///
    /// # Errors
    ///
    /// A bad range, or no metadata for the pieces of what it cuts.
    pub fn unmap(&self, range: PageRange) -> Result<(), Error> {
        let mut state = self.0.lock();
        state.layout.check(range)?;
        state.vacate(range, Area::Free)
    }

    /// Changes the permissions of `range`, and keeps its contents.
    ///
    /// # Errors
    ///
    /// A range that is not all mapped; no memory or metadata; or a host that refuses.
    pub fn protect(&self, range: PageRange, perm: Perm) -> Result<(), Error> {
        self.0.lock().protect(range, perm.effective())
    }

    /// Makes `range` read as zeroes, as `MADV_DONTNEED` does, and frees what the policy allows.
    ///
    /// # Errors
    ///
    /// A range that is not all mapped, or no metadata.
    pub fn discard(&self, range: PageRange) -> Result<(), Error> {
        self.0.lock().discard(range)
    }

    /// Handles a fault on `page`, after which the access can be tried again. `page` and `access`
    /// must come from the hardware, not from the host. A fault that another thread has handled, or
    /// that the host made up, changes nothing.
    ///
    /// # Errors
    ///
    /// The access is the program's mistake, or the page cannot be had.
    pub fn fault(&self, page: Page, access: Perm) -> Result<(), Error> {
        self.0.lock().fault(page, access)
    }

    /// Commits `range` now, as `MADV_POPULATE_WRITE` does, so that using it will not fault.
    ///
    /// # Errors
    ///
    /// A range that is not within one accessible mapping; no memory or metadata; or a host that
    /// refuses.
    pub fn populate(&self, range: PageRange) -> Result<(), Error> {
        self.0.lock().populate(range)
    }

    /// Lets time pass, so that `auto` gives back pages that it has kept for too long. Ticks that
    /// come too often cost time, and ticks that never come cost memory.
    pub fn tick(&self) {
        self.0.lock().tick();
    }

    /// The committed pages, by use.
    pub fn census(&self) -> Census {
        self.0.lock().frames.census()
    }
}
