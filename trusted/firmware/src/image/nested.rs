//! A host in VS-mode (Privileged ISA, "Hypervisor Extension"). Nothing ever runs in HS-mode: each
//! trap is delegated twice, to the host, or not at all.
//!
//! The PLIC cannot interrupt VS-mode, so its line is copied to `hvip`. Only an access to the PLIC
//! lowers the line, so the G-stage leaves the PLIC out, and each access is made here.

#![expect(unsafe_code, reason = "the PLIC and the host's code are reached by address")]

use core::arch::asm;

use ringfort_boot::board;
use ringfort_calls::{Figure, Registers};
use ringfort_firmware::PlicAccess;

use super::csr::{self, interrupt, status};
use super::{cpu, shared};

/// Sets this hart up for a host that starts on it.
pub fn prepare() {
    const SV39X4: u64 = 8 << 60;
    /// `VSXL` in `hstatus`, and `UXL` in `vsstatus`.
    const XLEN_64: u64 = 2 << 32;
    /// It makes [`fetch`] act as the host's kernel.
    const SPVP: u64 = 1 << 8;
    // `HU` stays clear, or an enclave could use `hlv` and `hsv` on the host's memory.
    csr::HSTATUS.write(XLEN_64 | SPVP);
    csr::HEDELEG.write(cpu::HOSTS_EXCEPTIONS);
    csr::HIDELEG.write(interrupt::HOSTS);
    csr::HCOUNTEREN.write(cpu::TIME);
    csr::HTIMEDELTA.write(0);
    csr::HENVCFG.write(0);
    csr::SSTATUS.write(XLEN_64);
    // With `FS` or `VS` off at this level, the host could not turn it on at its own.
    csr::MSTATUS.set(status::FS_DIRTY | status::VS_DIRTY | status::MPV);
    csr::VSATP.write(0);
    let root = SV39X4 | shared().monitor.figure(Figure::RootTables) >> 12;
    csr::HGATP.write(root);
    // Both may drop bits. A CPU with compressed code never raises cause 0.
    if csr::HGATP.read() != root || csr::HEDELEG.read() | 1 != cpu::HOSTS_EXCEPTIONS {
        board::fail("this CPU cannot confine the host with Sv39x4");
    }
    csr::fence_guest();
}

/// Whether an enclave is about to run while the host has an interrupt to take. Hardware holds
/// VS-mode's interrupts back until the host runs again, so they never trap.
pub fn must_preempt() -> bool {
    csr::HOST_PENDING.read() & csr::MIE.read() != 0 && csr::MSTATUS.read() & status::MPV == 0
}

/// Gives the host the state of the PLIC's line, and listens to the line only while it is low.
pub fn copy_line() {
    let line = csr::MIP.read() & interrupt::EXTERNAL;
    csr::HOST_PENDING.write(csr::HOST_PENDING.read() & !interrupt::HOST_EXTERNAL | line << 1);
    csr::MIE.write((csr::MIE.read() | interrupt::EXTERNAL) & !line);
}

/// The exception that the host sees. Causes 20 to 23 are a fetch in a hole, a load in one, an
/// instruction of the hypervisor's, and a store in a hole. They become access faults, or illegal.
pub fn for_host(cause: u64) -> u64 {
    (20..).zip([1, 5, 2, 7]).find(|pair| pair.0 == cause).map_or(cause, |pair| pair.1)
}

/// Makes the access that trapped, if it is a load or a store of one of the PLIC's registers.
pub fn access_plic(registers: &mut Registers, cause: u64) -> Option<()> {
    let address =
        matches!(cause, 21 | 23).then(|| csr::MTVAL2.read() << 2 | csr::MTVAL.read() & 3)?;
    let pc = registers.0[Registers::PC];
    // The second half of a compressed instruction is ignored, so it does not matter if it faults.
    let instruction = fetch(pc) | fetch(pc.wrapping_add(2)) << 16;
    let PlicAccess { is_store, register, len } = PlicAccess::decode(instruction, address)?;
    // The word of `x0` holds `pc`.
    let mut zero = 0;
    let word = if register == 0 { &mut zero } else { &mut registers.0[register] };
    if is_store {
        // SAFETY: it is a register of the PLIC, which has no effect on memory.
        unsafe { (address as *mut u32).write_volatile((*word & 0xffff_ffff) as u32) };
    } else {
        // SAFETY: as for a store.
        *word = i64::from(unsafe { (address as *const i32).read_volatile() }).cast_unsigned();
    }
    registers.0[Registers::PC] = pc.wrapping_add(len);
    csr::fence_devices();
    copy_line();
    Some(())
}

/// Two bytes of the host's code, or zero if it has since unmapped them. Zero is no instruction.
fn fetch(address: u64) -> u64 {
    let (status, mut half) = (csr::MSTATUS.read(), 0);
    // SAFETY: both stages check the load as the host's own, and a fault only skips it.
    unsafe {
        asm!(
            "la {vector}, 2f",
            "csrrw {vector}, mtvec, {vector}",
            ".insn r 0x73, 4, 0x32, {half}, {address}, x3 # hlvx.hu",
            ".balign 4",
            "2: csrw mtvec, {vector}",
            vector = out(reg) _,
            half = inout(reg) half,
            address = in(reg) address,
        );
    }
    csr::MSTATUS.write(status);
    half
}
