//! The start and the end of threads, and their commonest calls.

use core::ffi::{c_int, c_void};
use core::ptr::{NonNull, null_mut};

use libc::{pthread_attr_t, pthread_mutex_t, pthread_t};
use ringfort_abi::ThreadBlock;
use ringfort_abi::calls::Loan;

use crate::exports::{lend, mark, span, unwind, write};
use crate::lock::Once;
use crate::memory::PAGE;
use crate::start;
use crate::stop::refuse;
use crate::thread::State;

/// glibc carves static TLS out of a thread's stack. A size that the program chose must therefore
/// grow by the thread block, and by what a store needs on a miss.
const EXTRA_STACK: usize = size_of::<ThreadBlock>().next_multiple_of(PAGE) + (64 << 10);

/// Its destructor tells of a thread's exit. Each thread that attaches sets it, so it runs again if
/// a later destructor uses a store.
static KEY: Once<libc::pthread_key_t> = Once::new();

pub fn install() {
    let mut key = 0;
    // SAFETY: the destructor lasts as long as the program.
    if unsafe { libc::pthread_key_create(&raw mut key, Some(at_thread_exit)) } != 0 {
        refuse!("no thread-specific key is left");
    }
    KEY.call_once(|| key);
}

pub fn watch_thread() {
    if let Some(&key) = KEY.get() {
        // SAFETY: the key is ours, and nothing reads through the value.
        unsafe { libc::pthread_setspecific(key, NonNull::dangling().as_ptr()) };
    }
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    if let Some(thread) = start::thread() {
        thread.exiting.set(true);
        // SAFETY: all of the thread's frames are gone.
        unsafe { thread.detach() };
    }
}

fn give_back() {
    if let Some(thread) = start::thread() {
        thread.enter(State::give_back);
    }
}

fn extra_stack() -> usize {
    start::thread().map_or(0, |_| EXTRA_STACK)
}

/// Calls `work` with a plain address for the `T` at `address`.
unsafe fn lent<T, R>(address: usize, loan: Loan, work: impl FnOnce(*mut T) -> R) -> R {
    let mark = mark();
    // SAFETY: the caller has a `T` there or passes null, and the loan ends with `work`.
    unsafe {
        let result = work(lend(address, size_of::<T>(), loan) as _);
        unwind(mark);
        result
    }
}

/// `call` never comes back to the program, so a translation outlasts it without a loan.
#[inline]
unsafe fn on_mutex(
    mutex: usize,
    call: unsafe extern "C" fn(*mut pthread_mutex_t) -> c_int,
) -> c_int {
    // SAFETY: the caller has a mutex there. A shared loan is in place whenever a span is.
    unsafe {
        match span(mutex, size_of::<pthread_mutex_t>(), true) {
            0 => lent(mutex, Loan::Shared, |twin| call(twin)),
            place => call(place as _),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_pthread_mutex_lock(mutex: usize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { on_mutex(mutex, libc::pthread_mutex_lock) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_pthread_mutex_unlock(mutex: usize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { on_mutex(mutex, libc::pthread_mutex_unlock) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_pthread_create(
    id: usize,
    attributes: usize,
    run: extern "C" fn(*mut c_void) -> *mut c_void,
    argument: *mut c_void,
) -> c_int {
    give_back();
    // SAFETY: the caller's promise. The new thread may read its id at once, so that is shared.
    unsafe {
        lent(id, Loan::Shared, |id| {
            lent(attributes, Loan::Read, |with| libc::pthread_create(id, with, run, argument))
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_pthread_join(id: pthread_t, result: usize) -> c_int {
    give_back();
    let mut value = null_mut();
    // SAFETY: the caller's promise.
    unsafe {
        let error = libc::pthread_join(id, &raw mut value);
        if error == 0 && result != 0 {
            write(result, &value);
        }
        error
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_pthread_attr_setstacksize(attributes: usize, size: usize) -> c_int {
    // Too small a size is left for glibc to refuse.
    let size =
        if size < libc::PTHREAD_STACK_MIN { size } else { size.saturating_add(extra_stack()) };
    // SAFETY: the caller's promise.
    unsafe { lent(attributes, Loan::Write, |to| libc::pthread_attr_setstacksize(to, size)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_pthread_attr_getstacksize(
    attributes: usize,
    result: usize,
) -> c_int {
    let mut size = 0;
    // SAFETY: the caller's promise.
    unsafe {
        let error = lent(attributes, Loan::Read, |from: *mut pthread_attr_t| {
            libc::pthread_attr_getstacksize(from, &raw mut size)
        });
        if error == 0 {
            write(result, &size.saturating_sub(extra_stack()).max(libc::PTHREAD_STACK_MIN));
        }
        error
    }
}
