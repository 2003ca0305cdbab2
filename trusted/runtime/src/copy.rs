//! Moves and fills bytes wherever they are.
//!
//! Only translation happens inside the runtime. The bytes move outside it, so a bad plain pointer
//! faults as it would in the program itself, and a long copy does not hold up signals.

use core::hint::black_box;
use core::ptr;

use ringfort_abi::{FETCHED_BYTES, HELD_SLOTS};

use crate::memory::{Region, exhausted};
use crate::runtime::Space;
use crate::store::{Access, Direct};
use crate::thread::{COPY_SLOT, Thread};
use crate::tlb::Place;

/// The bytes that pass through a buffer at once, unless a direct store's page is larger.
const RELAYED: usize = 32 << 10;

impl Thread {
    /// As C's `memmove`.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn copy(&'static self, to: usize, from: usize, size: usize) {
        if size == 0 {
            return;
        }
        let is_plain = |address| self.runtime().store_of(address).is_none();
        // SAFETY: the caller's promise, and the store gets the address that is plain.
        unsafe {
            match (self.direct(to), self.direct(from)) {
                (None, None) => self.copy_in_place(to, from, size),
                (Some(store), _) if is_plain(from) => self.enter(|_| store.write(to, from, size)),
                (_, Some(store)) if is_plain(to) => self.enter(|_| store.read(from, to, size)),
                (Some(store), _) | (_, Some(store)) => self.relay(store, to, from, size),
            }
        }
    }

    /// As C's `memset`.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn set(&'static self, mut to: usize, byte: u8, mut size: usize) {
        if let Some(store) = self.direct(to) {
            // SAFETY: the caller's promise, and the buffer holds `step` bytes.
            return self.with_buffer(store, size, |buffer, step| unsafe {
                ptr::write_bytes(buffer as *mut u8, byte, step);
                for done in (0..size).step_by(step) {
                    self.enter(|_| {
                        store.write(to.wrapping_add(done), buffer, step.min(size - done));
                    });
                }
            });
        }
        while size > 0 {
            let (place, room) = self.piece(to, true);
            let step = room.min(size);
            // SAFETY: the caller's promise, and the translation is the thread's latest.
            unsafe { ptr::write_bytes(place as *mut u8, byte, step) };
            to = to.wrapping_add(step);
            size -= step;
        }
    }

    /// As `__ringfort_fetch`.
    pub fn fetch(
        &'static self,
        address: usize,
        before: usize,
        size: usize,
        slot: usize,
        read: bool,
    ) -> Option<usize> {
        let Space::Store(store) = self.runtime().space(address) else { return None };
        let Access::Direct(store) = &store.access else { return None };
        assert!(size <= FETCHED_BYTES && slot < HELD_SLOTS);
        self.enter(|state| {
            // The buffers are those of the code that the handler interrupted.
            if state.is_frozen() {
                return None;
            }
            let all =
                state.fetched.get_or_insert_with(|| Region::needed(HELD_SLOTS * FETCHED_BYTES));
            let buffer = all.address() + slot * FETCHED_BYTES;
            if read {
                // SAFETY: the buffer has room.
                unsafe { store.read(address.wrapping_sub(before), buffer, size) };
            }
            Some(buffer + before)
        })
    }

    /// As `__ringfort_commit`.
    ///
    /// # Safety
    /// The arguments are those of a [`Self::fetch`] and its result, or the address is null.
    pub unsafe fn commit(&'static self, address: usize, before: usize, size: usize, place: usize) {
        if let Some(store) = self.direct(address) {
            // SAFETY: the caller's promise.
            self.enter(|_| unsafe {
                store.write(address.wrapping_sub(before), place - before, size);
            });
        }
    }

    /// Where the bytes at `address` are, and how many follow there. Zeros for a direct store.
    #[inline]
    pub fn piece(&'static self, address: usize, write: bool) -> (usize, usize) {
        match self.translate(address, write) {
            Place::Plain => (address, usize::MAX),
            Place::Frame(place) => (place, self.runtime().geometry.room(address)),
            Place::Direct => (0, 0),
            Place::Wild => self.runtime().wild(address),
        }
    }

    #[inline]
    fn direct(&self, address: usize) -> Option<&'static Direct> {
        match &self.runtime().store_of(address)?.access {
            Access::Direct(direct) => Some(direct),
            Access::Cached(_) => None,
        }
    }

    /// Neither address is in a direct store.
    unsafe fn copy_in_place(&'static self, to: usize, from: usize, size: usize) {
        let runtime = self.runtime();
        // The bytes before `end` that are in one piece with the last of them.
        let behind = |end: usize| match runtime.store_of(end.wrapping_sub(1)) {
            Some(_) => runtime.geometry.within(end.wrapping_sub(1)) + 1,
            None => usize::MAX,
        };
        let backward = to.wrapping_sub(from) < size;
        let mut left = size;
        while left > 0 {
            let start = if backward {
                let together = behind(to.wrapping_add(left)).min(behind(from.wrapping_add(left)));
                left.saturating_sub(together)
            } else {
                size - left
            };
            self.named[COPY_SLOT].set(from.wrapping_add(start));
            let (source, readable) = self.piece(from.wrapping_add(start), false);
            let (target, writable) = self.piece(to.wrapping_add(start), true);
            let step = if backward { left - start } else { left.min(readable).min(writable) };
            // SAFETY: the caller's promise. The source is named, and the target is the latest.
            unsafe { ptr::copy(source as *const u8, target as *mut u8, step) };
            left -= step;
        }
        self.named[COPY_SLOT].set(0);
    }

    /// Copies between two stores, of which `store` is one, through plain memory.
    unsafe fn relay(&'static self, store: &Direct, to: usize, from: usize, size: usize) {
        let (source, target) = (self.direct(from), self.direct(to));
        let is_within_one = source.zip(target).is_some_and(|(a, b)| ptr::eq(a, b));
        // All ones if the copy must go backward. That depends on secrets, so it is no branch.
        let overlaps = black_box(usize::from(to.wrapping_sub(from) < size).wrapping_neg());
        let backward = overlaps & black_box(usize::from(is_within_one).wrapping_neg());
        self.with_buffer(store, size, |buffer, most| {
            for done in (0..size).step_by(most) {
                let step = most.min(size - done);
                let start = done ^ (backward & (done ^ (size - done - step)));
                let (from, to) = (from.wrapping_add(start), to.wrapping_add(start));
                // SAFETY: the caller's promise, and the buffer holds `most` bytes.
                unsafe {
                    match source {
                        Some(source) => self.enter(|_| source.read(from, buffer, step)),
                        None => self.copy(buffer, from, step),
                    }
                    match target {
                        Some(target) => self.enter(|_| target.write(to, buffer, step)),
                        None => self.copy(to, buffer, step),
                    }
                }
            }
        });
    }

    /// Calls `work` with a buffer for passing `size` bytes to or from `store`, and its size.
    fn with_buffer(&'static self, store: &Direct, size: usize, work: impl FnOnce(usize, usize)) {
        let mark = self.height.get();
        let most = store.page_size.max(RELAYED);
        // An ORAM shows whether a piece of a round size is aligned. If the whole has no such size,
        // no piece may have one.
        let is_round = |size: usize| size.is_power_of_two() || size.is_multiple_of(store.page_size);
        let suits = |piece: &usize| size % piece <= 1 || !is_round(size % piece);
        let size = if size <= most || is_round(size) {
            size.clamp(1, most)
        } else {
            (1..most).rev().step_by(2).find(suits).unwrap_or(1)
        };
        work(self.scratch(size).unwrap_or_else(|| exhausted(size)), size);
        // SAFETY: the only debt above the mark is the buffer.
        unsafe { self.unwind(mark) };
    }
}
