//! The code of the instrumented shared libraries, which may be given store pointers.
//!
//! Signal handlers ask too, so there is no lock. A library is not called before it has been added,
//! nor after it has gone.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::stop::stop;

const MOST: usize = 1024;

/// A slot is free if its `start` is zero, and is empty until its `end` is not.
struct Slot {
    start: AtomicUsize,
    end: AtomicUsize,
}

static SLOTS: [Slot; MOST] =
    [const { Slot { start: AtomicUsize::new(0), end: AtomicUsize::new(0) } }; MOST];
/// No slot beyond these has been used.
static USED: AtomicUsize = AtomicUsize::new(0);

pub fn add(start: usize, end: usize) {
    let claim = |slot: &Slot| slot.start.compare_exchange(0, start, SeqCst, Relaxed).is_ok();
    let Some(index) = SLOTS.iter().position(claim) else {
        stop!("more than {MOST} instrumented libraries are loaded")
    };
    SLOTS[index].end.store(end, Release);
    USED.fetch_max(index + 1, Release);
}

pub fn remove(start: usize) {
    if let Some(slot) = used().iter().find(|slot| slot.start.load(Relaxed) == start) {
        slot.end.store(0, SeqCst);
        slot.start.store(0, SeqCst);
    }
}

pub fn contain(code: usize) -> bool {
    used().iter().any(|slot| {
        let start = slot.start.load(SeqCst);
        // The second look rules out a range made of two libraries' halves.
        (start..slot.end.load(SeqCst)).contains(&code)
            && slot.start.load(SeqCst) == start
            && start != 0
    })
}

fn used() -> &'static [Slot] {
    &SLOTS[..USED.load(Acquire)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_counts_only_while_its_library_is_there() {
        for _ in 0..2 * MOST {
            add(0x1000, 0x2000);
            add(0x5000, 0x6000);
            assert_eq!([0xfff, 0x1000, 0x1fff, 0x2000].map(contain), [false, true, true, false]);
            remove(0x1000);
            assert_eq!([0, 0x1000, 0x5000].map(contain), [false, false, true]);
            remove(0x5000);
        }
    }
}
