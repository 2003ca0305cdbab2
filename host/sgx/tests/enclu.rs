//! Runs the enclave's real `ENCLU` instructions. Outside an enclave each faults, and a handler
//! looks at it as the processor would.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use libc::{REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RIP};
use ringfort_base::Page;
use ringfort_sgx::SecInfo;
use ringfort_sgx::enclu::{Rejected, eaccept, eacceptcopy, emodpe};
use sgx_isa::{Enclu, ErrorCode, PageType, Secinfo, SecinfoFlags as Flags};

const ENCLU: [u8; 3] = [0x0f, 0x01, 0xd7];
const PAGE: Page = Page(0x7_1234_5678);
const SOURCE: Page = Page(0x7_8765_4321);

/// The operands of one instruction.
#[derive(Clone, Copy)]
struct Seen {
    leaf: u32,
    rbx: u64,
    secinfo: [u8; 64],
    rcx: u64,
    rdx: u64,
}

thread_local! {
    static SEEN: Cell<Option<Seen>> = const { Cell::new(None) };
    /// What the instruction leaves in `RAX`, if anything.
    static ANSWER: Cell<Option<u32>> = const { Cell::new(None) };
}

extern "C" fn on_fault(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted context to a handler with `SA_SIGINFO`.
    let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    let [rip, rax, rbx, rcx, rdx] =
        [REG_RIP, REG_RAX, REG_RBX, REG_RCX, REG_RDX].map(|name| registers[name as usize] as u64);
    // SAFETY: the instruction was fetched from there.
    assert_eq!(unsafe { *(rip as *const [u8; 3]) }, ENCLU);
    // SAFETY: the processor would read as much. If it cannot be read, the test dies.
    let secinfo = unsafe { *(rbx as *const [u8; 64]) };
    assert!(SEEN.replace(Some(Seen { leaf: rax as u32, rbx, secinfo, rcx, rdx })).is_none());
    if let Some(code) = ANSWER.get() {
        registers[REG_RAX as usize] = code.into();
    }
    registers[REG_RIP as usize] += 3;
}

/// Runs `code`, which must run one `ENCLU` on [`PAGE`], with this leaf and these flags.
fn trap<T>(leaf: Enclu, flags: Flags, answer: Option<u32>, code: impl FnOnce() -> T) -> (T, Seen) {
    // The fault is #UD where SGX is absent or off, and #GP where it is on.
    for signal in [libc::SIGILL, libc::SIGSEGV] {
        // SAFETY: zeroes are a valid `sigaction`.
        let mut action: libc::sigaction = unsafe { mem::zeroed() };
        (action.sa_sigaction, action.sa_flags) = (on_fault as *const () as usize, libc::SA_SIGINFO);
        // SAFETY: the handler has the type that the flag promises.
        assert_eq!(unsafe { libc::sigaction(signal, &raw const action, ptr::null_mut()) }, 0);
    }
    ANSWER.set(answer);
    let (result, seen) = (code(), SEEN.take().expect("an instruction trapped"));
    assert_eq!((seen.leaf, seen.rcx, seen.rbx % 64), (leaf as u32, PAGE.address(), 0));
    assert_eq!(&seen.secinfo, AsRef::<[u8]>::as_ref(&Secinfo { flags, ..Secinfo::default() }));
    (result, seen)
}

#[test]
fn eaccept_gives_the_processor_each_state_and_passes_on_its_verdict() {
    let (regular, trim) = (Flags::from(PageType::Reg), Flags::from(PageType::Trim));
    let added = SecInfo::REG | SecInfo::PENDING | SecInfo::R | SecInfo::W;
    for (ours, theirs) in [
        (added, regular | Flags::PENDING | Flags::R | Flags::W),
        (SecInfo::REG | SecInfo::PR | SecInfo::X, regular | Flags::PR | Flags::X),
        (SecInfo::TRIM | SecInfo::MODIFIED, trim | Flags::MODIFIED),
    ] {
        for (code, verdict) in [
            (0, Ok(())),
            (ErrorCode::NotTracked as u32, Err(Rejected::NOT_TRACKED)),
            (ErrorCode::PageAttributesMismatch as u32, Err(Rejected::MISMATCH)),
        ] {
            // SAFETY: outside an enclave it only traps.
            let accept = || unsafe { eaccept(ours, PAGE) };
            assert_eq!(trap(Enclu::EAccept, theirs, Some(code), accept).0, verdict);
        }
    }
}

#[test]
fn emodpe_gives_the_processor_the_permissions() {
    // SAFETY: outside an enclave it only traps.
    let extend = || unsafe { emodpe(SecInfo::R | SecInfo::X, PAGE) };
    trap(Enclu::EModpe, Flags::R | Flags::X, None, extend);
}

#[test]
fn eacceptcopy_names_its_source_too() {
    let flags = Flags::from(PageType::Reg) | Flags::R;
    for (code, verdict) in [(0, Ok(())), (19, Err(Rejected::MISMATCH))] {
        // SAFETY: outside an enclave it only traps.
        let copy = || unsafe { eacceptcopy(SecInfo::REG | SecInfo::R, PAGE, SOURCE) };
        let (result, seen) = trap(Enclu::EAcceptcopy, flags, Some(code), copy);
        assert_eq!((result, seen.rdx), (verdict, SOURCE.address()));
    }
}
