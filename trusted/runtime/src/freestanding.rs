//! The system beneath a program without a C library: the hooks of `ringfort/freestanding.h`, which
//! says what each must do. There are no signals, no fork, no environment and no `errno`.

use core::ffi::{CStr, c_void};

use ringfort_abi::calls::__ringfort_thread;

use crate::options::Options;
use crate::start;
use crate::stop::refuse;
use crate::thread::{State, Thread};

unsafe extern "C" {
    safe fn ringfort_hook_trusted_alloc(size: usize) -> *mut u8;
    fn ringfort_hook_trusted_free(memory: *mut u8, size: usize);
    safe fn ringfort_hook_untrusted_alloc(size: usize) -> *mut u8;
    fn ringfort_hook_random(bytes: *mut u8, size: usize) -> i32;
    fn ringfort_hook_stop(message: *const u8, length: usize) -> !;
    safe fn ringfort_hook_malloc(size: usize, align: usize) -> usize;
    fn ringfort_hook_realloc(block: usize, size: usize) -> usize;
    fn ringfort_hook_free(block: usize);
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_thread_release() {
    let Some(thread) = start::thread().filter(|thread| thread.is_attached()) else { return };
    if thread.height.get() == 0 {
        // SAFETY: it has no debts, and generated code keeps no translation across a call.
        unsafe { thread.detach() }
    } else {
        thread.enter(State::give_back);
    }
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_finish() {
    if let Some(thread) = start::thread() {
        start::close(thread);
    }
}

/// Where TLS is and how it is reached is the program's business, so this always asks.
#[inline]
pub fn known_thread() -> Option<&'static Thread> {
    // SAFETY: the pass defines the block as the ABI says.
    unsafe { Thread::from_block(__ringfort_thread()) }
}

pub fn learn_thread(_: &Thread) {}

pub fn watch_thread() {}

pub fn unblock_signals(_: u64) {}

pub struct Errno;

#[expect(clippy::unused_self, reason = "the hosted one has state")]
impl Errno {
    pub fn of_this_thread() -> Self {
        Self
    }

    pub fn get(&self) -> i32 {
        0
    }

    pub fn set(&self, _: i32) {}
}

pub fn set_errno(_: i32) {}

pub fn out_of_memory() -> usize {
    0
}

pub fn defaults() -> Options<'static> {
    Options::default()
}

pub fn environment() -> &'static [u8] {
    &[]
}

pub fn configure(options: &Options<'_>, _has_stores: bool) {
    if options.backing.or(options.stats).or(options.key_file).is_some() {
        refuse!("a freestanding program has no files for backing=, stats= or key_file=");
    }
}

pub fn trusted_alloc(size: usize) -> *mut u8 {
    ringfort_hook_trusted_alloc(size)
}

pub unsafe fn trusted_free(memory: *mut u8, size: usize) {
    // SAFETY: the caller got it from `trusted_alloc`.
    unsafe { ringfort_hook_trusted_free(memory, size) }
}

pub fn untrusted_alloc(size: usize) -> *mut u8 {
    ringfort_hook_untrusted_alloc(size)
}

pub fn prefer_huge_pages(_start: usize, _size: usize) {}

pub unsafe fn random(bytes: *mut u8, size: usize) -> bool {
    // SAFETY: the caller has room for them.
    unsafe { ringfort_hook_random(bytes, size) == 0 }
}

/// An enclave cannot yield without leaving.
pub fn pause() {
    core::hint::spin_loop();
}

pub fn name_of(_code: *const c_void) -> Option<&'static CStr> {
    None
}

pub fn stop(line: &[u8]) -> ! {
    // SAFETY: the hook only reads the slice.
    unsafe { ringfort_hook_stop(line.as_ptr(), line.len()) }
}

pub use stop as refuse;

/// The program's own heap.
pub mod plain {
    use super::{ringfort_hook_free, ringfort_hook_malloc, ringfort_hook_realloc};
    use crate::heap::ALIGN;

    pub fn malloc(size: usize) -> usize {
        aligned(size, ALIGN)
    }

    pub fn zeroed(size: usize) -> usize {
        let block = malloc(size);
        if block != 0 {
            // SAFETY: the block is new, and that large.
            unsafe { core::ptr::write_bytes(block as *mut u8, 0, size) };
        }
        block
    }

    pub fn aligned(size: usize, align: usize) -> usize {
        ringfort_hook_malloc(size, align)
    }

    pub unsafe fn realloc(block: usize, size: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe { ringfort_hook_realloc(block, size) }
    }

    pub unsafe fn free(block: usize) {
        // SAFETY: the caller's promise.
        unsafe { ringfort_hook_free(block) }
    }

    /// No hook tells.
    pub unsafe fn usable_size(_block: usize) -> usize {
        0
    }

    /// The block, and how many of its bytes to copy into a new one of `size`. Its own size is not
    /// known, so it is first given that one.
    pub unsafe fn readable(block: usize, size: usize) -> Option<(usize, usize)> {
        // SAFETY: the caller's promise.
        let block = unsafe { realloc(block, size) };
        (block != 0).then_some((block, size))
    }
}
