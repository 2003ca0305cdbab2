//! The pages of mapped files that are in trusted memory. It only keeps the books.

use ringfort_stores::{Counters, Layout};

use crate::memory::{List, PAGE, Region};

/// The end of a list.
const NONE: u32 = u32::MAX;

/// A page of an open file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Page {
    pub file: usize,
    pub number: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub page: Option<Page>,
    /// Whether it may differ from the file. It does for as long as it has writers.
    pub dirty: bool,
    pins: u32,
    writers: u32,
    recent: bool,
    /// The next frame in its chain, or the next free one.
    next: u32,
    /// The frames before and after it among those of its file.
    siblings: [u32; 2],
}

pub struct Frames {
    pub bytes: Region,
    /// Those that have ever been used.
    used: List<Frame>,
    count: usize,
    chains: List<u32>,
    /// For each file, its first frame.
    firsts: List<u32>,
    free: u32,
    hand: usize,
    misses: u64,
    evictions: u64,
    writebacks: u64,
}

fn some(link: u32) -> Option<usize> {
    (link != NONE).then_some(link as usize)
}

fn link(frame: usize) -> u32 {
    frame.try_into().expect("a cache has fewer frames")
}

impl Frames {
    pub fn new(count: usize) -> Option<Self> {
        // First, since the chains of a cache that is far too large would themselves fill memory.
        let bytes = Region::new(count * PAGE)?;
        let mut chains = List::new();
        (0..count.next_power_of_two()).for_each(|_| chains.push(NONE));
        Some(Self {
            bytes,
            used: List::new(),
            count,
            chains,
            firsts: List::new(),
            free: NONE,
            hand: 0,
            misses: 0,
            evictions: 0,
            writebacks: 0,
        })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn layout(&self) -> Layout {
        Layout { frames: self.count, cache_base: self.bytes.address(), storage_base: 0 }
    }

    pub fn get(&self, frame: usize) -> Frame {
        self.used[frame]
    }

    /// The frame at an address, if it is one of these.
    #[inline]
    pub fn at(&self, address: usize) -> Option<usize> {
        Some(address.wrapping_sub(self.bytes.address()) / PAGE).filter(|&frame| frame < self.count)
    }

    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "it is a hash")]
    fn chain(&self, page: Page) -> usize {
        (page.number as usize).wrapping_add(page.file.wrapping_mul(0x9e37_79b9))
            & (self.chains.len() - 1)
    }

    #[inline]
    pub fn find(&self, page: Page) -> Option<usize> {
        let first = some(self.chains[self.chain(page)]);
        core::iter::successors(first, |&frame| some(self.used[frame].next))
            .find(|&frame| self.used[frame].page == Some(page))
    }

    pub fn first_of(&self, file: usize) -> Option<usize> {
        some(*self.firsts.get(file)?)
    }

    /// The next frame of the same file.
    pub fn after(&self, frame: usize) -> Option<usize> {
        some(self.used[frame].siblings[1])
    }

    /// A frame without a page, for [`Self::enter`], which sets its links.
    pub fn take_free(&mut self) -> Option<usize> {
        if let Some(frame) = some(self.free) {
            self.free = self.used[frame].next;
            return Some(frame);
        }
        (self.used.len() < self.count).then(|| {
            self.used.push(Frame::default());
            self.used.len() - 1
        })
    }

    /// Moves the clock's hand by one frame, and returns that if it is fit to be evicted.
    pub fn tick(&mut self) -> Option<usize> {
        self.hand = (self.hand + 1) % self.used.len();
        let frame = &mut self.used[self.hand];
        (frame.pins == 0 && !core::mem::take(&mut frame.recent)).then_some(self.hand)
    }

    pub fn enter(&mut self, frame: usize, page: Page) {
        while self.firsts.len() <= page.file {
            self.firsts.push(NONE);
        }
        let chain = self.chain(page);
        let next = core::mem::replace(&mut self.chains[chain], link(frame));
        let after = core::mem::replace(&mut self.firsts[page.file], link(frame));
        if let Some(after) = some(after) {
            self.used[after].siblings[0] = link(frame);
        }
        let siblings = [NONE, after];
        self.used[frame] =
            Frame { page: Some(page), dirty: false, next, siblings, ..self.used[frame] };
        self.misses += 1;
    }

    /// Frees a frame that has no pins, whatever is in it.
    pub fn evict(&mut self, frame: usize) {
        let Frame { page, next, siblings: [before, after], .. } = self.used[frame];
        let page = page.expect("the frame is in use");
        let chain = self.chain(page);
        let mut earlier =
            core::iter::successors(some(self.chains[chain]), |&it| some(self.used[it].next));
        match earlier.find(|&it| self.used[it].next == link(frame)) {
            Some(earlier) => self.used[earlier].next = next,
            None => self.chains[chain] = next,
        }
        match some(before) {
            Some(before) => self.used[before].siblings[1] = after,
            None => self.firsts[page.file] = after,
        }
        if let Some(after) = some(after) {
            self.used[after].siblings[0] = before;
        }
        self.used[frame].page = None;
        self.used[frame].next = core::mem::replace(&mut self.free, link(frame));
        self.evictions += 1;
    }

    /// Returns the frame's address.
    #[inline]
    pub fn pin(&mut self, frame: usize, write: bool) -> usize {
        let state = &mut self.used[frame];
        state.pins += 1;
        state.writers += u32::from(write);
        state.dirty |= write;
        self.bytes.address() + frame * PAGE
    }

    #[inline]
    pub fn unpin(&mut self, frame: usize, write: bool) {
        let state = &mut self.used[frame];
        state.pins -= 1;
        state.writers -= u32::from(write);
        state.recent = true;
    }

    pub fn was_saved(&mut self, frame: usize) {
        self.used[frame].dirty = self.used[frame].writers > 0;
        self.writebacks += 1;
    }

    pub fn forget_pins(&mut self) {
        self.used.iter_mut().for_each(|frame| (frame.pins, frame.writers) = (0, 0));
    }

    pub fn counters(&self, report: &mut Counters) {
        report(c"misses", self.misses);
        report(c"evictions", self.evictions);
        report(c"writebacks", self.writebacks);
        report(c"frames", self.count as u64);
        report(c"page_size", PAGE as u64);
    }
}
