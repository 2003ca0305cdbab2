//! Control registers and fences (RISC-V Privileged ISA 1.12).
//!
//! The firmware never sets `mstatus.MPRV` or `MIE`, or locks a PMP entry. So these registers govern
//! only the lower modes, and using them cannot break the firmware's own memory safety.

#![expect(unsafe_code, reason = "these are instructions that Rust lacks")]

use core::arch::asm;

use crate::NESTED;

/// What to add to the number of a supervisor's register to get the host's, which may be VS-mode's.
const HOST: u16 = if NESTED { 0x100 } else { 0 };

/// Fields of `mstatus`.
pub mod status {
    pub const SIE: u64 = 1 << 1;
    pub const SPIE: u64 = 1 << 5;
    pub const SPP: u64 = 1 << 8;
    pub const MPP: u64 = 3 << 11;
    pub const VS_DIRTY: u64 = 3 << 9;
    pub const MPP_SUPERVISOR: u64 = 1 << 11;
    pub const FS_DIRTY: u64 = 3 << 13;
    pub const TVM: u64 = 1 << 20;
    pub const MPV: u64 = 1 << 39;
    /// `SXL` and `UXL`, both for 64 bits.
    pub const XLEN_64: u64 = 0b1010 << 32;
}

/// Bits of `mie`, `mip` and `mideleg`. VS-mode's are one above the supervisor's.
pub mod interrupt {
    pub const HOST_SOFTWARE: u64 = 1 << 1 << crate::NESTED as u32;
    pub const SOFTWARE: u64 = 1 << 3;
    pub const HOST_TIMER: u64 = 1 << 5 << crate::NESTED as u32;
    pub const TIMER: u64 = 1 << 7;
    pub const EXTERNAL: u64 = 1 << 9;
    pub const HOST_EXTERNAL: u64 = EXTERNAL << crate::NESTED as u32;
    pub const HOSTS: u64 = HOST_SOFTWARE | HOST_TIMER | HOST_EXTERNAL;
}

/// The register of this number.
#[derive(Clone, Copy)]
pub struct Csr<const NUMBER: u16>;

macro_rules! registers {
    ($($name:ident = $number:expr),*) => { $(pub const $name: Csr<{ $number }> = Csr;)* };
}

// `HOST_PENDING` raises the host's interrupts: it is `hvip` or `mip`.
registers! {
    SEED = 0x015, SSTATUS = 0x100 + HOST, STVEC = 0x105 + HOST, SCOUNTEREN = 0x106, SENVCFG = 0x10a,
    SEPC = 0x141 + HOST, SCAUSE = 0x142 + HOST, STVAL = 0x143 + HOST, STIMECMP = 0x14d, SATP = 0x180,
    VSATP = 0x280, MSTATUS = 0x300, MISA = 0x301, MEDELEG = 0x302, MIDELEG = 0x303, MIE = 0x304,
    MCOUNTEREN = 0x306, MENVCFG = 0x30a, MCAUSE = 0x342, MTVAL = 0x343, MIP = 0x344, MTVAL2 = 0x34b,
    PMPCFG0 = 0x3a0, PMPCFG2 = 0x3a2, HSTATUS = 0x600, HEDELEG = 0x602, HIDELEG = 0x603,
    HTIMEDELTA = 0x605, HCOUNTEREN = 0x606, HENVCFG = 0x60a, HGATP = 0x680, MVENDORID = 0xf11,
    MARCHID = 0xf12, MIMPID = 0xf13, MHARTID = 0xf14,
    HOST_PENDING = if NESTED { 0x645 } else { 0x344 }
}

impl<const NUMBER: u16> Csr<NUMBER> {
    #![expect(clippy::unused_self, reason = "the receiver names the register")]

    pub fn read(self) -> u64 {
        let value;
        // SAFETY: see the module's comment.
        unsafe { asm!("csrr {}, {}", out(reg) value, const NUMBER, options(nomem, nostack)) };
        value
    }

    pub fn write(self, value: u64) {
        self.swap(value);
    }

    pub fn swap(self, mut value: u64) -> u64 {
        // SAFETY: see the module's comment.
        unsafe { asm!("csrrw {0}, {1}, {0}", inout(reg) value, const NUMBER, options(nostack)) };
        value
    }

    pub fn set(self, bits: u64) {
        // SAFETY: see the module's comment.
        unsafe { asm!("csrs {}, {}", const NUMBER, in(reg) bits, options(nostack)) };
    }

    pub fn clear(self, bits: u64) {
        // SAFETY: see the module's comment.
        unsafe { asm!("csrc {}, {}", const NUMBER, in(reg) bits, options(nostack)) };
    }
}

/// This hart's number.
pub fn hart() -> u32 {
    (MHARTID.read() & 0xffff_ffff) as u32
}

/// Drops all of this hart's translations.
pub fn fence_translations() {
    // SAFETY: machine mode uses no translation.
    unsafe { asm!("sfence.vma") };
}

/// Drops all of this hart's translations for a nested host, at both stages.
pub fn fence_guest() {
    // SAFETY: machine mode uses no translation.
    unsafe {
        asm!(".option push", ".option arch, +h", "hfence.gvma", "hfence.vvma", ".option pop");
    }
}

/// Drops the code that this hart has fetched.
pub fn fence_instructions() {
    // SAFETY: a fence changes no state.
    unsafe { asm!("fence.i") };
}

/// Orders accesses to memory and to devices. Rust's fences order only the first.
pub fn fence_devices() {
    // SAFETY: a fence changes no state.
    unsafe { asm!("fence iorw, iorw") };
}

/// Sleeps until an interrupt that `mie` enables is pending, or for less.
pub fn wait() {
    // SAFETY: waiting changes no state.
    unsafe { asm!("wfi") };
}
