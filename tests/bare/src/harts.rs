//! The entry of every hart, and a way for hart 0 to run code on the others.

use core::arch::{asm, global_asm};
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicPtr, AtomicU64};
use core::{hint, ptr};

use ringfort_boot::layout::KERNEL;

use crate::sbi::{self, HSM, IPI};

/// Bits of `sie` and `sip`.
pub const SOFTWARE: u64 = 1 << 1;
pub const TIMER: u64 = 1 << 5;

/// The stacks, of 64 KiB each, follow the image. The ninth is for reporting an exception.
const STACKS: u64 = KERNEL + (1 << 20);

global_asm!(
    ".globl BASE, LIMIT, _start",
    ".set BASE, {base}",
    ".set LIMIT, {stacks}",
    ".section .entry, \"ax\"",
    "_start:",
    "   addi t0, a0, 1",
    "   slli t0, t0, 16",
    "   li sp, {stacks}",
    "   add sp, sp, t0",
    "   la t0, 2f",
    "   csrw stvec, t0",
    "   csrwi sie, {software}",
    "   bnez a0, 1f",
    "   tail {main}",
    "1: tail {work}",
    ".balign 4",
    "2: csrr a0, scause",
    "   csrr a1, sepc",
    "   li sp, {stacks} + (9 << 16)",
    "   tail {trapped}",
    base = const KERNEL,
    stacks = const STACKS,
    software = const SOFTWARE,
    main = sym crate::main,
    work = sym work,
    trapped = sym trapped,
);

type Job<'a> = &'a (dyn Fn(u64) + Sync);

/// What each hart is to do. It clears its job when that is done.
static JOBS: [AtomicPtr<Job>; 8] = [const { AtomicPtr::new(ptr::null_mut()) }; 8];
/// The argument with which each hart last started.
pub static ARGUMENTS: [AtomicU64; 8] = [const { AtomicU64::new(0) }; 8];

extern "C" fn trapped(cause: u64, at: u64) -> ! {
    panic!("exception {cause} at {at:#x}")
}

extern "C" fn work(hart: u64, argument: u64) -> ! {
    ARGUMENTS[hart as usize].store(argument, SeqCst);
    let job = &JOBS[hart as usize];
    loop {
        sleep_until(|| !job.load(SeqCst).is_null());
        // SAFETY: whoever gave the job keeps it until it is cleared.
        unsafe { (*job.load(SeqCst))(hart) };
        job.store(ptr::null_mut(), SeqCst);
        wake(0);
    }
}

pub fn start(hart: u64, argument: u64) -> Result<u64, i64> {
    sbi::call(HSM, 0, [hart, KERNEL, argument])
}

/// The harts that the machine has.
pub fn count() -> u64 {
    (0..64).find(|&hart| sbi::call(HSM, 2, [hart, 0, 0]).is_err()).unwrap()
}

pub fn start_all() {
    for hart in 1..count() {
        start(hart, 0).unwrap();
    }
}

/// Runs `job` on each hart of `mask` at once, with its number. No TLB is flushed on the way.
pub fn on(mask: u64, job: impl Fn(u64) + Sync) {
    let mut job: Job = &job;
    for hart in (1..8).filter(|hart| mask >> hart & 1 != 0) {
        JOBS[hart as usize].store((&raw mut job).cast(), SeqCst);
        wake(hart);
    }
    if mask & 1 != 0 {
        job(0);
    }
    sleep_until(|| JOBS.iter().all(|job| job.load(SeqCst).is_null()));
}

pub fn on_all(job: impl Fn(u64) + Sync) {
    on((1 << count()) - 1, job);
}

/// The harts of `mask` on which `test` holds.
pub fn those_of(mask: u64, test: impl Fn(u64) -> bool + Sync) -> u64 {
    let found = AtomicU64::new(0);
    on(mask, |hart| _ = found.fetch_or(u64::from(test(hart)) << hart, SeqCst));
    found.into_inner()
}

/// Makes `hart` stop itself, and waits until it has.
pub fn stop(hart: u64) {
    static STOP: Job = &|hart| {
        JOBS[hart as usize].store(ptr::null_mut(), SeqCst);
        panic!("still running: {:?}", sbi::call(HSM, 1, [0; 3]));
    };
    JOBS[hart as usize].store((&raw const STOP).cast_mut(), SeqCst);
    wake(hart);
    while sbi::call(HSM, 2, [hart, 0, 0]) != Ok(1) {
        hint::spin_loop();
    }
}

pub fn wake(hart: u64) {
    sbi::call(IPI, 0, [1, hart, 0]).unwrap();
}

/// Lowers this hart's software interrupt, and gives the interrupts that were pending.
pub fn take_interrupts() -> u64 {
    attempt!("csrrc {value}, sip, {address}", SOFTWARE, 0).unwrap()
}

pub fn enable_interrupts(bits: u64) {
    attempt!("csrw sie, {value}", 0, bits).unwrap();
}

pub fn sleep_until(done: impl Fn() -> bool) {
    while {
        take_interrupts();
        !done()
    } {
        // SAFETY: waiting changes nothing.
        unsafe { asm!("wfi") };
    }
}
