//! What threads write on a miss, spread over cache lines so that they seldom share one.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::{Fork, Host};

pub const LANES: usize = 32;
/// In [`Lane::inside`]: a `fork` is under way.
const CLOSED: usize = 1 << (usize::BITS - 1);

#[derive(Default)]
#[repr(align(128))]
pub struct Lane {
    /// The calls in progress that a `fork` must wait for.
    inside: AtomicUsize,
    pub misses: AtomicUsize,
    pub zero_fills: AtomicUsize,
    pub prefetches: AtomicUsize,
    pub evictions: AtomicUsize,
    pub writebacks: AtomicUsize,
}

/// Holds off a `fork` until it is dropped.
pub struct Inside<'a>(&'a Lane);

impl Lane {
    /// A thread must not enter twice at once.
    #[inline]
    pub fn enter(&self, host: Host) -> Inside<'_> {
        let mut turns = 0;
        let enter = |inside| (inside & CLOSED == 0).then(|| inside + 1);
        while self.inside.fetch_update(Acquire, Relaxed, enter).is_err() {
            host.wait(&mut turns);
        }
        Inside(self)
    }

    pub fn fork(&self, host: Host, phase: Fork) {
        if phase != Fork::Prepare {
            return self.inside.store(0, Release);
        }
        let mut turns = 0;
        self.inside.fetch_or(CLOSED, Relaxed);
        while self.inside.load(Acquire) != CLOSED {
            host.wait(&mut turns);
        }
    }
}

impl Drop for Inside<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.inside.fetch_sub(1, Release);
    }
}
