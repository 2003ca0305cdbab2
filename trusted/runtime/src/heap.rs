//! Chooses where a heap block lives. A block is an address, and zero means that there is no room.

use crate::store::Store;
use crate::system::{self, plain};
use crate::thread::Thread;

/// What `malloc` aligns to.
pub const ALIGN: usize = 16;

/// What overrules the heap rules.
#[derive(Clone, Copy, Default)]
#[repr(u8)]
pub enum Scope {
    /// Zero, as in a new thread's block.
    #[default]
    Nothing = 0,
    Plain,
    Store(&'static Store),
}

impl Thread {
    /// The store for a new block, if it does not go to plain memory.
    #[inline]
    pub fn store_for(&self, size: usize) -> Option<&'static Store> {
        match self.scope.get() {
            Scope::Nothing => self.runtime().rule(size),
            Scope::Plain => None,
            Scope::Store(store) => Some(store),
        }
    }

    #[inline]
    pub fn alloc(&'static self, store: &Store, size: usize, align: usize, zeroed: bool) -> usize {
        let block = self.enter(|state| store.alloc(state.locals(store), size, align, zeroed));
        block.unwrap_or_else(system::out_of_memory)
    }

    /// # Safety
    /// As for C's `free`, and likewise for the next two.
    #[inline]
    pub unsafe fn free(&'static self, block: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.runtime().store_of(block) {
                Some(store) => self.enter(|state| store.free(state.locals(store), block)),
                None => plain::free(block),
            }
        }
    }

    #[inline]
    pub unsafe fn usable_size(&'static self, block: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            match self.runtime().store_of(block) {
                Some(store) => self.enter(|_| store.usable_size(block)),
                None => plain::usable_size(block),
            }
        }
    }

    /// Neither `block` nor `size` is zero.
    pub unsafe fn realloc(&'static self, block: usize, size: usize) -> usize {
        let home = self.runtime().store_of(block);
        let target = home.filter(|store| store.annotated).or_else(|| self.store_for(size));
        // SAFETY: the caller's promise.
        unsafe {
            match (home, target) {
                (None, None) => plain::realloc(block, size),
                (None, Some(target)) => self.move_in(block, size, target),
                (Some(home), _) => self.move_on(home, block, size, target),
            }
        }
    }

    unsafe fn move_in(&'static self, block: usize, size: usize, target: &Store) -> usize {
        let moved = self.alloc(target, size, ALIGN, false);
        if moved == 0 {
            return 0;
        }
        // SAFETY: the caller's promise, and both blocks hold `kept` bytes.
        unsafe {
            let Some((block, kept)) = plain::readable(block, size) else {
                self.free(moved);
                return 0;
            };
            self.copy(moved, block, kept);
            plain::free(block);
        }
        moved
    }

    unsafe fn move_on(
        &'static self,
        home: &Store,
        block: usize,
        size: usize,
        target: Option<&Store>,
    ) -> usize {
        let stays = target.is_some_and(|target| target.number == home.number);
        // SAFETY: the caller's promise.
        let (resized, old) = self.enter(|_| unsafe {
            let old = home.usable_size(block);
            (stays && home.resize(block, size), old)
        });
        let fits = stays && size <= old;
        if resized || (fits && size.max(ALIGN) > old / 2) {
            return block;
        }
        let moved = match target {
            Some(store) => self.enter(|state| store.alloc(state.locals(store), size, ALIGN, false)),
            None => Some(plain::malloc(size)).filter(|&moved| moved != 0),
        };
        let Some(moved) = moved else {
            // Programs count on a block that shrinks, even when memory is short.
            return if size <= old { block } else { system::out_of_memory() };
        };
        // SAFETY: the caller's promise, and both blocks hold that many bytes.
        unsafe {
            self.copy(moved, block, old.min(size));
            self.free(block);
        }
        moved
    }
}
