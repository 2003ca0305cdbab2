//! Ends the enclave, and keeps the reason. An enclave has nowhere to print it.

use core::ffi::c_char;
use core::fmt::{self, Write};
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use crate::hooks;

/// Its last byte is never written.
static MESSAGE: [AtomicU8; 192] = [const { AtomicU8::new(0) }; _];

struct Cursor(usize);

impl Write for Cursor {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for (slot, byte) in MESSAGE[self.0..MESSAGE.len() - 1].iter().zip(text.bytes()) {
            slot.store(byte, Relaxed);
            self.0 += 1;
        }
        MESSAGE[self.0].store(0, Relaxed);
        Ok(())
    }
}

/// Sets what `ringfort_mm_error` returns.
pub fn explain(message: fmt::Arguments<'_>) {
    let _ = Cursor(0).write_fmt(message);
}

#[cold]
pub fn stop(reason: &str) -> ! {
    let _ = Cursor(0).write_str(reason);
    hooks::abort()
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_mm_error() -> *const c_char {
    MESSAGE.as_ptr().cast()
}

#[cfg(feature = "standalone")]
#[panic_handler]
fn panic(panic: &core::panic::PanicInfo<'_>) -> ! {
    explain(format_args!("internal error: {panic}"));
    hooks::abort()
}
