//! The library's own function, the hooks for threads and forks, and those at start and exit.

use core::ffi::c_int;
use core::ptr;

use crate::next::{Hook, next};
use crate::{counters, pages, process};

/// What the loader calls at start.
#[cfg_attr(feature = "standalone", unsafe(link_section = ".init_array"), used)]
pub static START: extern "C" fn() = process::start;

/// What the loader calls at exit.
#[cfg_attr(feature = "standalone", unsafe(link_section = ".fini_array"), used)]
pub static FINISH: extern "C" fn() = process::finish;

export! {
    fn ringfort_preload_counters(result: *mut u8, size: usize) -> usize {
        pages::watch_clock();
        let counters = counters::read();
        let size = size.min(size_of_val(&counters));
        // SAFETY: the caller has room for `size` bytes.
        unsafe { ptr::copy_nonoverlapping(counters.as_ptr().cast(), result, size) };
        size
    }

    // What `pthread_atfork` calls.
    fn __register_atfork(before: Hook, parent: Hook, child: Hook, owner: usize) -> c_int {
        process::watch_forks();
        // SAFETY: the caller's promise.
        unsafe { (next().register_atfork)(before, parent, child, owner) }
    }

    // glibc maps the stack by itself, and kept pages may be what it lacks room for.
    fn pthread_create(thread: usize, attributes: usize, function: usize, argument: usize) -> c_int {
        process::watch_forks();
        // SAFETY: the caller's promise.
        let create = || unsafe { (next().pthread_create)(thread, attributes, function, argument) };
        match create() {
            libc::EAGAIN | libc::ENOMEM if pages::flush() => create(),
            result => result,
        }
    }
}

#[cfg(all(feature = "standalone", not(test)))]
#[panic_handler]
fn panic(panic: &core::panic::PanicInfo<'_>) -> ! {
    process::stop(format_args!("internal error: {panic}"))
}
