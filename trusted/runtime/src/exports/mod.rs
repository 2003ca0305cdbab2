//! The functions that C calls. `ringfort_abi::calls` and `ringfort.h` say what each must do, and
//! what its caller promises.

mod access;
mod debts;
mod heap;
mod public;

use core::ffi::{CStr, c_char, c_void};
use core::mem::MaybeUninit;

use ringfort_abi::pointer;

pub use access::__ringfort_memmove as memmove;
#[cfg(feature = "hosted")]
pub use access::__ringfort_span as span;
#[cfg(feature = "hosted")]
pub use debts::{__ringfort_lend as lend, __ringfort_mark as mark, __ringfort_unwind as unwind};

use crate::stop::{Excerpt, Text, stop};
use crate::{libraries, start, system};

/// Reads a value from any address.
///
/// # Safety
/// One is there.
pub unsafe fn read<T>(from: usize) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the caller's promise.
    unsafe {
        memmove(value.as_mut_ptr() as usize, from, size_of::<T>());
        value.assume_init()
    }
}

/// Writes a value to any address.
///
/// # Safety
/// There is room for it.
pub unsafe fn write<T>(to: usize, value: &T) {
    // SAFETY: the caller's promise.
    unsafe { memmove(to, core::ptr::from_ref(value) as usize, size_of::<T>()) };
}

/// Copies a C string from any address. `None` if it is null or too long.
///
/// # Safety
/// One is there.
pub unsafe fn text(address: usize, buffer: &mut [u8]) -> Option<&[u8]> {
    if address == 0 {
        return None;
    }
    let length = buffer.iter_mut().zip(address..).position(|(byte, address)| {
        // SAFETY: the caller passes a C string, and it has not ended yet.
        *byte = unsafe { read(address) };
        *byte == 0
    })?;
    Some(&buffer[..length])
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_start() {
    start::thread();
}

#[unsafe(no_mangle)]
extern "C" fn __ringfort_library(start: usize, end: usize, present: bool) {
    if present {
        // A library's constructors run before the program's, and may install fork handlers that
        // use a store. The runtime's own must be there first.
        start::thread();
        libraries::add(start, end);
    } else {
        libraries::remove(start);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_unknown(
    argument: usize,
    callee: *const c_void,
    name: *const c_char,
    place: *const c_char,
) {
    if pointer::split(argument).is_some() && !libraries::contain(callee as usize) {
        // SAFETY: each is null or a constant C string.
        let text = |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
        escaped(argument, callee, text(name), text(place).unwrap_or(c"the program"));
    }
}

#[cold]
fn escaped(argument: usize, callee: *const c_void, name: Option<&CStr>, place: &CStr) -> ! {
    let store = start::thread().and_then(|thread| thread.runtime().store_of(argument));
    let store = Text(store.map_or(c"?", |store| store.name).to_bytes());
    let place = Text(place.to_bytes());
    let passes = format_args!("{place} passes a pointer into store `{store}` to");
    match name.or_else(|| system::name_of(callee)).map(|name| Excerpt(name.to_bytes())) {
        Some(name) => {
            stop!("{passes} `{name}`, which is not instrumented and has no summary that allows it")
        }
        None => stop!("{passes} the code at {callee:p}, which is not instrumented"),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_stop(message: *const u8, length: usize) -> ! {
    // SAFETY: the caller passes that many bytes.
    stop!("{}", Text(unsafe { core::slice::from_raw_parts(message, length) }.trim_ascii_end()))
}
