//! Trusted stand-ins for shared objects that cannot be used in place.
//!
//! A mutex that straddles granules, or lives in a direct store, has one *twin* for as long as any
//! thread borrows it, so all of them wait on the same futex. The first borrower copies it in.
//!
//! Each borrower, not just the last, writes back what has changed, and nothing if nothing has.
//! POSIX lets a thread destroy and free a mutex while the thread that unlocked it has not yet
//! returned, and that straggler must not write over the memory's next use.

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use crate::lock::Lock;
use crate::memory::{List, Region};
use crate::stop::stop;
use crate::thread::Thread;

/// Every caller has deferred signals.
pub struct Twins(pub Lock<List<Twin>>);

pub struct Twin {
    address: usize,
    size: usize,
    borrowers: usize,
    /// The twin in its first half, and in the second what the store has.
    memory: Region,
}

impl Twin {
    fn capacity(&self) -> usize {
        self.memory.size() / 2
    }

    unsafe fn write_back(&self, thread: &'static Thread) {
        let (twin, stored) = (self.memory.address(), self.memory.address() + self.capacity());
        let mut changed = false;
        for index in 0..self.size {
            // SAFETY: both are in the region. Other borrowers may be writing the first, and will
            // write back in their turn. The lock guards the second.
            unsafe {
                let byte = AtomicU8::from_ptr((twin + index) as *mut u8).load(Relaxed);
                changed |= ((stored + index) as *mut u8).replace(byte) != byte;
            }
        }
        if changed {
            // SAFETY: the caller has borrowed the bytes.
            unsafe { thread.copy(self.address, stored, self.size) };
        }
    }
}

impl Twins {
    pub const fn new() -> Self {
        Self(Lock::new(List::new()))
    }

    /// The index and the address of the twin of the `size` bytes at `address`.
    ///
    /// # Safety
    /// The bytes are the program's to read and write until [`Self::give_back`].
    pub unsafe fn borrow(
        &self,
        thread: &'static Thread,
        address: usize,
        size: usize,
    ) -> (usize, usize) {
        let mut twins = self.0.lock();
        let live = twins.iter().position(|twin| twin.borrowers > 0 && twin.address == address);
        let idle = |twin: &Twin| twin.borrowers == 0 && twin.capacity() >= size;
        let index = live.or_else(|| twins.iter().position(idle)).unwrap_or_else(|| {
            let memory = Region::needed(size.saturating_mul(2));
            twins.push(Twin { address, size: 0, borrowers: 0, memory });
            twins.len() - 1
        });

        let twin = &mut twins[index];
        if twin.borrowers == 0 {
            (twin.address, twin.size) = (address, 0);
        }
        twin.borrowers += 1;
        if size > twin.capacity() {
            stop!("threads share both {} and {size} bytes at {address:#x}", twin.size);
        }
        if size > twin.size {
            let (fresh, count) = (twin.memory.address() + twin.size, size - twin.size);
            // SAFETY: the caller's promise, and no borrower has these bytes of the twin yet.
            unsafe {
                thread.copy(fresh, address + twin.size, count);
                thread.copy(fresh + twin.capacity(), fresh, count);
            }
            twin.size = size;
        }
        (index, twin.memory.address())
    }

    /// # Safety
    /// It ends one [`Self::borrow`].
    pub unsafe fn give_back(&self, thread: &'static Thread, index: usize) {
        let twin = &mut self.0.lock()[index];
        // SAFETY: the borrower's promise.
        unsafe { twin.write_back(thread) };
        twin.borrowers -= 1;
    }

    /// In a forked child: forgets the borrowers that were other threads.
    #[cfg(feature = "hosted")]
    pub fn keep_only(&self, thread: &'static Thread) {
        for (index, twin) in self.0.lock().iter_mut().enumerate() {
            if twin.borrowers > 0 {
                // SAFETY: the bytes were on loan when the process forked.
                unsafe { twin.write_back(thread) };
                twin.borrowers =
                    thread.enter(|state| state.debts.twins().filter(|&own| own == index).count());
            }
        }
    }
}
