//! The ways into machine mode, from the first stage and from a trap, and the way out.

#![expect(unsafe_code, reason = "registers are saved and restored here")]

use core::arch::{asm, global_asm};

use ringfort_boot::layout::{MAX_HARTS, MONITOR, MONITOR_BYTES, STACK_BYTES, STACKS};
use ringfort_calls::{HostCall, Registers};
use ringfort_monitor::Hart;

use super::cpu::Cpu;
use super::csr::status;
use super::{harts, start, traps};

/// What a hart keeps between traps. `mscratch` points to it, and the stack grows down from it.
#[repr(C, align(16))]
pub struct Context {
    pub registers: Registers,
    pub hart: Hart<'static, Cpu>,
}

global_asm!(
    ".globl BASE, LIMIT, _start, park_on_empty_stack",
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
    base = const MONITOR,
    limit = const MONITOR + MONITOR_BYTES,
    stacks = const STACKS,
    stack_shift = const STACK_BYTES.ilog2(),
    boot = sym start::boot,
    park = sym harts::park,
);

// Each page fault of the host's makes a `SetEntry` and an `sfence.vma`. So these two save only the
// registers that they use, and every other trap saves all.
global_asm!(
    ".globl trap, return_to_context",
    ".macro each operation, numbers:vararg",
    ".irp n, \\numbers",
    "   \\operation x\\n, 8 * \\n(sp)",
    ".endr",
    ".endm",
    ".macro skip_instruction_and_return",
    "   csrr t0, mepc",
    "   addi t0, t0, 4",
    "   csrw mepc, t0",
    "   each ld, 5, 6, 2",
    "   mret",
    ".endm",
    ".text",
    ".balign 4",
    "trap:",
    "   csrrw sp, mscratch, sp",
    "   each sd, 5, 6",
    // `mscratch` is restored at once, so that even a fault of our own never uses the host's `sp`.
    "   csrrw t0, mscratch, sp",
    "   sd t0, 8 * 2(sp)",
    "   csrr t0, mcause",
    "   addi t0, t0, -{illegal_instruction}",
    "   beqz t0, 1f",
    "   addi t0, t0, {illegal_instruction} - {supervisor_ecall}",
    "   bnez t0, 4f",
    "   li t0, {extension}",
    "   bne a7, t0, 4f",
    "   li t0, {set_entry_number}",
    "   bne a6, t0, 4f",
    "   each sd, 1, 7, 12, 13, 14, 15, 16, 17, 28, 29, 30, 31",
    "   mv a2, sp",
    "   call {set_entry}",
    "   each ld, 1, 7, 12, 13, 14, 15, 16, 17, 28, 29, 30, 31",
    "   skip_instruction_and_return",
    // An illegal instruction. Is it from supervisor mode, and `sfence.vma` or `sinval.vma`?
    "1: csrr t0, mstatus",
    "   slli t0, t0, 63 - {supervisor_bit}",
    "   bgez t0, 4f",
    "   csrr t0, mtval",
    "   li t1, {fence}",
    "   xor t0, t0, t1",
    "   li t1, ~({address_field} | {asid_field} | {sinval})",
    "   and t1, t1, t0",
    "   bnez t1, 4f",
    // Eight bytes for each register that may hold the address. Every address space is fenced.
    "   srli t0, t0, 15 - 3",
    "   andi t0, t0, 31 << 3",
    "2: auipc t1, %pcrel_hi(3f)",
    "   add t1, t1, t0",
    "   jr %pcrel_lo(2b)(t1)",
    ".option push",
    ".option norvc",
    "3:",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    ".if \\n == 2 || \\n == 5 || \\n == 6",
    "   ld t0, 8 * \\n(sp)",
    "   j 5f",
    ".else",
    "   sfence.vma x\\n",
    "   j 6f",
    ".endif",
    ".endr",
    ".option pop",
    "5: sfence.vma t0",
    "6: skip_instruction_and_return",
    // Any other trap. The word of `x0` holds `pc`.
    "4: each sd, 1,3,4,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "   csrr t0, mepc",
    "   sd t0, (sp)",
    "   mv a0, sp",
    "   call {handle}",
    "return_to_context:",
    "   ld t0, (sp)",
    "   csrw mepc, t0",
    "   each ld, 1,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,2",
    "   mret",
    illegal_instruction = const traps::ILLEGAL_INSTRUCTION,
    supervisor_ecall = const traps::SUPERVISOR_ECALL,
    extension = const HostCall::EXTENSION,
    set_entry_number = const HostCall::SetEntry { slot: 0, value: 0 }.encode()[6],
    supervisor_bit = const status::MPP_SUPERVISOR.ilog2(),
    fence = const 0x1200_0073,
    sinval = const 1 << 26,
    address_field = const 31 << 15,
    asid_field = const 31 << 20,
    set_entry = sym traps::set_entry,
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
