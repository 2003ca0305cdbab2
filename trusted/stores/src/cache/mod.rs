//! A cache of pages in trusted frames, which threads share without a global lock.

mod backing;
mod clock;
mod directory;
mod lanes;
#[cfg(test)]
mod model;
mod streams;

use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ringfort_abi::pointer::SPAN;

pub use self::backing::Backing;
use self::clock::{Bias, Clock};
pub use self::directory::Sole;
use self::directory::{Directory, Mover, Use};
use self::lanes::{LANES, Lane};
use self::streams::{Ahead, Streams};
use crate::heap::Space;
use crate::raw::frames::Frames;
use crate::raw::lock::Lock;
use crate::{Counters, Fork, Host, Layout, Params};

/// With smaller pages, a page's number would not fit in its frame's state.
const SMALLEST_PAGE: usize = 512;
/// One frame in so many is never promised to pins, so that a miss soon finds an idle one.
const SPARE: usize = 16;

/// What one thread keeps for a [`FrameCache`].
#[derive(Default)]
pub struct CacheThread {
    lane: Option<usize>,
    streams: Streams,
}

/// Keeps the pages of a [`Backing`] in frames of trusted memory.
///
/// A page exists once [`Space::reserve`] has covered it. A pin of a resident page is a look-up and
/// one atomic operation, and an unpin is another.
pub struct FrameCache<B> {
    host: Host,
    backing: B,
    directory: Directory,
    frames: Frames,
    page_shift: u32,
    prefetch: usize,
    clock: Clock,
    lanes: [Lane; LANES],
    threads: AtomicUsize,
    /// The pages that exist.
    pages: AtomicUsize,
    reserving: Lock<()>,
    /// No page from this one up has ever been loaded.
    untouched: AtomicUsize,
    /// A flush saves copies, since the program may be using the frames.
    copy: Lock<Option<&'static mut [u8]>>,
}

impl<B: Backing> FrameCache<B> {
    /// An empty cache, or `None` if there is no memory for it or pages are under 512 bytes.
    pub fn new(params: &Params, backing: B) -> Option<Self> {
        let Params { host, page_size, .. } = *params;
        if page_size < SMALLEST_PAGE {
            return None;
        }
        // The runtime refuses a cache that is too small, and says why. It needs the layout for that.
        let count = (params.cache_size / page_size).max(1);
        Some(Self {
            host,
            backing,
            frames: Frames::new(host, count, page_size)?,
            directory: Directory {
                slots: host.zeros(count)?,
                links: host.zeros(count)?,
                chains: host.zeros((2 * count).next_power_of_two())?,
            },
            page_shift: page_size.ilog2(),
            prefetch: params.prefetch.min(count / SPARE),
            clock: Clock::new(count),
            lanes: Default::default(),
            threads: 0.into(),
            pages: 0.into(),
            reserving: Lock::new(()),
            untouched: 0.into(),
            copy: Lock::new(None),
        })
    }

    /// What lies beneath.
    pub fn backing(&self) -> &B {
        &self.backing
    }

    /// Where the pages are, and how many may be pinned at once. With more, a pin waits for ever.
    pub fn layout(&self) -> Layout {
        let count = self.directory.slots.len();
        Layout {
            frames: count - (count / SPARE).max(1),
            cache_base: self.frames.address(0).addr().get(),
            storage_base: self.backing.base(),
        }
    }

    /// As [`CachedStore::pin`](crate::CachedStore::pin).
    #[inline]
    pub fn pin(&self, thread: &mut CacheThread, page: usize, write: bool) -> Option<NonNull<u8>> {
        match self.directory.try_pin(page, Use::pin(write)) {
            Some(frame) => Some(self.frames.address(frame)),
            None => self.miss(thread, page, write),
        }
    }

    /// Ends a pin that returned this frame.
    #[inline]
    pub fn unpin(&self, frame: NonNull<u8>) {
        self.release(self.frames.number(frame));
    }

    /// Saves the changed pages among these bytes, pinned ones too. They stay resident.
    pub fn flush(&self, bytes: Range<usize>) {
        if bytes.is_empty() {
            return;
        }
        let pages = bytes.start >> self.page_shift..bytes.end.div_ceil(self.page_size());
        let mut trip = self.trip(0);
        let _inside = trip.lane.enter(self.host);
        let mut copy = self.copy.lock(self.host);
        let save = |page| {
            self.directory.hold(page, &mut trip, |resident| {
                let Some((frame, _)) = resident.filter(|(_, state)| state.is_dirty()) else {
                    return;
                };
                let copy = copy.get_or_insert_with(|| {
                    let copy = self.host.trusted(self.page_size());
                    copy.unwrap_or_else(|| self.host.stop("no trusted memory is left for a flush"))
                });
                self.frames.copy(frame, copy);
                self.backing.save(page, copy);
                self.lanes[0].writebacks.fetch_add(1, Relaxed);
            });
        };
        let frames = 0..self.directory.slots.len();
        if pages.len() <= frames.len() {
            pages.for_each(save);
        } else {
            let dirty = frames.map(|frame| self.directory.state(frame)).filter(|s| s.is_dirty());
            dirty.filter_map(directory::State::page).filter(|p| pages.contains(p)).for_each(save);
        }
    }

    /// Takes a step of a `fork`, and has the backing take it.
    pub fn fork(&self, phase: Fork) {
        if phase != Fork::Prepare {
            self.backing.fork(phase);
        }
        if phase == Fork::Child {
            self.directory.forget_pins();
        }
        // Hits go on meanwhile. Each is one atomic operation, which the child undoes.
        self.reserving.fork(self.host, phase);
        self.lanes.iter().for_each(|lane| lane.fork(self.host, phase));
        if phase == Fork::Prepare {
            self.backing.fork(phase);
        }
    }

    /// Reports the cache's statistics, and the backing's.
    pub fn counters(&self, report: &mut Counters) {
        let total = |counter: fn(&Lane) -> &AtomicUsize| {
            self.lanes.iter().map(|lane| counter(lane).load(Relaxed) as u64).sum()
        };
        report(c"misses", total(|lane| &lane.misses));
        report(c"zero_fills", total(|lane| &lane.zero_fills));
        report(c"prefetches", total(|lane| &lane.prefetches));
        report(c"evictions", total(|lane| &lane.evictions));
        report(c"writebacks", total(|lane| &lane.writebacks));
        report(c"frames", self.directory.slots.len() as u64);
        report(c"page_size", self.page_size() as u64);
        self.backing.counters(report);
    }

    #[inline(never)]
    fn miss(&self, thread: &mut CacheThread, page: usize, write: bool) -> Option<NonNull<u8>> {
        if page >= self.pages.load(Acquire) {
            return None;
        }
        // The page is on its way from memory while a frame is found for it.
        self.clock.expect(&self.directory, page);
        self.backing.expect(page);
        let lane = *thread.lane.get_or_insert_with(|| self.threads.fetch_add(1, Relaxed) % LANES);
        let mut trip = self.trip(lane);
        let _inside = trip.lane.enter(self.host);

        let ahead = thread.streams.miss(page, self.prefetch);
        let bias = if ahead.is_some() { Bias::Sequential } else { Bias::Random };
        let frame = self.directory.pin(page, Use::pin(write), &mut trip, || {
            self.clock.choose(&self.directory, page, self.hand(lane), bias)
        });
        if let Some(ahead) = ahead {
            self.fetch_ahead(page, ahead, lane);
        }
        Some(self.frames.address(frame))
    }

    /// Never waits for a frame: it gives up.
    fn fetch_ahead(&self, from: usize, ahead: Ahead, lane: usize) {
        let exists = self.pages.load(Acquire);
        let next = |page: &usize| page.checked_add_signed(ahead.step).filter(|&next| next < exists);
        let run = core::iter::successors(next(&from), next).take(ahead.pages);
        let mut absent = run.filter(|&page| self.directory.find(page).is_none()).peekable();
        let mut trip = self.trip(lane);
        while let Some(page) = absent.next() {
            if let Some(&following) = absent.peek() {
                self.backing.expect(following);
            }
            let frame = self.clock.choose(&self.directory, page, self.hand(lane), Bias::Sequential);
            if !frame.is_some_and(|f| self.directory.bring(page, f, Use::Prefetch, &mut trip)) {
                return;
            }
            trip.lane.prefetches.fetch_add(1, Relaxed);
        }
    }

    #[inline]
    fn release(&self, frame: usize) {
        self.clock.touch(&self.directory, frame);
        assert!(self.directory.unpin(frame), "an unpin without a pin");
    }

    /// Drops what is saved of these pages, and gives `resident` the frame of each that has one.
    fn forget(&self, all: Range<usize>, resident: impl Fn(usize)) {
        let pages = all.start..all.end.min(self.untouched.load(Relaxed));
        let mut trip = self.trip(pages.start % LANES);
        let _inside = trip.lane.enter(self.host);
        let mut forget = |page| {
            self.directory.hold(page, &mut trip, |found| {
                self.backing.forget(page);
                if let Some((frame, _)) = found {
                    resident(frame);
                }
            });
        };
        let frames = 0..self.directory.slots.len();
        if pages.len() <= frames.len() {
            return pages.for_each(forget);
        }
        // A page that leaves its frame before the first sweep finds it is found by the second.
        let present = frames.filter_map(|frame| self.directory.state(frame).page());
        present.filter(|page| pages.contains(page)).for_each(&mut forget);
        let from = |page| self.backing.first_saved(page..pages.end);
        core::iter::successors(from(pages.start), |page| from(page + 1)).for_each(forget);
        self.backing.vacated(all);
    }

    /// Zeroes bytes within one page. Its pin is brief, and a spare frame is always left for it.
    #[inline]
    fn clear(&self, bytes: Range<usize>) {
        if bytes.is_empty() {
            return;
        }
        let (page, within) = (bytes.start >> self.page_shift, bytes.start & (self.page_size() - 1));
        let frame = self.directory.try_pin(page, Use::Write).unwrap_or_else(|| {
            let mut thread = CacheThread { lane: Some(page % LANES), ..CacheThread::default() };
            self.frames.number(self.miss(&mut thread, page, true).expect("the page is reserved"))
        });
        self.frames.clear(frame, within..within + bytes.len());
        self.release(frame);
    }

    /// The pages that lie wholly within these bytes.
    fn whole_pages(&self, bytes: &Range<usize>) -> Range<usize> {
        (bytes.start + self.page_size() - 1) >> self.page_shift..bytes.end >> self.page_shift
    }

    /// Each lane has a hand of its own, which moves on with each of its misses.
    fn hand(&self, lane: usize) -> usize {
        self.lanes[lane].misses.load(Relaxed) + lane * self.directory.slots.len() / LANES
    }

    fn trip(&self, lane: usize) -> Trip<'_, B> {
        Trip { cache: self, lane: &self.lanes[lane], turns: 0 }
    }

    fn page_size(&self) -> usize {
        1 << self.page_shift
    }
}

impl<B: Backing> Space for FrameCache<B> {
    fn reserve(&self, bytes: usize) -> bool {
        let pages = bytes.div_ceil(self.page_size());
        let _reserving = self.reserving.lock(self.host);
        if pages <= self.pages.load(Relaxed) {
            return true;
        }
        let reserved = bytes as u64 <= SPAN && self.backing.reserve(pages);
        if reserved {
            self.pages.store(pages, Release);
        }
        reserved
    }

    /// A resident page keeps its frame, since a thread may have it pinned and use it again.
    fn discard(&self, bytes: Range<usize>) {
        self.forget(self.whole_pages(&bytes), |frame| Clock::abandon(&self.directory, frame));
    }

    /// Only a page that is partly outside the bytes is brought in.
    #[inline]
    fn zero(&self, bytes: Range<usize>) {
        let whole = self.whole_pages(&bytes);
        if whole.start > whole.end {
            return self.clear(bytes);
        }
        self.clear(bytes.start..whole.start << self.page_shift);
        self.clear(whole.end << self.page_shift..bytes.end);
        if !whole.is_empty() {
            self.forget(whole, |frame| self.frames.clear(frame, 0..self.page_size()));
        }
    }
}

/// One call's dealings with the backing.
struct Trip<'a, B> {
    cache: &'a FrameCache<B>,
    lane: &'a Lane,
    turns: u32,
}

impl<B: Backing> Mover for Trip<'_, B> {
    fn load(&mut self, page: usize, frame: &mut Sole) {
        let cache = self.cache;
        if page >= cache.untouched.load(Relaxed) {
            cache.untouched.fetch_max(page + 1, Relaxed);
        }
        cache.clock.tick(self.lane.misses.fetch_add(1, Relaxed));
        cache.clock.touch(&cache.directory, frame.frame());
        let bytes = cache.frames.bytes(frame);
        if !cache.backing.load(page, bytes) {
            self.lane.zero_fills.fetch_add(1, Relaxed);
            bytes.fill(0);
        }
    }

    fn evict(&mut self, page: usize, frame: &mut Sole, dirty: bool) {
        self.lane.evictions.fetch_add(1, Relaxed);
        if dirty {
            self.lane.writebacks.fetch_add(1, Relaxed);
            self.cache.backing.save(page, self.cache.frames.bytes(frame));
        }
    }

    fn wait(&mut self) {
        self.cache.host.wait(&mut self.turns);
    }
}
