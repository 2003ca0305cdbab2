//! The first stage: the machine's root of trust, which stands for a boot ROM.
//!
//! It starts only a monitor that its signer signed. When that monitor runs, neither memory nor
//! registers hold the device secret, or anything of an earlier boot. The machine loads this image
//! afresh at each reset, so erasing the secret from it locks the secret away until then.

#![no_std]
#![no_main]
#![expect(unsafe_code, reason = "the first stage owns all memory, by address")]

use core::arch::{asm, global_asm};
use core::ptr;
use core::sync::atomic::AtomicU32;

use ringfort_attest::{Device, Header, PublicKey, Secret};
use ringfort_boot::Inventory;
use ringfort_boot::board::{self, memory};
use ringfort_boot::layout::{
    BOOT_STACK, HANDOFF, KEYS, MAX_TREE, MONITOR, MONITOR_BYTES, RAM, STAGED, USED,
};

/// Becomes 1 when the other harts may enter the monitor.
static VERIFIED: AtomicU32 = AtomicU32::new(0);

// Every hart starts here, with the device tree's address in `a1`. Hart 0 does the work, and the
// others sleep until the monitor sends them a software interrupt.
global_asm!(
    ".globl BASE, LIMIT, _start",
    ".set BASE, {base}",
    ".set LIMIT, {stack_bottom}",
    ".section .entry, \"ax\"",
    "_start:",
    "   j 1f",
    ".org {keys_offset}",
    ".zero {keys_bytes}",
    "1: csrr t0, mhartid",
    "   bnez t0, 2f",
    "   li sp, {stack_top}",
    "   mv a0, a1",
    "   tail {main}",
    "2: csrwi mie, 1 << 3",
    "3: wfi",
    "   lw t0, {verified}",
    "   beqz t0, 3b",
    "   fence",
    "   fence.i",
    "   li t0, {monitor}",
    "   jr t0",
    base = const RAM,
    keys_offset = const KEYS.start - RAM,
    keys_bytes = const KEYS.end - KEYS.start,
    stack_bottom = const BOOT_STACK.start,
    stack_top = const BOOT_STACK.end,
    monitor = const MONITOR,
    main = sym main,
    verified = sym VERIFIED,
);

extern "C" fn main(tree: u64) -> ! {
    // SAFETY: the machine put its device tree in RAM there, and no other hart uses memory yet.
    let blob = unsafe { memory(tree..tree + MAX_TREE) };
    let hardware = Inventory::survey(blob).unwrap_or_else(|why| board::fail(why));
    // SAFETY: the layout sets this word aside.
    if unsafe { ptr::replace(USED as *mut u64, 1) } != 0 {
        scrub(hardware.ram.end);
    }
    verify();
    enter_monitor(tree)
}

/// RAM survives a reset, with the pages of enclaves and the last monitor's keys. This wipes it all,
/// the freshly loaded images too, and resets the machine so that they are loaded again.
fn scrub(end: u64) -> ! {
    // SAFETY: all that the first stage uses lies below the handoff, and any bytes are words.
    let (_, words, _) = unsafe { memory(HANDOFF..end).align_to_mut::<u64>() };
    // Under an emulator, a page that is never written costs the real machine no memory.
    for page in words.chunks_mut(512).filter(|page| page.iter().fold(0, |a, b| a | b) != 0) {
        page.fill(0);
    }
    // SAFETY: the layout sets this word aside. The fences order it after the wipe, and before the
    // reset.
    unsafe { asm!("fence", "sd zero, ({})", "fence", in(reg) USED) };
    board::reset()
}

/// Leaves the monitor and its keys in their places, or stops the machine.
fn verify() {
    const HEADER: u64 = Header::LEN as u64;
    // SAFETY: the layout keeps these three apart, and clear of this program.
    let (staged, copy, handoff) = unsafe {
        (
            memory(STAGED..STAGED + HEADER + MONITOR_BYTES),
            memory(MONITOR - HEADER..MONITOR + MONITOR_BYTES),
            HANDOFF as *mut _,
        )
    };
    // Only the copy is checked and run, so it does not matter who can write the original.
    copy.copy_from_slice(staged);
    // SAFETY: the image has the two keys there.
    let [secret, signer] = unsafe { ptr::read(KEYS.start as *const [[u8; 32]; 2]) };
    let booted = Device::new(Secret::new(secret)).boot(copy, &PublicKey(signer));
    let booted = booted.unwrap_or_else(|why| board::fail(format_args!("boot refused: {why}")));
    // SAFETY: the layout sets a page aside for it.
    unsafe { ptr::write(handoff, *booted.handoff()) };
    let end = Header::LEN + booted.code().len();
    copy[end..].fill(0);
}

/// Erases the keys, the stack and the registers, and starts the monitor with `tree` in `a0`.
fn enter_monitor(tree: u64) -> ! {
    // SAFETY: nothing returns here, so nothing needs the stack.
    unsafe {
        asm!(
            "2: sd zero, (a1)",
            "   addi a1, a1, 8",
            "   bltu a1, a2, 2b",
            "3: sd zero, (a3)",
            "   addi a3, a3, 8",
            "   bltu a3, a4, 3b",
            "   fence",
            "   li t0, 1",
            "   sw t0, {verified}, t1",
            ".irp n, 1,2,3,4,6,7,8,9,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "   li x\\n, 0",
            ".endr",
            "   li t0, {monitor}",
            "   fence.i",
            "   jr t0",
            verified = sym VERIFIED,
            monitor = const MONITOR,
            in("a0") tree,
            in("a1") KEYS.start,
            in("a2") KEYS.end,
            in("a3") BOOT_STACK.start,
            in("a4") BOOT_STACK.end,
            options(noreturn),
        )
    }
}

#[panic_handler]
fn panic(panic: &core::panic::PanicInfo) -> ! {
    board::fail_on(panic)
}
