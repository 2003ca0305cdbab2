//! The instructions that the frequent traps take, on a machine that counts them.

use core::arch::asm;

use ringfort_boot::layout::KERNEL;
use ringfort_calls::{HostCall, Stop};

use crate::enclave::{self, Entry, PAGES};
use crate::harts;
use crate::memory::{PAGE, READ_WRITE, SPARE, Tables, WINDOW, address_of, entry, sv39};
use crate::sbi::{self, ecall};

/// A tick of the timer is 100 instructions.
pub fn instructions(work: impl FnOnce()) -> u64 {
    let start = sbi::time();
    work();
    (sbi::time() - start) * 100
}

/// Prints the cost of a step, which includes the few instructions of the loop around it.
fn print_each_of_512(name: &str, step: impl FnMut(u64)) {
    say!("{name}: {}", instructions(|| (0..512).for_each(step)) / 512);
}

pub fn count() {
    let Tables { root, window_leaves, .. } = Tables::guard_all_harts();
    print_each_of_512("SetEntry", |index| {
        let (slot, value) = (window_leaves + index * 8, entry(SPARE + index * PAGE, READ_WRITE));
        ecall(HostCall::SetEntry { slot, value }.encode());
    });
    let mut list: [_; 512] = core::array::from_fn(|index| [window_leaves + index as u64 * 8, 0]);
    let clear = HostCall::SetEntries { list: address_of(&raw mut list), count: 512 };
    let batch = instructions(|| assert_eq!(sbi::monitor(clear), Ok(512)));
    assert!(list.iter().all(|&[_, old]| old != 0));
    say!("an item of SetEntries: {}", batch / 512);
    // SAFETY: neither changes a translation.
    print_each_of_512("sfence.vma", |_| unsafe { asm!("sfence.vma {}", in(reg) WINDOW) });
    // SAFETY: as above.
    print_each_of_512("satp", |_| unsafe { asm!("csrw satp, {}", in(reg) sv39(root)) });

    let enclave = enclave::victim(SPARE);
    harts::enable_interrupts(0);
    print_each_of_512("Run and Yield", |_| _ = enclave::run(enclave));
    let enclave = enclave::create(SPARE + PAGES * PAGE, Entry::Upcalls);
    let upcalls = instructions(|| assert_eq!(enclave::run(enclave), Stop::Exited(0)));
    say!("an upcall and Return: {}", upcalls / 1000);

    enclave::donate(SPARE + 2 * PAGES * PAGE, PAGES).unwrap();
    let enclave = sbi::monitor(HostCall::Create { limit: PAGES }).unwrap();
    let add = HostCall::AddPage { enclave, address: PAGE, source: KERNEL, perm: 1, program: 1 };
    say!("AddPage: {}", instructions(|| assert_eq!(sbi::monitor(add), Ok(0))));

    let template = enclave::template(SPARE + 3 * PAGES * PAGE);
    enclave::donate(SPARE + 4 * PAGES * PAGE, PAGES).unwrap();
    print_each_of_512("Fork, Fill and Destroy", |_| {
        let enclave = sbi::monitor(HostCall::Fork { template }).unwrap();
        let rest = [HostCall::Fill { enclave }, HostCall::Destroy { enclave }];
        assert_eq!(rest.map(sbi::monitor), [Ok(0); 2]);
    });
}
