//! The ways into machine mode, from the first stage and from a trap, and the way out.

#![expect(unsafe_code, reason = "registers are saved and restored here")]

use core::arch::{asm, global_asm};

use ringfort_boot::layout::{MAX_HARTS, MONITOR, MONITOR_BYTES, STACK_BYTES, STACKS};
use ringfort_calls::Registers;
use ringfort_monitor::Hart;

use super::cpu::Cpu;
use super::{harts, start, traps};

/// What a hart keeps between traps. `mscratch` points to it, and the stack grows down from it.
#[repr(C, align(16))]
pub struct Context {
    pub registers: Registers,
    pub hart: Hart<'static, Cpu>,
}

global_asm!(
    ".globl BASE, LIMIT, _start, park_on_empty_stack, return_to_context",
    ".set BASE, {base}",
    ".set LIMIT, {limit}",
    ".macro take_stack",
    "   csrr t0, mhartid",
    "   addi t1, t0, 1",
    "   slli t1, t1, {stack_shift}",
    "   li sp, {stacks}",
    "   add sp, sp, t1",
    "   addi t1, sp, -8 * 32",
    "   csrw mscratch, t1",
    ".endm",
    // All but `x0`, whose word is `pc`, and `sp`.
    ".macro each operation",
    ".irp n, 1,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "   \\operation x\\n, 8 * \\n(sp)",
    ".endr",
    ".endm",
    //
    ".section .entry, \"ax\"",
    "_start:",
    "   la t0, trap",
    "   csrw mtvec, t0",
    "   take_stack",
    "   bnez t0, park_on_empty_stack",
    "   call {boot}",
    "park_on_empty_stack:",
    "   take_stack",
    "   tail {park}",
    //
    ".balign 4",
    "trap:",
    "   csrrw sp, mscratch, sp",
    "   each sd",
    // `mscratch` is restored at once, so that even a fault of our own never uses the host's `sp`.
    "   csrrw t0, mscratch, sp",
    "   sd t0, 8 * 2(sp)",
    "   csrr t0, mepc",
    "   sd t0, (sp)",
    "   mv a0, sp",
    "   csrr a1, mcause",
    "   jal {handle}",
    "return_to_context:",
    "   ld t0, (sp)",
    "   csrw mepc, t0",
    "   each ld",
    "   ld sp, 8 * 2(sp)",
    "   mret",
    base = const MONITOR,
    limit = const MONITOR + MONITOR_BYTES,
    stacks = const STACKS,
    stack_shift = const STACK_BYTES.ilog2(),
    boot = sym start::boot,
    park = sym harts::park,
    handle = sym traps::handle,
);

const _: () = assert!(STACK_BYTES.is_power_of_two() && MAX_HARTS <= ringfort_monitor::MAX_HARTS);

/// Forgets all that this hart was doing, and parks it.
pub fn park_on_empty_stack() -> ! {
    // SAFETY: nothing returns here, and no other hart has a reference into this stack.
    unsafe { asm!("tail park_on_empty_stack", options(noreturn)) }
}

/// Runs the lower mode that `mstatus` names, with `context` as this hart's from now on.
pub fn leave(mut context: Context) -> ! {
    // SAFETY: nothing returns here, so `context` is all that lives on the stack, and it stays there.
    unsafe {
        asm!(
            "mv sp, {}",
            "csrw mscratch, sp",
            "tail return_to_context",
            in(reg) &raw mut context,
            options(noreturn),
        )
    }
}
