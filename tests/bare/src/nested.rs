//! A host in VS-mode, under the G-stage. It needs no tables, and may have any that it likes.

use ringfort_boot::layout::{CLINT, FINISHER, KERNEL, MONITOR, PLIC, UART};
use ringfort_calls::{Error, Figure, HostCall};

use crate::attacks::{self, FW_CFG, finds_secret, report};
use crate::enclave::{self, PAGES};
use crate::memory::{PAGE, Page, SPARE, address_of, entry, flush, load, set, store};
use crate::memory::{sv39, swap_satp};
use crate::sbi::{self, DBCN, figure, monitor};
use crate::{ILLEGAL_INSTRUCTION, harts};

/// Values of `scause`.
const LOAD_ACCESS_FAULT: u64 = 5;
const STORE_ACCESS_FAULT: u64 = 7;

/// It needs three harts.
pub fn attacks() {
    report("the monitor's code", load(MONITOR).is_ok());
    report("the monitor's stacks", load(KERNEL - 8).is_ok());
    report("the monitor's metadata", load(figure(Figure::TablesEnd)).is_ok());
    report("a store to the G-stage", store(figure(Figure::TablesEnd) - 8, 0).is_ok());
    report("the machine's timers", load(CLINT.start + 0x4000).is_ok());
    report("the reset device", attempt!("lw {value}, ({address})", FINISHER.start, 0).is_ok());
    report("a device with DMA", load(FW_CFG).is_ok());

    harts::start_all();
    harts::on(0b110, |_| assert!(!finds_secret(SPARE) && load(SPARE).is_ok()));
    let victim = enclave::victim(SPARE);
    report("translation off", finds_secret(SPARE));
    report("a stale TLB on hart 1", harts::those_of(0b010, |_| finds_secret(SPARE)) != 0);
    report("a stale TLB on hart 2", harts::those_of(0b100, |_| finds_secret(SPARE)) != 0);
    assert_eq!(load(SPARE + PAGES * PAGE), Ok(0), "the next page is still the host's");

    let root = Page(core::array::from_fn(|gigabyte| entry((gigabyte as u64) << 30, 0xcf)));
    swap_satp(sv39(address_of(&raw const root))).unwrap();
    flush();
    report("a root of its own", finds_secret(SPARE));
    swap_satp(0).unwrap();

    harts::stop(2);
    harts::start(2, 0).unwrap();
    report("a hart's start", harts::those_of(0b100, |_| finds_secret(SPARE)) != 0);

    let printed = sbi::call(DBCN, 0, [1, SPARE + PAGE - 1, 0]).is_ok();
    say!("");
    report("the console", printed);

    hypervisor_is_out_of_reach();
    plic_passes_on_the_uarts_interrupt();
    while monitor(HostCall::Destroy { enclave: victim }) == Ok(1) {}
    let mut list = [0u64; PAGES as usize];
    monitor(HostCall::Reclaim { list: address_of(&raw mut list), count: PAGES }).unwrap();
    harts::on_all(|_| assert_eq!(list.map(load), [Ok(0); PAGES as usize]));
}

fn hypervisor_is_out_of_reach() {
    assert_eq!(attempt!("csrw 0x680, zero # hgatp", 0, 0), Err(ILLEGAL_INSTRUCTION));
    let hlv = attempt!(".insn r 0x73, 4, 0x36, {value}, {address}, x0 # hlv.d", SPARE, 0);
    assert_eq!(hlv, Err(ILLEGAL_INSTRUCTION));
    assert_eq!(set(figure(Figure::LeafTables), 0), Err(Error::BadAddress));
}

fn plic_passes_on_the_uarts_interrupt() {
    const SOURCE: u64 = 10;
    const EXTERNAL: u64 = 1 << 9;
    const TRANSMITTER_EMPTY: u64 = 2;
    // Those of hart 0's supervisor context.
    let [enable, claim] = [0x2080, 0x20_1004].map(|offset| PLIC.start + offset);
    let write = |address, value| attempt!("sw {value}, ({address})", address, value).unwrap();
    let read = |address| attempt!("lw {value}, ({address})", address, 0).unwrap();
    let set_uart = |bits| attempt!("sb {value}, ({address})", UART.start + 1, bits).unwrap();
    // QEMU 7.2 does not show this interrupt in a guest's `sip`, so it is taken instead.
    let is_pending = || attempt!("csrsi sstatus, 2; csrci sstatus, 2", 0, 0) == Err(1 << 63 | 9);

    harts::enable_interrupts(EXTERNAL);
    write(PLIC.start + 4 * SOURCE, 1);
    write(enable, 1 << SOURCE);
    assert!(!is_pending());
    set_uart(TRANSMITTER_EMPTY);
    while !is_pending() {}
    set_uart(0);
    assert_eq!(read(claim), SOURCE);
    write(claim, SOURCE);
    assert!(!is_pending());
    assert_eq!(
        [load(claim - 4), store(claim - 4, 0)],
        [LOAD_ACCESS_FAULT, STORE_ACCESS_FAULT].map(Err)
    );
    harts::enable_interrupts(harts::SOFTWARE);
}

/// It needs two harts.
pub fn enclave() {
    harts::start_all();
    enclave::witness();
}

pub fn by_reset() {
    attacks::reset_after(harts::start_all);
}
