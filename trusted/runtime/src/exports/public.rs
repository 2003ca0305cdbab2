//! The functions of `ringfort.h`.

use core::ffi::c_char;
use core::ptr::null;

use super::{memmove, text, write};
use crate::runtime::Space;
use crate::{start, stats};

/// No store or counter has a longer name.
const LONGEST_NAME: usize = 256;

#[unsafe(no_mangle)]
extern "C" fn ringfort_start() {
    start::thread();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_stat(store: usize, counter: usize) -> i64 {
    let mut buffers = ([0; LONGEST_NAME + 1], [0; LONGEST_NAME + 1]);
    // SAFETY: the caller's promise.
    let names = unsafe { text(store, &mut buffers.0).zip(text(counter, &mut buffers.1)) };
    let value = names.and_then(|(store, counter)| stats::counter(start::thread()?, store, counter));
    value.map_or(-1, |value| value.try_into().unwrap_or(i64::MAX))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_stats_json(buffer: usize, size: usize) -> usize {
    let json = stats::json(start::thread());
    if let Some(room) = size.checked_sub(1) {
        let length = json.len().min(room);
        // SAFETY: the caller has `size` bytes there.
        unsafe {
            memmove(buffer, json.as_ptr() as usize, length);
            write(buffer + length, &0_u8);
        }
    }
    json.len()
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_store_of(address: usize) -> *const c_char {
    match start::thread().map(|thread| thread.runtime().space(address)) {
        Some(Space::Store(store)) => store.name.as_ptr(),
        _ => null(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_flush(address: usize, size: usize) {
    if let Some(thread) = start::thread() {
        start::flush(thread, address, size);
    }
}
