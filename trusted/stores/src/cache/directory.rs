//! Which page is in which frame, and who may use it. This is all of the cache's synchronisation.
//!
//! Each frame has one word of state: its page, its pins, `DIRTY` and `BUSY`. A hash table of
//! chains, each with its own lock, finds the frame. A look-up without the lock is only a hint; the
//! exchange that pins the frame checks the page again. What holds at all times:
//!
//! - a page is in at most one frame, and stays there while it is pinned;
//! - a page is in its chain from before it is loaded until after it is saved;
//! - one thread at a time loads, saves or holds a page: the one that set its frame `BUSY`, or that
//!   locked its chain and did not find it;
//! - a thread that has a frame `BUSY` waits only for chains, and one with a chain waits for nothing.
//!
//! The code is generic over its atomic word, so that a model checker can run it as it is.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

use crate::raw::memory::{prefetch, zeroed};

const PINS: usize = (1 << 24) - 1;
/// The frame may differ from the backing. Set by the pin, so it is set before any write.
pub(super) const DIRTY: usize = 1 << 24;
/// No pin can be added.
const BUSY: usize = 1 << 25;
/// Above these bits is the page's number plus one, or zero.
const PAGE_SHIFT: u32 = 26;

/// In the head of a chain. The other bits are a link.
const LOCKED: usize = 1;
const END: usize = 0;

/// The operations of [`AtomicUsize`] that the directory uses.
pub trait Word: Sync + 'static {
    fn load(&self, order: Ordering) -> usize;
    fn store(&self, value: usize, order: Ordering);
    fn subtract(&self, value: usize, order: Ordering) -> usize;
    /// Compares and exchanges. A failure is `Relaxed`.
    fn exchange(&self, old: usize, new: usize, order: Ordering) -> Result<usize, usize>;
}

impl Word for AtomicUsize {
    #[inline]
    fn load(&self, order: Ordering) -> usize {
        self.load(order)
    }

    #[inline]
    fn store(&self, value: usize, order: Ordering) {
        self.store(value, order);
    }

    #[inline]
    fn subtract(&self, value: usize, order: Ordering) -> usize {
        self.fetch_sub(value, order)
    }

    #[inline]
    fn exchange(&self, old: usize, new: usize, order: Ordering) -> Result<usize, usize> {
        self.compare_exchange(old, new, order, Relaxed)
    }
}

/// What the directory has done to frames, and how it waits.
pub trait Mover {
    /// Fills the frame with the page.
    fn load(&mut self, page: usize, frame: &mut Sole);
    /// Empties the frame of the page.
    fn evict(&mut self, page: usize, frame: &mut Sole, dirty: bool);
    /// One turn of waiting for another thread.
    fn wait(&mut self);
}

/// Proof that a frame is one thread's alone. Only this module makes one.
pub struct Sole(usize);

impl Sole {
    pub fn frame(&self) -> usize {
        self.0
    }
}

/// Why a page is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    /// For later: it is not pinned.
    Prefetch,
}

impl Use {
    #[inline]
    pub fn pin(write: bool) -> Self {
        if write { Self::Write } else { Self::Read }
    }

    #[inline]
    fn applied_to(self, state: usize) -> usize {
        match self {
            Self::Read => state + 1,
            Self::Write => (state + 1) | DIRTY,
            Self::Prefetch => state,
        }
    }
}

/// A frame's state at some moment.
#[derive(Clone, Copy)]
pub struct State(usize);

impl State {
    #[inline]
    pub fn page(self) -> Option<usize> {
        (self.0 >> PAGE_SHIFT).checked_sub(1)
    }

    /// Whether the frame could be taken for another page.
    #[inline]
    pub fn is_idle(self) -> bool {
        self.0 & (PINS | BUSY) == 0
    }

    pub fn is_dirty(self) -> bool {
        self.0 & DIRTY != 0
    }

    #[inline]
    fn offers(self, page: usize) -> bool {
        self.page() == Some(page) && self.0 & BUSY == 0
    }
}

zeroed! {
    /// What a pin and an unpin touch.
    pub struct Slot<W> {
        pub state: W,
        /// For the replacement policy. Nothing here depends on it.
        pub last_used: AtomicUsize,
    }
}

/// All zeros in each slice is an empty directory.
pub struct Directory<W: 'static = AtomicUsize> {
    pub slots: &'static [Slot<W>],
    /// The link from each frame to the next in its chain.
    pub links: &'static [W],
    /// A power of two of them.
    pub chains: &'static [W],
}

impl<W: Word> Directory<W> {
    #[inline]
    pub fn state(&self, frame: usize) -> State {
        State(self.slots[frame].state.load(Relaxed))
    }

    /// The page's frame. Unless the chain is locked, the answer may be out of date either way.
    #[inline]
    pub fn find(&self, page: usize) -> Option<usize> {
        let mut link = self.chain(page).load(Relaxed);
        // Frames that move meanwhile could lead us round for ever.
        for _ in 0..self.slots.len() {
            let frame = follow(link)?;
            if self.state(frame).page() == Some(page) {
                return Some(frame);
            }
            link = self.links[frame].load(Relaxed);
        }
        None
    }

    /// Pins the page if it is resident and ready. Never waits.
    #[inline]
    pub fn try_pin(&self, page: usize, wanted: Use) -> Option<usize> {
        self.find(page).filter(|&frame| self.pin_in(frame, page, wanted))
    }

    /// Pins the page. If it must be loaded, `victim` proposes frames until one can be had.
    pub fn pin(
        &self,
        page: usize,
        wanted: Use,
        mover: &mut impl Mover,
        mut victim: impl FnMut() -> Option<usize>,
    ) -> usize {
        loop {
            let frame = match self.find(page) {
                Some(frame) => self.pin_in(frame, page, wanted).then_some(frame),
                None => victim().filter(|&frame| self.bring(page, frame, wanted, mover)),
            };
            match frame {
                Some(frame) => return frame,
                None => mover.wait(),
            }
        }
    }

    /// Returns false if the frame had no pin.
    #[inline]
    pub fn unpin(&self, frame: usize) -> bool {
        self.slots[frame].state.subtract(1, Release) & PINS != 0
    }

    /// Loads the page into the frame, unless the frame is in use or the page is in another.
    pub fn bring(&self, page: usize, frame: usize, wanted: Use, mover: &mut impl Mover) -> bool {
        let word = &self.slots[frame].state;
        let old = self.state(frame);
        if !old.is_idle() || word.exchange(old.0, old.0 | BUSY, Acquire).is_err() {
            return false;
        }
        let mut sole = Sole(frame);
        if let Some(leaving) = old.page() {
            prefetch(self.chain(leaving));
            prefetch(&self.links[frame]);
            mover.evict(leaving, &mut sole, old.is_dirty());
            self.unlink(leaving, frame, mover);
            word.store(BUSY, Relaxed);
        }

        let chain = self.chain(page);
        let head = lock(chain, mover);
        if self.find(page).is_some() {
            chain.store(head, Release);
            word.store(0, Release);
            return false;
        }
        let new = (page + 1) << PAGE_SHIFT;
        word.store(new | BUSY, Relaxed);
        self.links[frame].store(head, Relaxed);
        chain.store(link_to(frame), Release);

        mover.load(page, &mut sole);
        word.store(wanted.applied_to(new), Release);
        true
    }

    /// Runs `act` while the page cannot be loaded, saved, held or pinned anew, and gives it the
    /// page's frame and state if it has any. `act` must leave nothing that needs saving: the page
    /// is clean afterwards, unless an older pin may still write it.
    pub fn hold(
        &self,
        page: usize,
        mover: &mut impl Mover,
        act: impl FnOnce(Option<(usize, State)>),
    ) {
        let chain = self.chain(page);
        loop {
            let head = lock(chain, mover);
            let Some(frame) = self.find(page) else {
                act(None);
                return chain.store(head, Release);
            };
            chain.store(head, Release);

            let word = &self.slots[frame].state;
            let old = self.state(frame);
            let new = if old.is_idle() { old.0 & !DIRTY } else { old.0 };
            if old.offers(page) && word.exchange(old.0, new | BUSY, Acquire).is_ok() {
                act(Some((frame, old)));
                word.subtract(BUSY, Release);
                return;
            }
            mover.wait();
        }
    }

    /// For a forked child, which has one thread.
    pub fn forget_pins(&self) {
        for slot in self.slots {
            let state = slot.state.load(Relaxed);
            if state & PINS != 0 {
                slot.state.store(state & !PINS, Relaxed);
            }
        }
    }

    #[inline]
    fn pin_in(&self, frame: usize, page: usize, wanted: Use) -> bool {
        let mut state = self.state(frame);
        while state.offers(page) && state.0 & PINS != PINS {
            match self.slots[frame].state.exchange(state.0, wanted.applied_to(state.0), Acquire) {
                Ok(_) => return true,
                Err(changed) => state = State(changed),
            }
        }
        false
    }

    fn unlink(&self, page: usize, frame: usize, mover: &mut impl Mover) {
        let chain = self.chain(page);
        let head = lock(chain, mover);
        let after = self.links[frame].load(Relaxed);
        if head == link_to(frame) {
            return chain.store(after, Release);
        }
        let mut link = head;
        while let Some(earlier) = follow(link) {
            link = self.links[earlier].load(Relaxed);
            if link == link_to(frame) {
                self.links[earlier].store(after, Relaxed);
                break;
            }
        }
        chain.store(head, Release);
    }

    /// Neighbouring pages have neighbouring chains, and pages a power of two apart do not collide.
    #[inline]
    fn chain(&self, page: usize) -> &W {
        let lap = page >> self.chains.len().trailing_zeros();
        let index = page.wrapping_add(lap.wrapping_mul(0x9e37_79b9));
        &self.chains[index & self.chains.len().wrapping_sub(1)]
    }
}

/// Locks a chain and returns its head. Storing a head unlocks it.
fn lock(chain: &impl Word, mover: &mut impl Mover) -> usize {
    loop {
        let head = chain.load(Relaxed);
        if head & LOCKED == 0 && chain.exchange(head, head | LOCKED, Acquire).is_ok() {
            return head;
        }
        mover.wait();
    }
}

#[inline]
fn link_to(frame: usize) -> usize {
    (frame + 1) << 1
}

#[inline]
fn follow(link: usize) -> Option<usize> {
    (link & !LOCKED != END).then(|| (link >> 1) - 1)
}
