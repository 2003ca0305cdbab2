//! The services that the runtime gives to stores.

use core::ffi::{CStr, c_char};
use core::ptr::null_mut;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use ringfort_abi::store::Host;

use crate::memory::{PAGE, allocate};
use crate::stop::Text;
use crate::{shortage, system};

pub static HOST: Host = Host {
    trusted_alloc,
    trusted_free,
    untrusted_alloc,
    random,
    pause,
    stop,
    expect_dense,
    below: None,
};

/// What `backing_size=` still allows.
pub static UNTRUSTED_LEFT: AtomicUsize = AtomicUsize::new(usize::MAX);

fn whole_pages(size: usize) -> Option<usize> {
    size.max(1).checked_next_multiple_of(PAGE)
}

extern "C" fn trusted_alloc(size: usize) -> *mut u8 {
    whole_pages(size).map_or(null_mut(), allocate)
}

unsafe extern "C" fn trusted_free(memory: *mut u8, size: usize) {
    if let Some(size) = whole_pages(size).filter(|_| !memory.is_null()) {
        // SAFETY: the store got this much from `trusted_alloc`.
        unsafe { system::trusted_free(memory, size) }
    }
}

extern "C" fn untrusted_alloc(size: usize) -> *mut u8 {
    let Some(size) = whole_pages(size) else { return null_mut() };
    shortage::note(&shortage::UNTRUSTED, size, within_limit(size))
}

fn within_limit(size: usize) -> *mut u8 {
    if UNTRUSTED_LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(size)).is_err() {
        return null_mut();
    }
    let memory = system::untrusted_alloc(size);
    if memory.is_null() {
        UNTRUSTED_LEFT.fetch_add(size, Relaxed);
    }
    memory
}

unsafe extern "C" fn random(bytes: *mut u8, size: usize) {
    // SAFETY: the store has room for them there.
    if !unsafe { system::random(bytes, size) } {
        crate::stop::stop!("no random bytes could be had for a key");
    }
}

extern "C" fn expect_dense(memory: *mut u8, size: usize) {
    system::prefer_huge_pages(memory as usize, size);
}

extern "C" fn pause() {
    system::pause();
}

unsafe extern "C" fn stop(message: *const c_char) -> ! {
    // SAFETY: the store passes a C string.
    let message = unsafe { CStr::from_ptr(message) }.to_bytes();
    crate::stop::stop!("{}", Text(message.trim_ascii_end()))
}
