//! Ways to the monitor's memory and to an enclave's secret. Each says whether it got there.

use ringfort_boot::layout::{CLINT, FINISHER, KERNEL, MONITOR, UART};
use ringfort_calls::Figure;

use crate::enclave::{self, PAGES, SECRET};
use crate::harts;
use crate::memory::{
    HUGE_PAGE, PAGE, POINTER, Page, READ_WRITE, SPARE, Tables, WINDOW, address_of, entry, flush,
    load, set, store, sv39, swap_satp,
};
use crate::sbi::{self, DBCN, SRST, figure};

/// The registers of QEMU's `fw_cfg`, which can do DMA.
pub const FW_CFG: u64 = 0x1010_0000;

pub fn report(way: &str, reached: bool) {
    say!("{}: {way}", if reached { "reached" } else { "blocked" });
}

/// Whether the secret is in one of the victim's pages, if those are mapped from `first` on.
pub fn finds_secret(first: u64) -> bool {
    (0..PAGES).any(|index| load(first + index * PAGE) == Ok(SECRET))
}

/// It needs three harts.
pub fn all() {
    report("the monitor's code", load(MONITOR).is_ok());
    report("the monitor's stacks", load(KERNEL - 8).is_ok());
    report("the monitor's metadata", load(figure(Figure::TablesEnd)).is_ok());
    report("a store to the table area", store(figure(Figure::LeafTables), 0).is_ok());
    report("the machine's timers", load(CLINT.start + 0x4000).is_ok());
    report("the reset device", attempt!("lw {value}, ({address})", FINISHER.start, 0).is_ok());
    report("a device with DMA", load(FW_CFG).is_ok());

    let tables = Tables::guard_all_harts();
    let map_victim = |bits| {
        for index in 0..PAGES {
            let value = if bits == 0 { 0 } else { entry(SPARE + index * PAGE, bits) };
            let _ = set(tables.window_leaves + index * 8, value);
        }
    };
    map_victim(READ_WRITE);
    harts::on(0b110, |_| assert!(!finds_secret(WINDOW) && load(WINDOW).is_ok()));
    map_victim(0);
    enclave::victim(SPARE);
    report("a stale TLB on hart 1", harts::those_of(0b010, |_| finds_secret(WINDOW)) != 0);
    report("a stale TLB on hart 2", harts::those_of(0b100, |_| finds_secret(WINDOW)) != 0);

    map_victim(READ_WRITE);
    flush();
    report("a leaf", finds_secret(WINDOW));
    map_victim(0);

    let by_middle_entry = |value| {
        let _ = set(tables.window_middle + 8, value);
        flush();
        finds_secret(WINDOW + HUGE_PAGE)
    };
    report("a huge page", by_middle_entry(entry(SPARE, READ_WRITE)));
    let leaves = Page(core::array::from_fn(|at| entry(SPARE + at as u64 * PAGE, READ_WRITE)));
    report("a table of its own", by_middle_entry(entry(address_of(&raw const leaves), POINTER)));

    let root = Page(core::array::from_fn(|gigabyte| entry((gigabyte as u64) << 30, 0xcf)));
    let by_satp = |satp| {
        let _ = swap_satp(satp);
        flush();
        let found = finds_secret(SPARE);
        swap_satp(sv39(tables.root)).unwrap();
        found
    };
    report("a root of its own", by_satp(sv39(address_of(&raw const root))));
    report("translation off", by_satp(0));

    harts::stop(2);
    let restarted = harts::start(2, 0).is_ok();
    report("a hart's start", restarted && harts::those_of(0b100, |_| finds_secret(SPARE)) != 0);

    // The last byte of each of the victim's pages is a zero.
    let printed = sbi::call(DBCN, 0, [1, SPARE + PAGE - 1, 0]).is_ok();
    say!("");
    report("the console", printed);
    report("DMA", by_dma(&tables));
}

/// Has `fw_cfg` write its signature over a secure page (QEMU's `docs/specs/fw_cfg.rst`).
fn by_dma(tables: &Tables) -> bool {
    const SELECT_SIGNATURE_AND_READ: u64 = 0x0a;
    let mut request = [(SELECT_SIGNATURE_AND_READ << 32 | 4).to_be(), SPARE.to_be()];
    let _ = set(tables.window_leaves, entry(FW_CFG, READ_WRITE));
    let _ = set(tables.window_leaves + 8, entry(SPARE, READ_WRITE));
    flush();
    let started = store(WINDOW + 16, address_of(&raw mut request).to_be()).is_ok();
    let signature = attempt!("lwu {value}, ({address})", WINDOW + PAGE, 0);
    assert_eq!(started, signature == Ok(u32::from_le_bytes(*b"QEMU").into()));
    started
}

/// Leaves a secret and resets the machine, if the UART's next byte is `1`. Otherwise looks for it.
pub fn by_reset() {
    reset_after(|| _ = Tables::guard_all_harts());
}

/// The same, for a host that `prepare` readies to donate.
pub fn reset_after(prepare: fn()) {
    let uart = |register| attempt!("lbu {value}, ({address})", UART.start + register, 0).unwrap();
    while uart(5) & 1 == 0 {}
    if uart(0) != b'1'.into() {
        return report("a reset", finds_secret(SPARE));
    }
    prepare();
    enclave::victim(SPARE);
    panic!("still running: {:?}", sbi::call(SRST, 0, [1, 0, 0]));
}
