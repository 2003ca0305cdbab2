//! The host's tables. They map its own 2 MiB at their physical addresses, and a window for others.

use ringfort_boot::layout::KERNEL;
use ringfort_calls::{Error, Figure, HostCall};

use crate::harts;
use crate::sbi::{figure, monitor};

pub const PAGE: u64 = 4096;
pub const HUGE_PAGE: u64 = 512 * PAGE;

/// A huge page of RAM that is the host's and is not mapped.
pub const SPARE: u64 = KERNEL + HUGE_PAGE;
/// The gigabyte of addresses whose tables are [`Tables::window_middle`] and [`Tables::window_leaves`].
pub const WINDOW: u64 = 1 << 30;

/// The low bits of an entry.
pub const POINTER: u64 = 0x01;
pub const READ_WRITE: u64 = 0xc7;
const READ_WRITE_EXECUTE: u64 = 0xcf;

/// A page in the host's own 2 MiB.
#[repr(C, align(4096))]
pub struct Page(pub [u64; 512]);

pub struct Tables {
    pub root: u64,
    pub own_middle: u64,
    pub window_middle: u64,
    pub window_leaves: u64,
}

impl Tables {
    /// Builds the tables, starts the other harts, and puts every hart under the guard.
    pub fn guard_all_harts() -> Self {
        let own_middle = figure(Figure::MiddleTables);
        let tables = Self {
            root: figure(Figure::RootTables),
            own_middle,
            window_middle: own_middle + PAGE,
            window_leaves: figure(Figure::LeafTables),
        };
        set(tables.root + 2 * 8, entry(own_middle, POINTER)).unwrap();
        set(own_middle + 8, entry(KERNEL, READ_WRITE_EXECUTE)).unwrap();
        set(tables.root + 8, entry(tables.window_middle, POINTER)).unwrap();
        set(tables.window_middle, entry(tables.window_leaves, POINTER)).unwrap();
        harts::start_all();
        harts::on_all(|_| _ = monitor(HostCall::Guard { satp: sv39(tables.root) }).unwrap());
        tables
    }
}

pub const fn entry(address: u64, bits: u64) -> u64 {
    address >> 2 | bits
}

pub const fn sv39(root: u64) -> u64 {
    8 << 60 | root >> 12
}

pub fn set(slot: u64, value: u64) -> Result<u64, Error> {
    monitor(HostCall::SetEntry { slot, value })
}

pub fn load(address: u64) -> Result<u64, u64> {
    attempt!("ld {value}, ({address})", address, 0)
}

pub fn store(address: u64, value: u64) -> Result<u64, u64> {
    attempt!("sd {value}, ({address})", address, value)
}

pub fn flush() {
    attempt!("sfence.vma", 0, 0).unwrap();
}

pub fn satp() -> u64 {
    attempt!("csrr {value}, satp", 0, 0).unwrap()
}

/// Gives the old value.
pub fn swap_satp(value: u64) -> Result<u64, u64> {
    attempt!("csrrw {value}, satp, {value}", 0, value)
}

/// The physical address of something of the host's.
pub fn address_of<T: ?Sized>(value: *const T) -> u64 {
    value.cast::<u8>() as u64
}
