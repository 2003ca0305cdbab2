//! Calls from the host to servers.

use std::ffi::{CStr, c_char};
use std::ptr;

use super::{Code, answer, given, make, non_null};
use crate::Port;

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_find(name: *const c_char, server: *mut u64) -> Code {
    answer(|| {
        non_null(server, "server")?;
        // SAFETY: it is a string.
        let id = crate::find(unsafe { CStr::from_ptr(non_null(name, "name")?) }.to_bytes())?;
        // SAFETY: it points to a variable of the caller's.
        unsafe { server.write(id) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_open_port(port: *mut *mut Port) -> Code {
    // SAFETY: it points to a variable of the caller's.
    unsafe { make(port, "port", || Ok(Port::open()?)) }
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_host_make_relay(port: Option<&mut Port>, size: usize) -> Code {
    answer(|| Ok(given(port, "port")?.make_relay(size)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_get_relay(
    port: Option<&mut Port>,
    pages: *mut *mut u8,
    size: *mut usize,
) -> Code {
    answer(|| {
        non_null(pages, "pages")?;
        non_null(size, "size")?;
        let relay = given(port, "port")?.relay()?;
        // SAFETY: they point to variables of the caller's.
        unsafe {
            size.write(relay.len());
            pages.write(if relay.is_empty() { ptr::null_mut() } else { relay.as_mut_ptr() });
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_host_call(
    port: Option<&mut Port>,
    server: u64,
    words: Option<&mut [u64; 4]>,
) -> Code {
    answer(|| {
        let words = given(words, "words")?;
        *words = given(port, "port")?.call(server, *words)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_host_close_port(port: Option<Box<Port>>) {
    drop(port);
}
