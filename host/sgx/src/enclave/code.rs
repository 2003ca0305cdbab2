//! The test enclave's whole program. It does one thing to each page of a range, as its host asks.
//!
//! It holds no secret, so it trusts the host. It is in assembly so that it needs no stack, no
//! relocation and no second compiler.

#![allow(unsafe_code)]

use std::arch::global_asm;

use ringfort_base::{PAGE_SIZE, PageRange};
use sgx_isa::{Enclu, SecinfoFlags};

use super::image::{SECINFO, TCS};
use crate::driver::{Entry, Exception, Space};

const LENGTH: usize = 256;

// These follow the numbers of the leaves.
const FILL: u64 = 0x100;
const COMPARE: u64 = 0x101;

/// What to do to each page.
#[derive(Clone, Copy)]
pub enum Task {
    /// `EACCEPT`. The status is the code of the first that fails.
    Accept(SecinfoFlags),
    /// `EMODPE`.
    Extend(SecinfoFlags),
    /// Stores this in every word.
    Fill(u64),
    /// The status is 1 if some word differs from this.
    Compare(u64),
}

// `EENTER` leaves the TCS in RBX, and the way back in RCX. From the host come: where to put the
// status in RDI, the first page in RSI, the count in RDX, the operand in R8 and the task in R9.
global_asm!(
    ".pushsection .rodata",
    ".globl ringfort_test_enclave",
    ".hidden ringfort_test_enclave",
    "ringfort_test_enclave:",
    "    mov r10, rdi",
    "    mov r11, rcx",
    "    cmp r9, {FILL}",
    "    jae .Lwords",
    "    add rbx, {TO_SECINFO}",
    "    mov [rbx], r8",
    "    mov rcx, rsi",
    ".Lpage:",
    "    xor eax, eax",
    "    sub rdx, 1",
    "    jb .Lleave",
    "    mov eax, r9d",
    "    enclu",
    "    add rcx, {PAGE_SIZE}",
    // `EMODPE` has no result.
    "    cmp r9, {EMODPE}",
    "    je .Lpage",
    "    test eax, eax",
    "    jz .Lpage",
    "    jmp .Lleave",
    ".Lwords:",
    "    mov rdi, rsi",
    "    imul rcx, rdx, {PAGE_SIZE} / 8",
    "    mov rax, r8",
    "    cmp r9, {COMPARE}",
    "    je .Lcompare",
    "    rep stosq",
    "    xor eax, eax",
    "    jmp .Lleave",
    ".Lcompare:",
    "    repe scasq",
    "    setne al",
    "    movzx eax, al",
    ".Lleave:",
    "    mov [r10], eax",
    "    mov rbx, r11",
    "    mov eax, {EEXIT}",
    "    enclu",
    ".org ringfort_test_enclave + {LENGTH}, 0xcc",
    ".popsection",
    FILL = const FILL,
    COMPARE = const COMPARE,
    EMODPE = const Enclu::EModpe as u32,
    EEXIT = const Enclu::EExit as u32,
    TO_SECINFO = const SECINFO.address() - TCS.address(),
    PAGE_SIZE = const PAGE_SIZE,
    LENGTH = const LENGTH,
);

unsafe extern "C" {
    /// The machine code.
    #[link_name = "ringfort_test_enclave"]
    pub safe static CODE: [u8; LENGTH];
}

/// Has the enclave that was loaded into `space` do `task`. Returns the status: zero if it did.
pub fn run(entry: Entry, space: &Space, task: Task, range: PageRange) -> Result<u32, Exception> {
    let (task, operand) = match task {
        Task::Accept(expected) => (Enclu::EAccept as u64, expected.bits()),
        Task::Extend(more) => (Enclu::EModpe as u64, more.bits()),
        Task::Fill(word) => (FILL, word),
        Task::Compare(word) => (COMPARE, word),
    };
    let mut status = u32::MAX;
    let lent = (&raw mut status).expose_provenance() as u64;
    let arguments = [lent, space.start_of(range), range.len().0, operand, task];
    // SAFETY: the code above writes to the status and to `range`, which `start_of` has found to be
    // inside the enclave. It never touches `RBP` or `RSP`.
    unsafe { entry.enter(space.address(TCS), arguments) }?;
    Ok(status)
}
