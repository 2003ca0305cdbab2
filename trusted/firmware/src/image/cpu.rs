//! A real hart, as the monitor's [`Platform`], and what each world may do on it.

#![expect(unsafe_code, reason = "the monitor's memory and registers are reached here")]

use core::arch::asm;
use core::cell::{Cell, RefCell};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Relaxed};

use ringfort_boot::board;
use ringfort_firmware::Entropy;
use ringfort_firmware::sbi::Harts;
use ringfort_monitor::{Float, Frame, Hardware, Platform, PmpEntry, World};

use super::csr::{self, interrupt, status};
use super::{nested, shared, signals};
use crate::NESTED;

/// All exceptions but an illegal instruction, which may be one that `mstatus.TVM` trapped, and the
/// kernel's `ecall`. A nested host gets exactly those that `hedeleg` can pass on: any other would
/// enter HS-mode, which the G-stage does not confine.
pub const HOSTS_EXCEPTIONS: u64 = if NESTED { 0xb1ff } else { 0xffff & !(1 << 2 | 1 << 9) };
/// The only counter for either world. With `instret` or `cycle` the host would learn exactly how
/// much an enclave did between two interrupts.
pub const TIME: u64 = 1 << 1;
/// The bit of `menvcfg` that turns Sstc on.
const HOSTS_OWN_TIMER: u64 = 1 << 63;

/// The registers, other than `satp` and `fcsr`, through which the host governs user mode. It could
/// otherwise change an enclave's word size or byte order, or let it read execute-only pages.
#[derive(Clone, Copy)]
struct Controls {
    status: u64,
    environment: u64,
    counters: u64,
}

impl Controls {
    const ENCLAVE: Self = Self {
        status: status::XLEN_64 | status::FS_DIRTY | status::TVM,
        environment: 0,
        counters: TIME,
    };
    const NEW_HOST: Self =
        Self { status: status::XLEN_64 | status::MPP_SUPERVISOR, ..Self::ENCLAVE };

    /// Gives those that were in force.
    fn install(self) -> Self {
        Self {
            status: csr::MSTATUS.swap(self.status),
            environment: csr::SENVCFG.swap(self.environment),
            counters: csr::SCOUNTEREN.swap(self.counters),
        }
    }
}

#[derive(Default)]
pub struct Cpu {
    /// The host's, while an enclave runs.
    host: Cell<Option<Controls>>,
    entropy: RefCell<Entropy>,
}

/// Sets this hart up for a host that starts on it.
pub fn prepare_for_host() {
    Controls::NEW_HOST.install();
    if NESTED {
        nested::prepare();
    }
    // These survive a reset, and may be an enclave's.
    Cpu::default().swap_float(&mut [0; _]);
    delegate(HOSTS_EXCEPTIONS, interrupt::HOSTS);
    csr::MCOUNTEREN.write(TIME);
    csr::MENVCFG.write(if shared().hardware.sstc { HOSTS_OWN_TIMER } else { 0 });
    csr::HOST_PENDING.clear(interrupt::HOST_SOFTWARE | interrupt::HOST_TIMER);
    csr::fence_instructions();
}

fn delegate(exceptions: u64, interrupts: u64) {
    csr::MEDELEG.write(exceptions);
    csr::MIDELEG.write(interrupts);
}

fn word(address: u64) -> &'static AtomicU64 {
    // SAFETY: the monitor passes only aligned addresses in RAM, and none in its own memory.
    unsafe { AtomicU64::from_ptr(address as *mut u64) }
}

impl Platform for Cpu {
    const GUARDED: bool = crate::GUARDED;

    fn is_nested(&self) -> bool {
        NESTED
    }

    /// QEMU's board has none of it.
    fn hardware(&self) -> Option<&dyn Hardware> {
        None
    }

    fn hart(&self) -> u32 {
        csr::hart()
    }

    fn load(&self, address: u64) -> u64 {
        word(address).load(Relaxed)
    }

    fn store(&self, address: u64, value: u64) {
        word(address).store(value, Relaxed);
    }

    fn swap(&self, address: u64, value: u64) -> u64 {
        word(address).swap(value, AcqRel)
    }

    fn wipe(&self, frame: Frame) {
        for eighth in 0..8 {
            // SAFETY: as for a word.
            unsafe {
                asm!(
                    ".set offset, 0",
                    ".rept 64",
                    "   sd zero, offset({})",
                    "   .set offset, offset + 8",
                    ".endr",
                    in(reg) frame.address() | (eighth * 512),
                    options(nostack),
                );
            }
        }
    }

    fn protect(&self, entries: &[PmpEntry]) {
        let entry = |index: usize| entries.get(index).copied().unwrap_or_default();
        let addresses: [u64; 16] = core::array::from_fn(|index| entry(index).address);
        // SAFETY: it reads the array. No entry is locked, so none binds machine mode.
        unsafe {
            asm!(
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
                "   ld {value}, 8 * \\n({addresses})",
                "   csrw pmpaddr\\n, {value}",
                ".endr",
                addresses = in(reg) &raw const addresses,
                value = out(reg) _,
            );
        }
        let config =
            |first| u64::from_le_bytes(core::array::from_fn(|at| entry(first + at).config));
        csr::PMPCFG0.write(config(0));
        csr::PMPCFG2.write(config(8));
        self.flush();
    }

    fn set_satp(&self, satp: u64) {
        csr::SATP.write(satp);
    }

    fn switch(&self, world: World) {
        match world {
            World::Enclave => {
                if self.host.get().is_none() {
                    self.host.set(Some(Controls::ENCLAVE.install()));
                    delegate(0, 0);
                }
                csr::fence_instructions();
            }
            World::Host => {
                self.host.take().map(Controls::install);
                csr::MSTATUS.set(if NESTED { status::MPV } else { status::TVM });
                delegate(HOSTS_EXCEPTIONS, interrupt::HOSTS);
            }
        }
        let mut scratch = 0u64;
        // SAFETY: it can store only to `scratch`. Any `sc` drops the hart's reservation.
        unsafe { asm!("sc.d zero, zero, ({})", in(reg) &raw mut scratch, options(nostack)) };
    }

    fn swap_float(&self, state: &mut Float) {
        let before = csr::MSTATUS.read();
        csr::MSTATUS.set(status::FS_DIRTY);
        // SAFETY: it uses the 33 words of `state`, and registers that compiled code never does.
        unsafe {
            asm!(
                ".option push",
                ".option arch, +d",
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
                "   ld {value}, 8 * \\n({state})",
                "   fsd f\\n, 8 * \\n({state})",
                "   fmv.d.x f\\n, {value}",
                ".endr",
                "ld {value}, 8 * 32({state})",
                "fscsr {value}, {value}",
                "sd {value}, 8 * 32({state})",
                ".option pop",
                state = in(reg) state,
                value = out(reg) _,
                options(nostack),
            );
        }
        csr::MSTATUS.write(before);
    }

    fn switch_float(&self, save: u64, load: u64) {
        // SAFETY: each is 33 words of a record, and floating point is on while an enclave runs.
        unsafe {
            asm!(
                ".option push",
                ".option arch, +d",
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
                "   fsd f\\n, 8 * \\n({save})",
                "   fld f\\n, 8 * \\n({load})",
                ".endr",
                "ld {load}, 8 * 32({load})",
                "fscsr {load}, {load}",
                "sd {load}, 8 * 32({save})",
                ".option pop",
                save = in(reg) save,
                load = inout(reg) load => _,
                options(nostack),
            );
        }
    }

    fn flush(&self) {
        csr::fence_translations();
    }

    fn shoot_down(&self) {
        signals::fence(Harts::first(shared().hardware.harts));
    }

    fn random(&self) -> u64 {
        // Reading `seed` takes an instruction that also writes it.
        let word = self.entropy.borrow_mut().word(|| csr::SEED.swap(0));
        word.unwrap_or_else(|| board::fail("the CPU's source of entropy has failed"))
    }
}
