//! A kernel of a few pages that tests the real firmware, so that those tests need no Linux.
//!
//! It runs the scenario that ends its command line, prints what it sees as lines of `name: value`,
//! and stops the machine. A failed assertion stops it with a failing status.

#![no_std]
#![no_main]
#![expect(unsafe_code, reason = "a kernel uses registers and addresses")]

/// Prints a line on the SBI's console.
macro_rules! say {
    ($($text:tt)*) => {{
        use core::fmt::Write;
        writeln!($crate::sbi::Console, $($text)*).unwrap();
    }};
}

/// Runs an instruction, which may use `{value}` and `{address}`. Gives `value` afterwards, or the
/// cause of the exception that it raised.
macro_rules! attempt {
    ($instruction:literal, $address:expr, $value:expr) => {{
        let (address, mut value, cause): (u64, u64, u64);
        (address, value) = ($address, $value);
        // SAFETY: the scenarios aim at no memory that compiled code uses.
        unsafe {
            core::arch::asm!(
                "la {cause}, 2f",
                "csrrw {vector}, stvec, {cause}",
                "li {cause}, -1",
                concat!($instruction, " # {value} {address}"),
                "j 3f",
                ".balign 4",
                "2: csrr {cause}, scause",
                "3: csrw stvec, {vector}",
                cause = out(reg) cause,
                vector = out(reg) _,
                address = in(reg) address,
                value = inout(reg) value,
            );
        }
        if cause == u64::MAX { Ok(value) } else { Err(cause) }
    }};
}

mod attacks;
mod calls;
mod costs;
mod enclave;
mod harts;
mod machine;
mod memory;
mod nested;
mod sbi;
mod services;

use ringfort_boot::board;
use ringfort_boot::layout::MAX_TREE;
use ringfort_boot::tree::{self, Item};

/// Values of `scause`.
const ILLEGAL_INSTRUCTION: u64 = 2;
const LOAD_PAGE_FAULT: u64 = 13;

extern "C" fn main(_hart: u64, tree: u64) -> ! {
    // SAFETY: the firmware gives the tree this much room.
    let blob = unsafe { board::memory(tree..tree + MAX_TREE) };
    let mut scenario: fn() = || panic!("no scenario");
    let mut name_scenario = |_: &[&[u8]], item: Item| {
        if let Item::Property(b"bootargs", line) = item {
            scenario = match line.rsplit(|&byte| byte == b' ').next().unwrap() {
                b"attacks\0" => attacks::all,
                b"calls\0" => calls::guarded,
                b"costs\0" => costs::count,
                b"enclave\0" => enclave::life,
                b"machine\0" => machine::describe,
                b"nested\0" => nested::attacks,
                b"nested-calls\0" => calls::nested,
                b"nested-enclave\0" => nested::enclave,
                b"nested-reset\0" => nested::by_reset,
                b"reset\0" => attacks::by_reset,
                b"services\0" => services::all,
                _ => scenario,
            };
        }
        true
    };
    tree::walk(blob, &mut name_scenario).unwrap();
    machine::list(blob);
    scenario();
    say!("done: yes");
    sbi::power_off(false)
}

#[panic_handler]
fn panic(panic: &core::panic::PanicInfo) -> ! {
    say!("the bare host {panic}");
    sbi::power_off(true)
}
