//! The one manager, and the ways in to it.
//!
//! The runtime's lock keeps other threads out. It is recursive, so it does not keep out a fault or
//! a call that interrupts a request on the same thread: `busy` does that.

use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr};

use ringfort_base::{PageRange, Perm};
use ringfort_sgx::ExInfo;

use crate::abi::{Errno, Result, require};
use crate::enclave::{self, Enclave};
use crate::faults::{Streak, Verdict};
use crate::tables::Tables;
use crate::{hooks, stack};

/// The stack that is used before the manager has committed what the request needs.
const UNTIL_SECURED: usize = 3072;
/// The stack that is used to tell whether a request is to grow the stack.
const UNTIL_SORTED: usize = 256;

struct Shared {
    started: AtomicBool,
    /// Null until there is a manager.
    mutex: AtomicPtr<hooks::Mutex>,
    busy: AtomicBool,
    enclave: UnsafeCell<Option<Enclave>>,
    streak: UnsafeCell<Streak>,
    /// Committed pages around the stack pointer of the request in progress.
    secured: Cell<Option<PageRange>>,
}

// SAFETY: the cells are reached only through a `Lock`.
unsafe impl Sync for Shared {}

static SHARED: Shared = Shared {
    started: AtomicBool::new(false),
    mutex: AtomicPtr::new(core::ptr::null_mut()),
    busy: AtomicBool::new(false),
    enclave: UnsafeCell::new(None),
    streak: UnsafeCell::new(Streak::NONE),
    secured: Cell::new(None),
};

/// Proves that this thread holds the runtime's lock.
struct Lock(*mut hooks::Mutex);

#[expect(clippy::unused_self, reason = "it is the proof")]
impl Lock {
    fn take() -> Result<Self> {
        let mutex = SHARED.mutex.load(Acquire);
        // SAFETY: the runtime made the mutex, and it is never destroyed.
        require(!mutex.is_null() && unsafe { hooks::sgx_mm_mutex_lock(mutex) } == 0, Errno::Fault)?;
        Ok(Self(mutex))
    }

    /// Lends the manager, unless this thread is in the middle of a request.
    fn with<T>(&self, work: impl FnOnce(&mut Enclave) -> Result<T>) -> Result<T> {
        require(!SHARED.busy.swap(true, Acquire), Errno::Fault)?;
        // SAFETY: the lock and `busy` make this the only reference.
        let result =
            unsafe { &mut *SHARED.enclave.get() }.as_mut().ok_or(Errno::Fault).and_then(work);
        SHARED.busy.store(false, Release);
        result
    }

    /// The same, on a stack that will not have to grow.
    fn with_stack<T>(&self, work: impl FnOnce(&mut Enclave) -> Result<T>) -> Result<T> {
        self.with(|enclave| {
            SHARED.secured.set(Some(enclave.secure_stack(stack::here())));
            let result = work(enclave);
            SHARED.secured.set(None);
            result
        })
    }

    fn note(&self, needless_fault: Option<ExInfo>) {
        // SAFETY: the lock is held, and the reference ends before anything can fault.
        let streak = unsafe { &mut *SHARED.streak.get() };
        match needless_fault {
            Some(fault) => streak.extend(fault.page()),
            None => *streak = Streak::NONE,
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // SAFETY: this thread locked it.
        unsafe { hooks::sgx_mm_mutex_unlock(self.0) };
    }
}

/// Makes the manager. `register` gives the runtime its fault handler.
pub fn start(user: PageRange, register: impl FnOnce() -> bool) -> Result {
    let (policy, span) = (enclave::policy()?, enclave::bounds(user)?);
    // A second manager would know nothing of the pages that the first has accepted.
    require(!SHARED.started.swap(true, Relaxed), Errno::Fault)?;
    // SAFETY: this point is reached once, and nothing else reaches the cell before `mutex` is set.
    unsafe { *SHARED.enclave.get() = Some(Enclave::new(span, user, policy, Tables::take())?) };
    let mutex = hooks::sgx_mm_mutex_create();
    require(!mutex.is_null() && register(), Errno::Fault)?;
    SHARED.mutex.store(mutex, Release);
    Ok(())
}

/// Runs `work` with the manager.
pub fn enter<T>(work: impl FnOnce(&mut Enclave) -> Result<T>) -> Result<T> {
    stack::probe::<UNTIL_SECURED>();
    let lock = Lock::take()?;
    lock.with_stack(|enclave| {
        lock.note(None);
        work(enclave)
    })
}

/// Commits `range` if it is more of the stack that this thread is on, using little of that stack
/// and not calling the host. Returns whether it was.
#[inline(never)]
pub fn grow_own_stack(range: PageRange) -> Result<bool> {
    stack::probe::<UNTIL_SORTED>();
    let lock = Lock::take()?;
    // The SDK keeps its own mark of a stack's end. At any exception within a request, it asks for
    // the pages below that, which it does not know that we have committed.
    if SHARED.secured.get().is_some_and(|secured| secured.covers(range)) {
        return Ok(true);
    }
    lock.with(|enclave| {
        let mut result = Ok(false);
        if enclave.is_own_stack(range, stack::here()) {
            // SAFETY: the manager is held, and growing a stack calls no host.
            unsafe {
                stack::on_spare(|| result = enclave.grow_runtime_stack(range).map(|()| true));
            }
        }
        result
    })
}

/// Decides about a fault. The lock is released before the program's own handler runs, since that
/// may make requests, and need not return.
pub fn fault(fault: ExInfo) -> Verdict {
    stack::probe::<UNTIL_SECURED>();
    let Ok(lock) = Lock::take() else { return Verdict::Pass };
    let outcome = lock.with_stack(|enclave| Ok(enclave.fault(fault)));
    if let Ok((verdict, needless)) = outcome {
        lock.note(needless.then_some(fault));
        return verdict;
    }
    // The manager itself faulted, so its maps may be half changed.
    if fault.access() != Perm::EXEC && stack::is_attempting(fault.page()) {
        drop(lock);
        // SAFETY: the attempt is this thread's, which holds the lock from before the fault.
        unsafe { stack::leave(-1) }
    }
    lock.note(Some(fault));
    Verdict::Resume
}
