//! Each thread's own few free blocks of each class, which it takes and returns without a lock.

use core::arch::{asm, global_asm};
use core::cell::Cell;
use core::ffi::c_void;
use core::iter;

use ringfort_base::{PageRange, Pages};
use spin::Once;

use super::class::{CLASSES, Class};
use super::list::{self, List};
use super::map::{self, Kind};
use super::spare::Spares;
use super::{run, slab};
use crate::pages::{self, Contents};
use crate::runtime::{NO_MEMORY, Outcome};
use crate::units::{self, start};

/// The most frees between two looks at the clock.
const PATIENCE: u32 = 4096;
/// The frees after which a thread that has never allocated gets bins. glibc frees a few blocks after
/// a thread's destructors have run, and bins that were opened then would never be emptied.
const FREES_TO_OPEN: u32 = 32;

/// Zero bytes are that of a new thread.
pub struct Local {
    bins: [Bin; CLASSES],
    spares: Spares,
    stage: Cell<Stage>,
    /// The frees until the next look at the clock, and between the last two.
    countdown: Cell<u32>,
    interval: Cell<u32>,
    second: Cell<u64>,
}

struct Bin {
    blocks: List,
    /// How many more it takes. Always zero unless the bins are open.
    room: Cell<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Stage {
    New = 0,
    Open,
    Ended,
}

// Stable Rust has no thread-local variables without `std`. A preloaded library's are at a fixed
// offset from the thread pointer, so reaching them calls nothing and allocates nothing.
global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".globl ringfort_local",
    ".hidden ringfort_local",
    ".balign 64",
    "ringfort_local: .zero {size}",
    ".popsection",
    size = const size_of::<Local>(),
);

impl Local {
    /// The calling thread's. It is not `Sync`, so the reference cannot outlive the thread.
    #[inline]
    pub fn get() -> &'static Self {
        let address: *const Self;
        // SAFETY: this is the ABI's sequence for the variable above, which starts as zeroes.
        unsafe {
            asm!(
                "mov {0}, qword ptr fs:[0]",
                "add {0}, qword ptr [rip + ringfort_local@GOTTPOFF]",
                out(reg) address,
                options(pure, nomem, nostack),
            );
            &*address
        }
    }

    #[inline]
    pub fn pop(&self, class: Class) -> Option<usize> {
        let bin = &self.bins[class.index()];
        bin.blocks.pop().inspect(|_| bin.room.set(bin.room.get().wrapping_add(1)))
    }

    /// A block of `class`, whose bin is empty.
    pub fn refill(&self, class: Class) -> Outcome {
        self.open();
        if !class.has_slabs() {
            let first = run::take(units::pages(class.size()), Pages(1), Contents::Anything)?
                .first(Pages(1));
            map::set(first, Kind::Small(class, 0));
            return Ok(start(first));
        }
        let bin = &self.bins[class.index()];
        let count = slab::fetch(class, class.batch().min(bin.room.get()).max(1), &bin.blocks)?;
        bin.room.set(bin.room.get() + 1 - count);
        bin.blocks.pop().ok_or(NO_MEMORY)
    }

    /// # Safety
    ///
    /// `block` is of `class`, and nothing uses it.
    #[inline]
    pub unsafe fn push(&self, class: Class, block: usize) {
        let bin = &self.bins[class.index()];
        // SAFETY: the caller's promise.
        unsafe { bin.blocks.push(block) };
        match (bin.room.get().checked_sub(1), self.countdown.get().checked_sub(1)) {
            (Some(room), Some(countdown)) => {
                bin.room.set(room);
                self.countdown.set(countdown);
            }
            _ => self.tidy(class),
        }
    }

    /// A large block of about `len` pages, if the thread has just freed one.
    pub fn take_large(&self, len: Pages) -> Option<usize> {
        self.open();
        self.spares.take(len).map(run::mark)
    }

    /// # Safety
    ///
    /// `block` is a large one that nothing uses.
    pub unsafe fn free_large(&self, block: PageRange) {
        map::set(block.first(Pages(1)), Kind::Foreign);
        // SAFETY: the caller's promise.
        unsafe {
            if self.stage.get() != Stage::Open {
                return run::discard(block);
            }
            self.spares.put(block);
        }
        match self.countdown.get().checked_sub(1) {
            Some(countdown) => self.countdown.set(countdown),
            None => self.watch_clock(),
        }
    }

    /// Frees all that the thread holds.
    pub fn flush(&self) {
        self.spares.flush();
        Class::all().for_each(|class| self.spill(class, 0));
    }

    /// Accounts for a block that has just been pushed, when its bin is full or the clock is due.
    #[cold]
    fn tidy(&self, class: Class) {
        let bin = &self.bins[class.index()];
        if bin.room.get() == 0 {
            self.spill(class, if self.stage.get() == Stage::Open { class.batch() } else { 0 });
        }
        bin.room.set(bin.room.get() - 1);
        if self.stage.get() != Stage::Open {
            self.interval.set(self.interval.get().saturating_add(1));
            if self.interval.get() > FREES_TO_OPEN {
                self.open();
            }
        } else if self.countdown.get() == 0 {
            self.watch_clock();
        }
    }

    /// Reading the clock may leave the enclave, so the busier a thread is, the more seldom it looks.
    fn watch_clock(&self) {
        let second = pages::watch_clock();
        let is_new = self.second.replace(second) != second;
        self.interval.set(if is_new { 0 } else { PATIENCE.min(2 * self.interval.get() + 1) });
        self.countdown.set(self.interval.get());
        if is_new {
            // One idle block can hold a whole slab back.
            self.flush();
        }
    }

    /// Frees all but the `newest` blocks of a bin. The oldest are the likeliest to hold a slab back.
    fn spill(&self, class: Class, newest: usize) {
        let bin = &self.bins[class.index()];
        let older = bin.blocks.split(newest);
        let Some(first) = older.pop() else { return };
        let blocks = iter::once(first).chain(iter::from_fn(|| older.pop()));
        let blocks = blocks.inspect(|_| bin.room.set(bin.room.get() + 1));
        if !class.has_slabs() {
            for range in blocks.map(|block| units::block(block, units::pages(class.size()))) {
                // SAFETY: it was in a bin.
                unsafe { run::give(range, range.first(Pages(1))) };
            }
        // SAFETY: they were in a bin.
        } else if unsafe { slab::restore(class, blocks) } && self.stage.get() == Stage::Open {
            // A program that has freed much may now be nearly idle, and then must not look seldom.
            self.countdown.set(self.countdown.get().min(FREES_TO_OPEN));
            self.interval.set(self.interval.get().min(FREES_TO_OPEN));
        }
    }

    fn open(&self) {
        static KEY: Once<Option<libc::pthread_key_t>> = Once::new();
        if self.stage.get() != Stage::New {
            return;
        }
        list::prepare();
        // Setting a key may allocate, which then goes without bins.
        self.stage.set(Stage::Ended);
        let key = KEY.call_once(|| {
            let mut key = 0;
            // SAFETY: there is room for the key, and the destructor ignores its argument.
            (unsafe { libc::pthread_key_create(&raw mut key, Some(close)) } == 0).then_some(key)
        });
        // SAFETY: the key exists. Any value but null has its destructor called.
        let set = |key| unsafe { libc::pthread_setspecific(key, (&raw const *self).cast()) };
        if key.map(set) == Some(0) {
            Class::all().for_each(|class| self.bins[class.index()].room.set(2 * class.batch()));
            self.stage.set(Stage::Open);
        }
    }
}

/// Runs when a thread ends.
extern "C" fn close(_: *mut c_void) {
    let local = Local::get();
    local.stage.set(Stage::Ended);
    local.flush();
    local.bins.iter().for_each(|bin| bin.room.set(0));
}
