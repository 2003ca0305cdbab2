//! Runs the real directory under loom, which tries the schedules of its threads and the values that
//! weak memory lets each load see.

use std::panic::catch_unwind;
use std::sync::atomic::Ordering::{self, Relaxed};

use loom::cell::{Cell, UnsafeCell};
use loom::sync::atomic::AtomicUsize;
use loom::thread;

use self::Step::{Flush, Prefetch, Read, Write};
use super::directory::{DIRTY, Directory, Mover, Slot, Sole, Use, Word};

const THREADS: usize = 3;
const PAGES: usize = 3;

// How the atomics behave.
/// As Rust promises: a load may see an old value. The search is far longer.
const WEAK: u8 = 0;
/// A load sees the latest value, but orders no more than it asks to. The rest are like this.
const FRESH: u8 = 1;
// Seeded bugs, as controls.
const TORN_EXCHANGE: u8 = 2;
const RELAXED_UNPIN: u8 = 3;
const RELAXED_STORE: u8 = 4;
const HIT_LEAVES_CLEAN: u8 = 5;

struct Checked<const MODE: u8>(AtomicUsize);

impl<const MODE: u8> Word for Checked<MODE> {
    fn load(&self, order: Ordering) -> usize {
        if MODE == WEAK { self.0.load(order) } else { self.0.fetch_add(0, order) }
    }

    fn store(&self, value: usize, order: Ordering) {
        // Loom orders plain stores only partly, and so would let a thread spin on one for ever.
        self.0.swap(value, if MODE == RELAXED_STORE { Relaxed } else { order });
    }

    fn subtract(&self, value: usize, order: Ordering) -> usize {
        self.0.fetch_sub(value, if MODE == RELAXED_UNPIN { Relaxed } else { order })
    }

    fn exchange(&self, old: usize, new: usize, order: Ordering) -> Result<usize, usize> {
        match MODE {
            TORN_EXCHANGE => match self.load(Ordering::Acquire) {
                found if found == old => Ok(self.0.swap(new, Ordering::AcqRel)),
                found => Err(found),
            },
            HIT_LEAVES_CLEAN => self.0.compare_exchange(old, new & (old | !DIRTY), order, Relaxed),
            _ => self.0.compare_exchange(old, new, order, Relaxed),
        }
    }
}

/// A page's number, and how often each thread has written it.
type Contents = (usize, [usize; THREADS]);

struct Frame {
    /// Pins use it together, and a load or an eviction alone. Loom fails any two that are unordered.
    right: UnsafeCell<()>,
    contents: std::cell::Cell<Contents>,
}

struct World<const MODE: u8> {
    directory: Directory<Checked<MODE>>,
    frames: Vec<Frame>,
    saved: [Cell<Contents>; PAGES],
}

impl<const MODE: u8> Mover for &World<MODE> {
    fn load(&mut self, page: usize, frame: &mut Sole) {
        let frame = &self.frames[frame.frame()];
        frame.right.with_mut(|_| frame.contents.set(self.saved[page].get()));
    }

    fn evict(&mut self, page: usize, frame: &mut Sole, dirty: bool) {
        let frame = &self.frames[frame.frame()];
        let contents = frame.right.with_mut(|_| frame.contents.replace((PAGES, [0; THREADS])));
        if dirty {
            self.saved[page].set(contents);
        }
    }

    fn wait(&mut self) {
        thread::yield_now();
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Read(usize),
    Write(usize),
    Prefetch(usize),
    Flush(usize),
}

impl<const MODE: u8> World<MODE> {
    /// All pages share one chain, so every step can collide with every other.
    fn new(frames: usize) -> Self {
        let word = |_| Checked(AtomicUsize::new(0));
        let slot = |frame| Slot { state: word(frame), last_used: 0.into() };
        let frame = |_| Frame { right: UnsafeCell::new(()), contents: (PAGES, [0; _]).into() };
        Self {
            directory: Directory {
                slots: (0..frames).map(slot).collect::<Vec<_>>().leak(),
                links: (0..frames).map(word).collect::<Vec<_>>().leak(),
                chains: vec![word(0)].leak(),
            },
            frames: (0..frames).map(frame).collect(),
            saved: std::array::from_fn(|page| Cell::new((page, [0; _]))),
        }
    }

    /// Pins a page, adds to the thread's count in it, and returns all the counts.
    fn visit(mut self: &Self, thread: usize, page: usize, write: bool) -> [usize; THREADS] {
        let mut victims = (0..self.frames.len()).cycle().skip(thread);
        let number = self.directory.pin(page, Use::pin(write), &mut self, || victims.next());
        let frame = &self.frames[number];
        let (found, mut counts) = frame.right.with(|_| frame.contents.get());
        assert_eq!(found, page, "a pin led to another page");
        counts[thread] += usize::from(write);
        frame.contents.set((page, counts));
        assert!(self.directory.unpin(number));
        counts
    }

    fn take(mut self: &Self, thread: usize, step: Step) {
        match step {
            Read(page) | Write(page) => _ = self.visit(thread, page, step == Write(page)),
            Prefetch(page) => _ = self.directory.bring(page, 0, Use::Prefetch, &mut self),
            Flush(page) => self.directory.hold(page, &mut { self }, |resident| {
                // Like a discard, it writes the backing even if the page is not resident.
                let dirty = resident.filter(|(_, state)| state.is_dirty());
                let saved = self.saved[page].get();
                self.saved[page].set(dirty.map_or(saved, |(at, _)| self.frames[at].contents.get()));
            }),
        }
    }
}

/// Takes `first`, and then each of `steps` in a thread of its own, in every schedule that has at
/// most so many preemptions. No write may be lost.
fn check<const MODE: u8>(frames: usize, first: Step, steps: &[Step], preemptions: usize) {
    let steps = steps.to_vec();
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let world: &World<MODE> = Box::leak(Box::new(World::new(frames)));
        world.take(0, first);
        let spawn = |(id, &step)| thread::spawn(move || world.take(id, step));
        let others: Vec<_> = steps.iter().enumerate().skip(1).map(spawn).collect();
        world.take(0, steps[0]);
        for other in others {
            other.join().unwrap();
        }
        for page in 0..PAGES {
            let mut expected = [0; THREADS];
            expected[0] = usize::from(first == Write(page));
            for (id, &step) in steps.iter().enumerate() {
                expected[id] += usize::from(step == Write(page));
            }
            assert_eq!(world.visit(0, page, false), expected, "{frames}, {first:?}, {steps:?}");
        }
    });
}

fn check_pairs<const MODE: u8>(preemptions: usize) {
    const STEPS: [Step; 6] = [Read(0), Write(0), Write(1), Prefetch(2), Flush(0), Flush(1)];
    for (frames, first) in [(2, Read(0)), (2, Write(0)), (1, Write(0))] {
        for (index, &one) in STEPS.iter().enumerate() {
            for &other in &STEPS[index..] {
                check::<MODE>(frames, first, &[other, one], preemptions);
            }
        }
    }
}

fn full() -> bool {
    std::env::var_os("RINGFORT_FULL_TESTS").is_some()
}

#[test]
fn any_two_steps_at_once_lose_no_write_and_never_race() {
    check_pairs::<FRESH>(if full() { 3 } else { 2 });
}

#[test]
fn a_look_up_that_sees_old_values_does_no_harm() {
    check::<WEAK>(1, Write(0), &[Prefetch(1), Write(0)], 1);
    check::<WEAK>(2, Read(0), &[Write(1), Write(1)], 1);
    if full() {
        check_pairs::<WEAK>(1);
    }
}

/// Only one of them can wait for long: loom would let two that wait take turns for ever.
#[test]
fn a_page_can_leave_and_come_back_beneath_a_look_up() {
    check::<FRESH>(2, Write(0), &[Write(0), Prefetch(1), Prefetch(0)], 1);
}

#[test]
fn the_checker_catches_each_seeded_bug() {
    assert!(catch_unwind(|| check_pairs::<TORN_EXCHANGE>(2)).is_err());
    assert!(catch_unwind(|| check_pairs::<RELAXED_UNPIN>(2)).is_err());
    assert!(catch_unwind(|| check_pairs::<RELAXED_STORE>(2)).is_err());
    assert!(catch_unwind(|| check_pairs::<HIT_LEAVES_CLEAN>(2)).is_err());
}
