//! Shares out the pins of one cached store, so that together they never outnumber its frames.
//!
//! The frames are split three ways:
//!
//! - *reserves*, one for each thread, with which it can always make progress;
//! - the *pool*, from which threads take more TLB entries, up to a fair share;
//! - the *slack*, which normally stays unpinned so that the store has something to evict. A thread
//!   overdraws on it only while it may not drop an entry, as in a signal handler.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use ringfort_abi::HELD_SLOTS;

use crate::thread::{LOAN_SLOTS, PIECE_SLOTS};

/// Every slot that can name a granule, and four TLB entries.
pub const RESERVE: usize = HELD_SLOTS + PIECE_SLOTS + LOAN_SLOTS + 4;
/// What one signal handler needs at worst.
const LEAST_SLACK: usize = RESERVE - 2;
/// The pins taken from the pool at once.
const BATCH: usize = 32;

/// How many threads a cache of so many frames serves.
pub fn threads_served(frames: usize) -> usize {
    let fit = frames.saturating_sub(slack(frames)) / RESERVE;
    let five_eighths = (frames / 8 * 5).div_ceil(RESERVE);
    let plenty = (frames / 128).max(256);
    fit.min(five_eighths).min(plenty)
}

fn slack(frames: usize) -> usize {
    (frames / 8).max(LEAST_SLACK)
}

pub struct Budget {
    frames: usize,
    reserves: usize,
    pool_size: usize,
    /// The threads that have a reserve.
    claimed: AtomicUsize,
    pool: Stock,
    slack: Stock,
}

/// Pins that nobody has. It changes often, so it has a cache line to itself.
#[repr(align(64))]
struct Stock(AtomicUsize);

impl Stock {
    fn take(&self, most: usize) -> usize {
        let take = |left: usize| (left > 0).then(|| left.saturating_sub(most));
        self.0.fetch_update(AcqRel, Relaxed, take).map_or(0, |left| left.min(most))
    }

    fn give(&self, count: usize) {
        if count > 0 {
            self.0.fetch_add(count, Release);
        }
    }
}

/// One thread's part of a [`Budget`].
#[derive(Clone, Copy, Default)]
pub struct Account {
    /// The pins that it may still make.
    pub unused: usize,
    claimed: bool,
    pooled: usize,
    overdraft: usize,
}

impl Account {
    pub fn is_open(&self) -> bool {
        self.claimed
    }

    pub fn pooled(&self) -> usize {
        self.pooled
    }
}

impl Budget {
    /// `None` if the frames are too few for one thread.
    pub fn new(frames: usize) -> Option<Self> {
        let reserves = threads_served(frames);
        let pool_size = frames.checked_sub(reserves * RESERVE + slack(frames))?;
        (reserves > 0).then(|| Self {
            frames,
            reserves,
            pool_size,
            claimed: AtomicUsize::new(0),
            pool: Stock(AtomicUsize::new(pool_size)),
            slack: Stock(AtomicUsize::new(slack(frames))),
        })
    }

    pub fn frames(&self) -> usize {
        self.frames
    }

    /// An account with a reserve, if one is left.
    pub fn open(&self) -> Option<Account> {
        let claim = |claimed| (claimed < self.reserves).then_some(claimed + 1);
        self.claimed.fetch_update(AcqRel, Relaxed, claim).ok()?;
        Some(Account { unused: RESERVE, claimed: true, pooled: 0, overdraft: 0 })
    }

    /// Takes back an account that has no pins.
    pub fn close(&self, account: Account) {
        if account.claimed {
            debug_assert_eq!(account.unused, RESERVE + account.pooled + account.overdraft);
            self.pool.give(account.pooled);
            self.slack.give(account.overdraft);
            self.claimed.fetch_sub(1, Release);
        }
    }

    /// The most that one thread should have from the pool.
    pub fn share(&self) -> usize {
        self.pool_size / self.claimed.load(Relaxed).max(1)
    }

    /// Whether so many pins from the pool are at most a share. It spares a miss the division.
    #[inline]
    pub fn is_fair(&self, pooled: usize) -> bool {
        pooled.saturating_mul(self.claimed.load(Relaxed)) <= self.pool_size
    }

    /// Adds pins from the pool, if it has some and the account is below its share.
    #[inline]
    pub fn grow(&self, account: &mut Account) -> bool {
        if self.pool.0.load(Relaxed) > 0 && self.is_fair(account.pooled + 1) {
            let taken = self.pool.take(self.share().saturating_sub(account.pooled).min(BATCH));
            account.pooled += taken;
            account.unused += taken;
        }
        account.unused > 0
    }

    /// Adds one pin from the slack, if it has one.
    pub fn overdraw(&self, account: &mut Account) -> bool {
        let taken = self.slack.take(1);
        account.overdraft += taken;
        account.unused += taken;
        taken > 0
    }

    /// Gives back unused pins: the overdraft, and all but `keep` of those from the pool.
    pub fn repay(&self, account: &mut Account, keep: usize) {
        let to_slack = account.overdraft.min(account.unused);
        let to_pool = account.pooled.saturating_sub(keep).min(account.unused - to_slack);
        account.overdraft -= to_slack;
        account.pooled -= to_pool;
        account.unused -= to_slack + to_pool;
        self.slack.give(to_slack);
        self.pool.give(to_pool);
    }

    /// Forgets every account but this one, in a forked child.
    #[cfg(feature = "hosted")]
    pub fn keep_only(&self, account: &Account) {
        self.claimed.store(account.claimed.into(), Relaxed);
        self.pool.0.store(self.pool_size - account.pooled, Relaxed);
        self.slack.0.store(slack(self.frames) - account.overdraft, Relaxed);
    }

    #[cfg(test)]
    pub fn is_untouched(&self) -> bool {
        self.claimed.load(Relaxed) == 0
            && self.pool.0.load(Relaxed) == self.pool_size
            && self.slack.0.load(Relaxed) == slack(self.frames)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caches_serve_the_threads_that_the_manual_promises() {
        // A frame cache keeps a sixteenth of its pages from pins.
        let pages = [35, 36, 64, 256, 2048, 8192, 32_768, 262_144];
        let served = pages.map(|pages| threads_served(pages - pages / 16));
        assert_eq!(served, [0, 1, 2, 9, 67, 256, 256, 1920]);
    }

    #[test]
    fn a_larger_cache_never_serves_fewer_threads_and_its_parts_add_up() {
        for frames in 0..70_000 {
            assert!(threads_served(frames + 1) >= threads_served(frames), "{frames}");
            match Budget::new(frames) {
                Some(b) => assert_eq!(b.reserves * RESERVE + b.pool_size + slack(frames), frames),
                None => assert!(frames < RESERVE + LEAST_SLACK),
            }
        }
    }

    #[test]
    fn the_pool_is_half_of_the_default_cache_and_that_of_twice_as_much_fills_a_tlb() {
        assert!(Budget::new(16_384).unwrap().pool_size >= 8192);
        assert!(Budget::new(32_768).unwrap().pool_size >= ringfort_abi::TLB_ENTRIES);
    }
}
