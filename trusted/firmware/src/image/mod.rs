//! The firmware as it runs: in machine mode, with physical addresses and with interrupts off.
//!
//! Each hart has a stack, at whose top lie the registers of whoever trapped. The harts share the
//! monitor, which hart 0 makes before it wakes any other, and their mailboxes.

#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod cpu;
mod csr;
mod entry;
mod harts;
mod nested;
mod signals;
mod start;
mod traps;

use ringfort_boot::Inventory;
use ringfort_monitor::Monitor;
use spin::Once;

struct Shared {
    monitor: Monitor<'static>,
    hardware: Inventory,
}

static SHARED: Once<Shared> = Once::new();
/// Set when the host has asked for a reset. QEMU 7.2 does not take a hart out of VS-mode when it
/// resets it, so from then on no hart returns to a nested host.
static RESETTING: Once = Once::new();

fn shared() -> &'static Shared {
    SHARED.wait()
}

#[panic_handler]
fn panic(panic: &core::panic::PanicInfo) -> ! {
    ringfort_boot::board::fail_on(panic)
}
