//! Chooses the frame that a page goes to.
//!
//! A page's *home* is its number modulo the number of frames. Pages at home lie side by side in
//! whatever order they came, so the CPU's own prefetcher keeps working across them. A page goes
//! home if that is empty, else to a frame that has never been used. Once there is none, a clock
//! with several hands finds a frame that has long been idle, and the page still goes home unless
//! the frame there was used much more recently than that one.
//!
//! Time passes only with misses. Everything here is a hint, which the directory checks.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::directory::Directory;
use crate::raw::memory::prefetch;

const HANDS: usize = 8;
/// A hand moves on by one frame with each miss, and asks for the state of the frame this far ahead.
const LEAD: usize = 4;
/// About how often the time changes while as many pages come in as there are frames.
const TICKS_PER_TURN: usize = 256;

/// How far a page insists on going home: the hands' frame must be this many times as old.
#[derive(Clone, Copy)]
pub enum Bias {
    Random = 2,
    Sequential = 16,
}

#[repr(align(64))]
pub struct Clock {
    /// Every unpin reads it, so it must change seldom.
    now: AtomicUsize,
    /// The frames below this have been used.
    unused: AtomicUsize,
    frames: usize,
    /// The distance between hands. It shares no factor with `frames`, so enough hands reach all.
    stride: usize,
    /// A power of two.
    misses_per_tick: usize,
}

impl Clock {
    pub fn new(frames: usize) -> Self {
        // At the golden ratio, any number of hands are spread evenly.
        let mut stride = frames * 618 / 1000;
        while gcd(stride, frames) != 1 {
            stride += 1;
        }
        let misses_per_tick = (frames / TICKS_PER_TURN).next_power_of_two();
        Self { now: 1.into(), unused: 0.into(), frames, stride, misses_per_tick }
    }

    /// Notes that the frame is in use now.
    #[inline]
    pub fn touch(&self, directory: &Directory, frame: usize) {
        directory.slots[frame].last_used.store(self.now.load(Relaxed), Relaxed);
    }

    /// Notes that nobody wants what the frame holds.
    pub fn abandon(directory: &Directory, frame: usize) {
        directory.slots[frame].last_used.store(0, Relaxed);
    }

    /// Notes a miss, which has this number in its thread's count.
    #[inline]
    pub fn tick(&self, miss: usize) {
        if miss & (self.misses_per_tick - 1) == 0 {
            self.now.fetch_add(1, Relaxed);
        }
    }

    /// A hint that a frame is about to be chosen for the page.
    #[inline]
    pub fn expect(&self, directory: &Directory, page: usize) {
        prefetch(&directory.slots[page % self.frames]);
    }

    /// An idle frame for the page, or `None` if there was none. The first hand is at `hand`.
    pub fn choose(
        &self,
        directory: &Directory,
        page: usize,
        hand: usize,
        bias: Bias,
    ) -> Option<usize> {
        let home = page % self.frames;
        if is_empty(directory, home) {
            return Some(home);
        }
        if let Some(frame) = self.unused(directory) {
            return Some(frame);
        }
        let now = self.now.load(Relaxed);
        let age = |frame: usize| {
            let last_used = directory.slots[frame].last_used.load(Relaxed);
            let age = if last_used == 0 { usize::MAX } else { now.saturating_sub(last_used) };
            directory.state(frame).is_idle().then_some(age)
        };

        let mut oldest = None;
        let mut frame = hand % self.frames;
        for tried in 0..self.frames {
            if tried >= HANDS && oldest.is_some() {
                break;
            }
            if let Some(age) = age(frame)
                && oldest.is_none_or(|(most, _)| age > most)
            {
                oldest = Some((age, frame));
            }
            prefetch(&directory.slots[(frame + LEAD).min(self.frames - 1)]);
            frame += self.stride;
            frame -= if frame >= self.frames { self.frames } else { 0 };
        }
        let (most, frame) = oldest?;
        let homely = age(home).is_some_and(|age| age.saturating_mul(bias as usize) >= most);
        Some(if homely { home } else { frame })
    }

    fn unused(&self, directory: &Directory) -> Option<usize> {
        let from = self.unused.load(Relaxed);
        let found = (from..self.frames).find(|&frame| is_empty(directory, frame));
        if from < self.frames {
            self.unused.store(found.unwrap_or(self.frames), Relaxed);
        }
        found
    }
}

fn is_empty(directory: &Directory, frame: usize) -> bool {
    let state = directory.state(frame);
    state.is_idle() && state.page().is_none()
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
