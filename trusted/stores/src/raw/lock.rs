//! A lock that needs no operating system.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::{Fork, Host};

const OPEN: u32 = 0;
const GUARDED: u32 = 1;
const FORKING: u32 = 2;

/// Lets one thread at a time use a value. A thread that waits spins, and then lets others run.
#[derive(Default)]
#[repr(C)]
pub struct Lock<T> {
    state: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: only the thread that holds the guard can reach the value.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    /// An open lock.
    pub const fn new(value: T) -> Self {
        Self { state: AtomicU32::new(OPEN), value: UnsafeCell::new(value) }
    }

    /// Waits until the value is this thread's alone.
    #[inline]
    pub fn lock(&self, host: Host) -> Guard<'_, T> {
        self.take(host, GUARDED);
        Guard { lock: self, value: PhantomData }
    }

    /// Holds the lock across a `fork`, so that the child finds the value whole.
    pub fn fork(&self, host: Host, phase: Fork) {
        match phase {
            Fork::Prepare => self.take(host, FORKING),
            // A call out of turn must not open the lock beneath a guard.
            Fork::Parent | Fork::Child => {
                let _ = self.state.compare_exchange(FORKING, OPEN, Release, Relaxed);
            }
        }
    }

    /// Opens the lock for C, which has no guards.
    ///
    /// # Safety
    /// The caller must have locked it, and forgotten the guard.
    pub(super) unsafe fn open(&self) {
        self.state.store(OPEN, Release);
    }

    #[inline]
    fn take(&self, host: Host, holder: u32) {
        let mut turns = 0;
        while self.state.compare_exchange_weak(OPEN, holder, Acquire, Relaxed).is_err() {
            while self.state.load(Relaxed) != OPEN {
                host.wait(&mut turns);
            }
        }
    }
}

/// The value of a [`Lock`], until this is dropped.
pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
    value: PhantomData<&'a mut T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: there is one guard at a time.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: there is one guard at a time.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.lock.state.store(OPEN, Release);
    }
}
