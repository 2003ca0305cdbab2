//! A thread of the traced program: its core, and the misses that it has not sent yet.
//!
//! QEMU runs each of the program's threads on one of its own.

use std::cell::RefCell;

use ringfort_tree_trace::{Batch, Core, Event, LINE_BYTES, PAGE_BYTES};

use crate::calls::Call;
use crate::{channel, plugin};

/// Straight-line code, packed into the one word that QEMU keeps for a callback: its first line, its
/// lines and its instructions. QEMU ends a block after 512 instructions, and within two pages.
#[derive(Clone, Copy)]
pub struct Block(pub u64);

impl Block {
    pub fn new(address: u64, bytes: u64, instructions: u64) -> Self {
        let lines = (address % LINE_BYTES + bytes).div_ceil(LINE_BYTES);
        Self((address / LINE_BYTES) << 18 | lines << 10 | instructions)
    }
}

pub struct Thread {
    core: Core,
    batch: Batch,
    process: u32,
    /// The system call that it is in.
    pub call: Option<Call>,
}

thread_local! {
    static THREAD: RefCell<Option<Thread>> = const { RefCell::new(None) };
}

/// Gives this thread a new core, and tells the model why.
pub fn begin(why: Event) {
    THREAD.set(Some(Thread::new(why)));
}

#[inline]
pub fn with<R>(work: impl FnOnce(&mut Thread) -> R) -> R {
    THREAD.with_borrow_mut(|slot| match slot {
        Some(thread) => work(thread),
        None => work(first_use(slot)),
    })
}

#[cold]
#[inline(never)]
fn first_use(slot: &mut Option<Thread>) -> &mut Thread {
    slot.insert(Thread::new(Event::Thread))
}

impl Thread {
    fn new(why: Event) -> Self {
        let (core, process) = (Core::new(plugin().setup.core), std::process::id());
        let mut thread = Self { core, batch: Batch::default(), process, call: None };
        thread.tell(why);
        thread
    }

    /// Only here is a full batch sent. A repeated string instruction starts a block for each turn.
    #[inline]
    pub fn run(&mut self, Block(word): Block) {
        let (first, lines) = (word >> 18, word >> 10 & 0xff);
        self.batch.run(word & 0x3ff);
        for line in first..first + lines {
            self.core.fetch(line, &mut |miss| self.batch.push(Event::Miss(miss)));
        }
        if self.batch.is_full() {
            self.flush();
        }
    }

    #[inline]
    pub fn access(&mut self, line: u64, and_next: bool, write: bool) {
        let mut out = |miss| self.batch.push(Event::Miss(miss));
        self.core.access(line, write, &mut out);
        if and_next {
            self.core.access(line + 1, write, &mut out);
        }
    }

    /// The program has given up the pages that start in these bytes.
    pub fn release(&mut self, start: u64, end: u64) {
        let pages = start.div_ceil(PAGE_BYTES)..end.div_ceil(PAGE_BYTES);
        if !pages.is_empty() {
            self.core.forget(&pages);
            self.tell(Event::Release { page: pages.start, count: pages.end - pages.start });
        }
    }

    /// The program has moved the pages of these bytes.
    pub fn relocate(&mut self, from: u64, bytes: u64, to: u64) {
        let (page, count) = (from / PAGE_BYTES, bytes.div_ceil(PAGE_BYTES));
        let to = to / PAGE_BYTES;
        for first in [page, to] {
            self.core.forget(&(first..first + count));
        }
        self.tell(Event::Move { page, count, to });
    }

    pub fn process(&self) -> u32 {
        self.process
    }

    /// Sends an event at once, so that it comes before what other threads do about it.
    pub fn tell(&mut self, event: Event) {
        self.batch.push(event);
        self.flush();
    }

    #[inline(never)]
    pub fn flush(&mut self) {
        self.batch.flush(self.process, channel::send);
    }
}
