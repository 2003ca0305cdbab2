//! The memory and devices that every stage uses, for code that runs with physical addresses.

#![expect(unsafe_code, reason = "they are reached by address")]

use core::fmt::{self, Write};
use core::ops::Range;
use core::panic::PanicInfo;

use crate::layout::{FAILED, FINISHER, UART};

/// The bytes at these addresses.
///
/// # Safety
/// They must be RAM that nothing else uses while the slice does.
pub unsafe fn memory(range: Range<u64>) -> &'static mut [u8] {
    #[expect(clippy::cast_possible_truncation, reason = "addresses have 64 bits")]
    let len = (range.end - range.start) as usize;
    // SAFETY: the caller's promise.
    unsafe { core::slice::from_raw_parts_mut(range.start as *mut u8, len) }
}

/// The serial port, a 16550.
pub struct Console;

impl Console {
    /// Waits for room, and sends a byte.
    pub fn put(byte: u8) {
        const LINE_STATUS: usize = 5;
        const HAS_ROOM: u8 = 1 << 5;
        let uart = UART.start as *mut u8;
        // SAFETY: these are the UART's registers, which have no effect on memory.
        unsafe {
            while uart.add(LINE_STATUS).read_volatile() & HAS_ROOM == 0 {}
            uart.write_volatile(byte);
        }
    }
}

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(Self::put);
        Ok(())
    }
}

/// Stops the machine. QEMU exits with `status`.
pub fn power_off(status: u16) -> ! {
    finish(if status == 0 { 0x5555 } else { u32::from(status) << 16 | 0x3333 })
}

/// Resets every hart and device. RAM keeps its contents, except that images are loaded again.
pub fn reset() -> ! {
    finish(0x7777)
}

/// Says why the machine cannot go on, and stops it.
pub fn fail(reason: impl fmt::Display) -> ! {
    let _ = writeln!(Console, "\nringfort: {reason}");
    power_off(FAILED)
}

/// Stops the machine for a bug of ours.
pub fn fail_on(panic: &PanicInfo) -> ! {
    fail(format_args!("the firmware {panic}"))
}

fn finish(command: u32) -> ! {
    // SAFETY: this is the finisher's register, and nothing runs for long after it is written.
    unsafe { (FINISHER.start as *mut u32).write_volatile(command) };
    loop {
        // SAFETY: waiting changes nothing.
        unsafe { core::arch::asm!("wfi", options(nomem, nostack)) };
    }
}
