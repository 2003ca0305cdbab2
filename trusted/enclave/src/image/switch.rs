//! The runtime's entry, and the switch to the program and back.
//!
//! Running the program looks like a function call that returns at its next trap. So the runtime's
//! state is an ordinary local variable, and the program's stack is never used. Meanwhile the program
//! may jump to the gate, which lends that state to a call further down the runtime's stack.

use core::arch::{asm, global_asm};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ringfort_calls::{EnclaveCall, Upcall};
use ringfort_enclave::Runtime;

use crate::bare::{self, Bare};

/// The program's registers while the runtime runs, and the runtime's while the program does.
#[derive(Default)]
#[repr(C, align(16))]
pub struct Frame {
    pub upcall: Upcall,
    /// Where to go on, then `sp`, `s0` and `s1`, and the address of the state that the gate may use.
    /// The compiler saves the rest.
    runtime: [u64; 5],
}

// The monitor starts at `_start`, with the program's entry in `a0`. It enters the handler with `a0`
// at the upcall, which is the `Frame` only for the program's traps: a trap of the runtime's own
// nests below its `sp`, and ends the enclave.
global_asm!(
    ".globl _start",
    "_start:",
    "    lla sp, stack_top",
    "    tail {main}",
    ".balign 4",
    "handler:",
    "    ld t0, {frame}",
    "    bne a0, t0, 1f",
    "    ld t0, {saved}(a0)",
    "    ld sp, {saved} + 8(a0)",
    "    ld s0, {saved} + 16(a0)",
    "    ld s1, {saved} + 24(a0)",
    "    jr t0",
    "1:  tail {failed}",
    main = sym crate::main,
    frame = sym FRAME,
    saved = const size_of::<Upcall>(),
    failed = sym failed,
);

// The gate keeps every register but `a0` to `a7` and the temporaries. While it is in use no frame
// receives traps, so one of the runtime's own ends the enclave here too.
global_asm!(
    ".globl gate",
    "gate:",
    "    lla t0, {frame}",
    "    ld t1, (t0)",
    "    sd zero, (t0)",
    "    mv t2, sp",
    "    ld sp, {saved} + 8(t1)",
    "    addi sp, sp, -96",
    "    sd t1, 64(sp)",
    "    sd t2, 72(sp)",
    "    sd ra, 80(sp)",
    "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7",
    "    sd a\\n, 8 * \\n(sp)",
    "    .endr",
    "    ld a0, {saved} + 32(t1)",
    "    mv a1, sp",
    "    call {pass}",
    "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7",
    "    ld a\\n, 8 * \\n(sp)",
    "    .endr",
    "    ld t1, 64(sp)",
    "    sd t1, {frame}, t0",
    "    ld ra, 80(sp)",
    "    ld sp, 72(sp)",
    "    ret",
    frame = sym FRAME,
    saved = const size_of::<Upcall>(),
    pass = sym pass,
);

/// The address of the `Frame` that receives traps.
static FRAME: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" {
    fn handler();
    fn gate();
}

pub fn gate_address() -> u64 {
    (gate as *const ()).addr() as u64
}

extern "C" fn pass(runtime: &mut Runtime<Bare>, registers: &mut [u64; 8]) {
    runtime.pass(registers);
}

extern "C" fn failed() -> ! {
    unreachable!()
}

impl Frame {
    /// Has the monitor write each later trap here. The frame must not move afterwards, which
    /// [`Self::run_program`] checks.
    pub fn receive_traps(&mut self) {
        let address = (&raw mut *self).expose_provenance() as u64;
        FRAME.store(address, Relaxed);
        let entry = (handler as *const ()).addr() as u64;
        let stack = address + size_of::<Upcall>() as u64;
        // SAFETY: the monitor writes the frame only while the program runs.
        let installed = unsafe { bare::call(EnclaveCall::SetHandler { entry, stack }) };
        assert!(installed.is_ok());
    }

    /// Runs the program with the upcall's registers, until its next trap.
    pub fn run_program(&mut self, runtime: &mut Runtime<Bare>) {
        self.runtime[4] = (&raw mut *runtime).expose_provenance() as u64;
        let frame = (&raw mut *self).expose_provenance() as u64;
        assert!(frame == FRAME.load(Relaxed));
        let [.., function, extension] = EnclaveCall::Return { frame }.encode();
        // SAFETY: the handler comes back to label 2 with the registers that were saved here, every
        // other is declared lost, and `gp` and `tp` are not used. The program owns no Rust object,
        // and the gate uses only `runtime`, which is borrowed for this, and the stack below `sp`.
        unsafe {
            asm!(
                "lla t0, 2f",
                "sd t0, {saved}(a0)",
                "sd sp, {saved} + 8(a0)",
                "sd s0, {saved} + 16(a0)",
                "sd s1, {saved} + 24(a0)",
                "ecall",
                "unimp",
                "2:",
                saved = const size_of::<Upcall>(),
                in("a0") frame,
                in("a6") function,
                in("a7") extension,
                lateout("s2") _, lateout("s3") _, lateout("s4") _, lateout("s5") _,
                lateout("s6") _, lateout("s7") _, lateout("s8") _, lateout("s9") _,
                lateout("s10") _, lateout("s11") _,
                clobber_abi("C"),
            );
        }
    }
}
