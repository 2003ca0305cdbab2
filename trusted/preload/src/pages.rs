//! The process's one cache: its lock, its span and its clock.
//!
//! Every function takes any range, and looks only at the part that is in the span. Natively the
//! runtime maps nothing there, so calls that are passed on take no lock.

#![expect(unsafe_code, reason = "wiping, and the lock across fork")]

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use ringfort_base::{Page, PageRange, Pages};
use ringfort_pages::{Cache, Error, Ledger, MAX_SPAN, Policy, Taken};

use crate::counters;
use crate::lock::Lock;
use crate::runtime::{self, Below, NO_MEMORY, Outcome};
use crate::table::Mapped;

type Ours = Cache<Below, Mapped>;

static CACHE: Lock<Option<Ours>> = Lock::new(None);
/// The span's first page. It is set before any page is handed out, and until then is past all.
static FIRST_PAGE: AtomicU64 = AtomicU64::new(Page::LIMIT.0);
/// What the clock last said.
static SECOND: AtomicU64 = AtomicU64::new(0);
/// The signals that the thread which is forking had blocked.
static FORKING_MASK: AtomicU64 = AtomicU64::new(0);
/// Whether nothing may be kept, whatever the policy says.
static RESTRAINED: AtomicBool = AtomicBool::new(false);
/// How much of what it frees a thread may hold back from the cache.
static HELD_BACK: AtomicU64 = AtomicU64::new(u64::MAX);

/// What new pages must hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Zeroes,
    Anything,
}

/// Hands out `len` pages, which is not zero.
pub fn take(len: Pages, contents: Contents) -> Outcome<PageRange> {
    let taken = with(|cache| cache.take(len));
    // Not before: after a pause, that would give back the very pages that are wanted.
    watch_clock();
    if let Ok(taken) = taken {
        return Ok(fill(taken, contents));
    }
    // The runtime knows of room that the cache has stepped over, and has the last word on errors.
    let range = retrying(|| runtime::map(len))?;
    if span().covers(range) && with(|cache| cache.adopt(range)).is_ok() {
        return Ok(range);
    }
    counters::bypass(len);
    HELD_BACK.store(0, Relaxed);
    cede(range);
    Ok(range)
}

/// Hands out exactly `range`, if it can.
pub fn take_at(range: PageRange, contents: Contents) -> bool {
    span().covers(range) && with(|cache| cache.take_at(range)).map(|it| fill(it, contents)).is_ok()
}

/// Frees `range`, as `munmap` does.
///
/// # Safety
///
/// Nothing in it is in use.
pub unsafe fn give(range: PageRange) -> Outcome<()> {
    watch_clock();
    if span().covers(range) {
        return retrying(|| with(|cache| cache.give(range)));
    }
    hand_over(range)?;
    // SAFETY: the caller's promise.
    unsafe { runtime::unmap(range) }?;
    vacate(range);
    Ok(())
}

/// Makes the runtime see `range` as the program does: what was freed is unmapped.
pub fn expose(range: PageRange) -> Outcome<()> {
    within(range, Ours::clear)
}

/// Exposes `range`, and gives up the pages that are in use, which are about to change their kind.
pub fn hand_over(range: PageRange) -> Outcome<()> {
    let work = |cache: &mut Ours, part| {
        let live = cache.ledger().live;
        cache.clear(part).and_then(|()| cache.disown(part))?;
        if cache.ledger().live < live {
            // Only the cache knows which block is no longer plain memory.
            HELD_BACK.store(0, Relaxed);
        }
        Ok(())
    };
    retrying(|| within(range, work))
}

/// Whether a thread may keep `len` freed pages to itself for a moment.
pub fn may_hold_back(len: Pages) -> bool {
    len.0 <= HELD_BACK.load(Relaxed)
}

/// Notes a mapping that the runtime has made. Without the note, the cache finds out by itself.
pub fn cede(range: PageRange) {
    _ = within(range, Ours::cede);
}

/// Notes that the runtime has unmapped `range`. Without the note, those addresses lie idle.
pub fn vacate(range: PageRange) {
    _ = within(range, Ours::vacate);
}

/// Whether all of `range` was handed out, and is still plain memory.
pub fn owns(range: PageRange) -> bool {
    span().covers(range) && with(|cache| Ok(cache.owns(range))) == Ok(true)
}

/// Gives back every kept page. Returns whether there were any.
pub fn flush() -> bool {
    with(|cache| Ok(cache.flush())) == Ok(true)
}

/// If `request` finds no memory, flushes the cache and tries it again.
pub fn retrying<T>(mut request: impl FnMut() -> Outcome<T>) -> Outcome<T> {
    request().or_else(|errno| if errno == NO_MEMORY && flush() { request() } else { Err(errno) })
}

pub fn follow(policy: Policy) -> Outcome<()> {
    let size = runtime::total_memory();
    with(|cache| {
        let policy = if RESTRAINED.load(Relaxed) { Policy::EDMM } else { policy };
        cache.follow(policy, size);
        if policy != Policy::AUTO {
            HELD_BACK.fetch_min(cache.limit().0, Relaxed);
        }
        Ok(())
    })
}

/// From now on, every page goes back as soon as it is freed.
pub fn keep_nothing() -> Outcome<()> {
    if RESTRAINED.swap(true, Relaxed) { Ok(()) } else { follow(Policy::EDMM) }
}

/// The cache's figures, and its limit.
pub fn ledger() -> (Ledger, Pages) {
    with(|cache| Ok((cache.ledger(), cache.limit()))).unwrap_or_default()
}

/// Lets the time pass that has passed, and returns it. Decay has no thread of its own, which would
/// take one of the enclave's slots, and make a program that has one thread look as if it had two.
pub fn watch_clock() -> u64 {
    let now = runtime::seconds();
    if SECOND.load(Relaxed) < now {
        let before = SECOND.fetch_max(now, Relaxed);
        if before != 0 && before < now {
            _ = with(|cache| {
                cache.tick(u32::try_from(now - before).unwrap_or(u32::MAX));
                Ok(())
            });
            counters::publish();
        }
    }
    now
}

/// Holds the lock until [`after_fork`]. Gramine would copy every kept page to the child, and Linux
/// would make each fault again in both, so they go back first.
pub fn before_fork() {
    flush();
    let mask = runtime::block_signals(!0);
    CACHE.hold();
    FORKING_MASK.store(mask, Relaxed);
}

/// # Safety
///
/// It follows [`before_fork`], in the parent or the child.
pub unsafe fn after_fork() {
    let mask = FORKING_MASK.load(Relaxed);
    // SAFETY: the caller's promise.
    unsafe { CACHE.release() };
    runtime::block_signals(mask);
}

fn fill(Taken { range, stale }: Taken, contents: Contents) -> PageRange {
    if contents == Contents::Zeroes {
        // SAFETY: the cache has just handed these pages out.
        unsafe { runtime::wipe(stale) };
    }
    range
}

fn span() -> PageRange {
    PageRange::checked(Page(FIRST_PAGE.load(Relaxed)), MAX_SPAN).unwrap_or_default()
}

fn within(range: PageRange, work: fn(&mut Ours, PageRange) -> Result<(), Error>) -> Outcome<()> {
    let part = range.intersect(span());
    if part.is_empty() { Ok(()) } else { with(|cache| work(cache, part)) }
}

/// With signals blocked, no handler can wait for a lock that its own thread holds, and no collector
/// can stop a thread that holds it.
fn with<T>(work: impl FnOnce(&mut Ours) -> Result<T, Error>) -> Outcome<T> {
    let mask = runtime::block_signals(!0);
    let outcome = CACHE.with(|slot| {
        let cache = match slot {
            Some(cache) => cache,
            None => slot.insert(open().ok_or(NO_MEMORY)?),
        };
        work(cache).map_err(|error| match error {
            Error::HostRefused => cache.supplier().refusal,
            _ => NO_MEMORY,
        })
    });
    runtime::block_signals(mask);
    outcome
}

/// Linux and Gramine map downwards from a random address. The cache grows upwards from far below
/// it, so the two meet only in an enclave that is nearly full, and it is as random as they are.
#[cold]
fn open() -> Option<Ours> {
    let probe = runtime::map(Pages(1)).ok()?;
    // SAFETY: nothing has used it.
    unsafe { runtime::unmap(probe) }.ok()?;
    let theirs = probe.start().0;
    let first = Page(theirs.saturating_sub(2 * MAX_SPAN.0).max(theirs / 16));
    let below = Below { refusal: NO_MEMORY };
    let cache = Cache::new(PageRange::at(first, MAX_SPAN), below, Mapped).ok()?;
    FIRST_PAGE.store(first.0, Relaxed);
    Some(cache)
}
