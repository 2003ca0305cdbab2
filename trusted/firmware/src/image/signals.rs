//! Timers, and what harts ask of each other: interrupts for the host, and fences.
//!
//! A hart that wants something writes it in the other's mailbox, and then raises that hart's
//! software interrupt. The other lowers it before it reads its mailbox, so no request is lost.

#![expect(unsafe_code, reason = "the CLINT is reached by address")]

use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicBool, AtomicU64};

use ringfort_boot::layout::{CLINT, MAX_HARTS};
use ringfort_firmware::sbi::Harts;

use super::csr::{self, interrupt};
use super::shared;

/// The CLINT's array of times at which each hart's timer fires.
const DEADLINES: u64 = CLINT.start + 0x4000;

struct Mailbox {
    /// Whether the host has a software interrupt to get.
    interrupt: AtomicBool,
    /// The harts that wait for this one's fence. Each waits for one at a time.
    waiting: AtomicU64,
}

fn mailbox(hart: u32) -> &'static Mailbox {
    static MAILBOXES: [Mailbox; MAX_HARTS as usize] =
        [const { Mailbox { interrupt: AtomicBool::new(false), waiting: AtomicU64::new(0) } }; _];
    &MAILBOXES[hart as usize]
}

/// Raises the host's software interrupt on these harts.
pub fn interrupt_host(harts: Harts) {
    harts.numbers().for_each(|hart| mailbox(hart).interrupt.store(true, Release));
    wake(harts);
}

/// Returns when each of these harts has dropped all its translations and fetched code.
pub fn fence(harts: Harts) {
    let own = Harts::only(csr::hart()).0;
    for hart in harts.numbers() {
        mailbox(hart).waiting.fetch_or(own, Release);
    }
    wake(Harts(harts.0 & !own));
    let is_done = |hart| mailbox(hart).waiting.load(Acquire) & own == 0;
    serve_until(|| harts.numbers().all(is_done).then_some(()));
}

/// Sleeps until `poll` gives a value, which another hart must cause and then [`wake`] this one. It
/// serves its mailbox meanwhile, so two harts that wait for each other both go on.
pub fn serve_until<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    // An interrupt of the host's would stay pending, and turn the sleep into a spin.
    let enabled = csr::MIE.swap(interrupt::SOFTWARE);
    loop {
        serve();
        if let Some(value) = poll() {
            csr::MIE.write(enabled);
            return value;
        }
        csr::wait();
    }
}

/// Does what this hart's mailbox asks.
#[inline(never)]
pub fn serve() {
    let own = csr::hart();
    let mailbox = mailbox(own);
    set_software_interrupt(own, false);
    if mailbox.interrupt.swap(false, Acquire) {
        csr::HOST_PENDING.set(interrupt::HOST_SOFTWARE);
    }
    let waiting = mailbox.waiting.load(Acquire);
    if waiting != 0 {
        if crate::NESTED {
            csr::fence_guest();
        }
        csr::fence_translations();
        csr::fence_instructions();
        mailbox.waiting.fetch_and(!waiting, Release);
        wake(Harts(waiting & !Harts::only(own).0));
    }
}

/// Makes these harts look at their mailboxes.
pub fn wake(harts: Harts) {
    harts.numbers().for_each(|hart| set_software_interrupt(hart, true));
}

fn set_software_interrupt(hart: u32, pending: bool) {
    csr::fence_devices();
    // SAFETY: the CLINT starts with a word for each hart.
    unsafe { (CLINT.start as *mut u32).add(hart as usize).write_volatile(pending.into()) };
    csr::fence_devices();
}

/// Moves the host's timer on this hart to `time`.
pub fn set_timer(time: u64) {
    if shared().hardware.sstc {
        return csr::STIMECMP.write(time);
    }
    // SAFETY: the CLINT has a deadline for each hart.
    unsafe { (DEADLINES as *mut u64).add(csr::hart() as usize).write_volatile(time) };
    csr::HOST_PENDING.clear(interrupt::HOST_TIMER);
    csr::MIE.set(interrupt::TIMER);
}

/// Passes the machine's timer interrupt on to the host, on a CPU without Sstc.
pub fn forward_timer() {
    csr::MIE.clear(interrupt::TIMER);
    csr::HOST_PENDING.set(interrupt::HOST_TIMER);
}
