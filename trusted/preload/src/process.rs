//! The life of the process: its start, its forks, and an end that the library makes.

#![expect(unsafe_code, reason = "the environment, and glibc's hooks")]

use core::ffi::{CStr, c_char, c_int};
use core::fmt;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use ringfort_pages::Route;

use crate::next::next;
use crate::runtime::Errno;
use crate::text::{excerpt, say};
use crate::{counters, heap, pages};

unsafe extern "C" {
    static __libc_single_threaded: c_char;
    fn secure_getenv(name: *const c_char) -> *const c_char;
    fn strerrordesc_np(errno: c_int) -> *const c_char;
    fn _IO_list_lock();
    fn _IO_list_unlock();
    fn _IO_list_resetlock();
}

/// Whether the fork in progress holds the heap's locks.
static HEAP_IS_HELD: AtomicBool = AtomicBool::new(false);

/// Runs before `main`. Until then the default policy holds.
pub extern "C" fn start() {
    watch_forks();
    let text = variable(c"RINGFORT_POLICY").unwrap_or_default().to_bytes();
    match Route::Preload.parse(str::from_utf8(text).unwrap_or("\u{fffd}")) {
        Ok(policy) => pages::follow(policy).unwrap_or_else(|_| stop(format_args!("no memory"))),
        Err(error) => {
            say(format_args!("RINGFORT_POLICY={}: {error}", excerpt(text)));
            // SAFETY: it takes any status.
            unsafe { libc::_exit(2) }
        }
    }
    if let Some(path) = variable(c"RINGFORT_STATS").filter(|path| !path.is_empty())
        && let Err(Errno(errno)) = counters::publish_to(path)
    {
        // SAFETY: glibc's descriptions are constant C strings.
        let cause = unsafe { c_string(strerrordesc_np(errno)) }.unwrap_or_default();
        say(format_args!(
            "RINGFORT_STATS={}: {}",
            excerpt(path.to_bytes()),
            excerpt(cause.to_bytes())
        ));
    }
}

/// Runs at `exit`.
pub extern "C" fn finish() {
    counters::publish();
}

/// Ends a program that cannot safely go on.
#[cold]
pub fn stop(reason: fmt::Arguments<'_>) -> ! {
    say(reason);
    // SAFETY: it takes no arguments.
    unsafe { libc::abort() }
}

/// Registers the handlers for `fork`, once. They must be the first: then they lock after all others
/// have run and unlock before any runs again, so those may allocate.
pub fn watch_forks() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if !WATCHING.swap(true, Relaxed) {
        // SAFETY: the handlers live as long as the process, and so need no owner.
        unsafe { (next().register_atfork)(Some(before_fork), Some(in_parent), Some(in_child), 0) };
    }
}

extern "C" fn before_fork() {
    // A lone thread may fork in a signal handler that has interrupted `malloc`, as with glibc's.
    // SAFETY: glibc writes the flag only while there is one thread.
    let threaded = unsafe { __libc_single_threaded } == 0;
    if threaded {
        // `fork` takes this next, and a thread that holds it may be waiting to allocate.
        // SAFETY: the lock is recursive, and both sides release it.
        unsafe { _IO_list_lock() };
        heap::hold();
    }
    pages::before_fork();
    HEAP_IS_HELD.store(threaded, Relaxed);
}

extern "C" fn in_parent() {
    // SAFETY: glibc calls this after `before_fork`.
    unsafe { after_fork(_IO_list_unlock) };
}

extern "C" fn in_child() {
    // SAFETY: glibc calls this after `before_fork`.
    unsafe { after_fork(_IO_list_resetlock) };
}

/// # Safety
///
/// It follows [`before_fork`], and `release_files` suits this side of the fork.
unsafe fn after_fork(release_files: unsafe extern "C" fn()) {
    // SAFETY: the caller's promise.
    unsafe {
        if HEAP_IS_HELD.load(Relaxed) {
            heap::release();
            release_files();
        }
        pages::after_fork();
    }
}

pub fn variable(name: &CStr) -> Option<&'static CStr> {
    // SAFETY: the name is a C string, and the value is used before the program can change it.
    unsafe { c_string(secure_getenv(name.as_ptr())) }
}

/// # Safety
///
/// `text` is null, or a C string that outlives its use.
unsafe fn c_string(text: *const c_char) -> Option<&'static CStr> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}
