//! A lock that sleeps. An enclave often has more threads than cores, so spinning will not do.

#![expect(unsafe_code, reason = "glibc's mutex")]

use core::cell::UnsafeCell;

/// Each has its own cache line.
#[repr(align(64))]
pub struct Lock<T> {
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only with the mutex held.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        // This kind spins for a moment first, which in an enclave saves two exits.
        let mutex = UnsafeCell::new(libc::PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP);
        Self { mutex, value: UnsafeCell::new(value) }
    }

    pub fn with<R>(&'static self, work: impl FnOnce(&mut T) -> R) -> R {
        self.hold();
        // SAFETY: this thread holds the mutex until the borrow has ended.
        unsafe {
            let result = work(&mut *self.value.get());
            self.release();
            result
        }
    }

    /// Keeps every thread out until [`Self::release`].
    pub fn hold(&'static self) {
        // SAFETY: the mutex is initialised, and never moves.
        unsafe { libc::pthread_mutex_lock(self.mutex.get()) };
    }

    /// # Safety
    ///
    /// This thread holds the lock, or did so before it forked.
    pub unsafe fn release(&'static self) {
        // SAFETY: the caller's promise.
        unsafe { libc::pthread_mutex_unlock(self.mutex.get()) };
    }
}
