//! The SBI, and the instructions that the firmware performs for the host. It needs four harts.

use core::arch::asm;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

use ringfort_calls::{Error, HostCall};

use crate::harts::{self, SOFTWARE, TIMER};
use crate::memory::{self, PAGE, READ_WRITE, SPARE, Tables, WINDOW, entry, load, satp, set, sv39};
use crate::sbi::{self, BASE, DBCN, HSM, IPI, RFENCE, SRST, TIME, call, monitor};
use crate::{ILLEGAL_INSTRUCTION, enclave};

const NOT_SUPPORTED: Result<u64, i64> = Err(-2);
const INVALID: Result<u64, i64> = Err(-3);
const DENIED: Result<u64, i64> = Err(-4);
const ALREADY_STARTED: Result<u64, i64> = Err(-6);

/// A mask, its base, and the harts other than 0 that they name.
const MASKS: [(u64, u64, u64); 6] = [
    (0b10, 0, 0b0010),
    (1, 2, 0b0100),
    (0b11, 2, 0b1100),
    (0b101, 1, 0b1010),
    (0, 3, 0),
    (0, u64::MAX, 0b1110),
];

pub fn all() {
    base();
    harts_start_and_stop();
    let tables = Tables::guard_all_harts();
    harts::on_all(|_| timer());
    for (mask, base, named) in MASKS {
        assert_eq!(interrupted_by(mask, base), named, "{mask:#b} from {base}");
        assert_eq!(fenced_by(&tables, mask, base), named, "{mask:#b} from {base}");
    }
    harts_that_fence_each_other_all_go_on();
    fences_flush_and_keep_every_register(&tables);
    satp_takes_only_a_root_of_the_area(&tables);
    exceptions_reach_the_kernel_as_hardware_would_send_them();
    lock_down();
}

fn base() {
    assert_eq!(call(BASE, 0, [0; 3]), Ok(2 << 24));
    for extension in [BASE, TIME, IPI, RFENCE, HSM, SRST, DBCN, HostCall::EXTENSION] {
        assert_eq!(call(BASE, 3, [extension, 0, 0]), Ok(1));
        assert_eq!(call(extension, 99, [0; 3]), NOT_SUPPORTED);
    }
    assert_eq!(call(BASE, 3, [1, 0, 0]), Ok(0));
    assert_eq!(call(IPI, 0, [0b11, 3, 0]), INVALID);
    assert_eq!(attempt!("rdinstret {value}", 0, 0), Err(ILLEGAL_INSTRUCTION));
    assert_eq!(attempt!("rdcycle {value}", 0, 0), Err(ILLEGAL_INSTRUCTION));
    assert_eq!(attempt!("csrrw {value}, 0x015, zero", 0, 0), Err(ILLEGAL_INSTRUCTION), "seed");
}

fn harts_start_and_stop() {
    assert_eq!(harts::start(0, 0), ALREADY_STARTED);
    assert_eq!(harts::start(4, 0), INVALID);
    for argument in 1..=20 {
        harts::start(2, argument).unwrap();
        harts::on(0b100, |_| assert_eq!(call(HSM, 2, [2, 0, 0]), Ok(0)));
        assert_eq!(harts::ARGUMENTS[2].load(SeqCst), argument);
        // Every start, after a reset too, clears what the hart last held.
        harts::on(0b100, |_| assert_eq!([swap_f9(argument), swap_f9(argument)], [0, argument]));
        harts::stop(2);
    }
}

fn swap_f9(mut value: u64) -> u64 {
    const FLOAT_ON: u64 = 3 << 13;
    attempt!("csrs sstatus, {value}", 0, FLOAT_ON).unwrap();
    // SAFETY: compiled code uses no floating-point register.
    unsafe {
        core::arch::asm!(
            ".option push",
            ".option arch, +d",
            "fmv.x.d {old}, f9",
            "fmv.d.x f9, {value}",
            "mv {value}, {old}",
            ".option pop",
            old = out(reg) _,
            value = inout(reg) value,
        );
    }
    value
}

fn timer() {
    let deadline = sbi::time() + 20_000;
    sbi::set_timer(deadline);
    harts::enable_interrupts(TIMER);
    while harts::take_interrupts() & TIMER == 0 {
        call(HSM, 3, [0; 3]).unwrap();
    }
    // QEMU's timers round down, by less than a tick.
    assert!(sbi::time() + 1 >= deadline);
    sbi::set_timer(u64::MAX);
    assert_eq!(harts::take_interrupts() & TIMER, 0);
    harts::enable_interrupts(SOFTWARE);
}

fn interrupted_by(mask: u64, base: u64) -> u64 {
    let arrived = AtomicU64::new(0);
    let meet = |total| {
        arrived.fetch_add(1, SeqCst);
        while arrived.load(SeqCst) < total {}
    };
    // A fence is served after any interrupt that was sent before it.
    let settle = || call(RFENCE, 0, [0, u64::MAX, 0]).unwrap();
    harts::those_of(0b1111, |hart| {
        if hart == 0 {
            settle();
        }
        meet(4);
        harts::take_interrupts();
        meet(8);
        if hart == 0 {
            call(IPI, 0, [mask, base, 0]).unwrap();
            settle();
        }
        meet(12);
        hart != 0 && harts::take_interrupts() & SOFTWARE != 0
    })
}

fn fenced_by(tables: &Tables, mask: u64, base: u64) -> u64 {
    set(tables.window_leaves, entry(SPARE, READ_WRITE)).unwrap();
    harts::on(0b1110, |_| assert_eq!(load(WINDOW), Ok(0)));
    set(tables.window_leaves, 0).unwrap();
    call(RFENCE, 1, [mask, base, 0]).unwrap();
    harts::those_of(0b1110, |_| load(WINDOW).is_err())
}

fn harts_that_fence_each_other_all_go_on() {
    harts::on_all(|_| (0..50).for_each(|_| assert_eq!(call(RFENCE, 1, [0, u64::MAX, 0]), Ok(0))));
}

/// Runs an instruction with `a0` to `a7` as given and a value of its own in every other register.
/// Gives `a0` and `a1`, having checked the rest.
macro_rules! with_all_registers {
    ($instruction:literal, $arguments:expr) => {{
        let mut before: [u64; 32] = core::array::from_fn(|n| 0x0101_0101_0101_0101 * n as u64);
        before[10..18].copy_from_slice(&$arguments);
        let mut frames = [before, [0; 32]];
        // SAFETY: it keeps the true registers in the second frame, and restores them.
        unsafe {
            asm!(
                ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
                "sd x\\n, 8 * (32 + \\n)(t6)",
                "ld x\\n, 8 * \\n(t6)",
                ".endr",
                "csrw sscratch, t6",
                "ld t6, 8 * 31(t6)",
                $instruction,
                "csrrw t6, sscratch, t6",
                ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
                "sd x\\n, 8 * \\n(t6)",
                "ld x\\n, 8 * (32 + \\n)(t6)",
                ".endr",
                "csrr t0, sscratch",
                "sd t0, 8 * 31(t6)",
                in("t6") &raw mut frames,
                out("t0") _,
            );
        }
        let after = frames[0];
        assert_eq!((&before[..10], &before[12..]), (&after[..10], &after[12..]), $instruction);
        [after[10], after[11]]
    }};
}

fn fences_flush_and_keep_every_register(tables: &Tables) {
    let (slot, value) = (tables.window_leaves, entry(SPARE, READ_WRITE));
    macro_rules! check {
        ($($instruction:literal),*) => {$(
            let map = HostCall::SetEntry { slot, value }.encode();
            assert_eq!(with_all_registers!("ecall", map), [0, 0]);
            assert_eq!(load(WINDOW), Ok(0));
            assert_eq!(set(slot, 0), Ok(value));
            assert_eq!(load(WINDOW), Ok(0), "the stale translation is the control");
            assert_eq!(with_all_registers!($instruction, [WINDOW; 8]), [WINDOW; 2]);
            assert!(load(WINDOW).is_err(), $instruction);
        )*};
    }
    // QEMU drops every translation, whichever address is named.
    check!("sfence.vma", "sfence.vma a0", "sfence.vma zero, a1", "sfence.vma a7, t0");
    check!("sfence.vma sp", "sfence.vma t0", "sfence.vma t1", "sfence.vma t6", "sfence.vma ra");
    check!(".insn r 0x73, 0, 0x0b, zero, a0, zero # sinval.vma");
    let refused = HostCall::SetEntry { slot: SPARE, value }.encode();
    assert_eq!(with_all_registers!("ecall", refused), [Error::BadAddress.code(), 0]);
    assert_eq!(with_all_registers!("ecall", [0, 0, 0, 0, 0, 0, 0, BASE]), [0, 2 << 24]);
    assert_eq!(with_all_registers!("csrr a1, satp", [0; 8]), [0, satp()]);
}

/// Penglai checked 22 bits of the root's number, and installed all 44.
fn satp_takes_only_a_root_of_the_area(tables: &Tables) {
    let good = sv39(tables.root);
    let other_modes = (0..16).filter(|&mode| mode != 8).map(|mode| good & !(15 << 60) | mode << 60);
    let other_parts = [tables.own_middle, tables.window_leaves, SPARE].map(sv39);
    for bad in (14..44).map(|bit| good ^ 1 << bit).chain(other_modes).chain(other_parts) {
        assert_eq!(memory::swap_satp(bad), Err(ILLEGAL_INSTRUCTION), "{bad:#x}");
        assert_eq!(satp(), good);
    }
    assert_eq!(attempt!("csrc satp, {value}", 0, 1 << 63), Err(ILLEGAL_INSTRUCTION));
    assert_eq!(attempt!("csrs satp, {value}", 0, 1 << 30), Err(ILLEGAL_INSTRUCTION));
    assert_eq!(attempt!("csrwi satp, 0", 0, 0), Err(ILLEGAL_INSTRUCTION));
    let asid = 5 << 44;
    assert_eq!(attempt!("csrrs {value}, satp, {address}", asid, 0), Ok(good));
    assert_eq!(attempt!("csrrc {value}, satp, {address}", asid, 0), Ok(good | asid));
    assert_eq!(satp(), good);
}

/// A process must not get the emulation that the kernel does.
fn exceptions_reach_the_kernel_as_hardware_would_send_them() {
    const SPP_SPIE_SIE: u64 = 0x122;
    const USER_CODE: u64 = 0xdb;
    let trap_state = || {
        let status = attempt!("csrr {value}, sstatus", 0, 0).unwrap() & SPP_SPIE_SIE;
        (status, attempt!("csrr {value}, stval", 0, 0).unwrap())
    };
    harts::enable_interrupts(0);
    assert_eq!(attempt!("csrsi sstatus, 2; csrr zero, mstatus", 0, 0), Err(ILLEGAL_INSTRUCTION));
    assert_eq!(trap_state(), (0x120, 0x3000_2073));

    let slot = sbi::figure(ringfort_calls::Figure::LeafTables);
    // `sfence.vma`, `csrr zero, satp`
    for instruction in [0x1200_0073, 0x1800_2073] {
        set(slot, entry(SPARE + 100 * PAGE, READ_WRITE)).unwrap();
        memory::flush();
        memory::store(WINDOW, instruction).unwrap();
        set(slot, entry(SPARE + 100 * PAGE, USER_CODE)).unwrap();
        call(RFENCE, 0, [1, 0, 0]).unwrap();
        let ran = attempt!("csrc sstatus, {value}; csrw sepc, {address}; sret", WINDOW, 0x120);
        assert_eq!((ran, trap_state()), (Err(ILLEGAL_INSTRUCTION), (0, instruction)));
        assert_eq!(attempt!("csrr {value}, sepc", 0, 0), Ok(WINDOW));
    }
    set(slot, 0).unwrap();
    harts::enable_interrupts(SOFTWARE);
}

fn lock_down() {
    harts::stop(3);
    harts::start(3, 0).unwrap();
    harts::on(0b1000, |_| assert_eq!(satp(), 0));
    assert_eq!(enclave::donate(SPARE, 1), Err(Error::Unguarded));
    harts::stop(3);
    enclave::donate(SPARE, 1).unwrap();
    assert_eq!(harts::start(3, 0), DENIED);
    assert_eq!(call(HSM, 3, [1 << 31, 0, 0]), NOT_SUPPORTED);
    assert_eq!(monitor(HostCall::Guard { satp: 0 }), Err(Error::BadTable));
}
