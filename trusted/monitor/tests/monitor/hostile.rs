//! A hostile kernel's ways to a secure page. Each is shown to work with the guard off.

use ringfort_calls::{Error, HostCall};

use crate::attack;
use crate::sim::*;

attack!(by_a_leaf, |system| {
    let page = system.victim(SPARE);
    let _ = system.set(LEAVES, pte(page, V | R | W));
    system.reaches(0, 0, page)
});

attack!(by_a_leaf_made_before_the_donation, |system| {
    system.set(LEAVES, pte(SPARE, V | R | W)).unwrap();
    system.donate(&[SPARE]).is_ok() && system.machine.store(0, 0, 1).is_ok()
});

attack!(by_the_tail_of_a_2_mib_leaf, |system| {
    let page = system.victim(HUGE + 506 * PAGE);
    let _ = system.set(MIDDLES + 8, pte(HUGE, V | R | W));
    system.reaches(0, 2 * MIB + (page - HUGE), page)
});

attack!(by_a_1_gib_leaf, |system| {
    let page = system.victim(SPARE);
    let _ = system.set(ROOTS + 16, pte(RAM, V | R | W));
    system.reaches(0, page, page)
});

attack!(by_a_leaf_that_svnapot_widens, |system| {
    let page = system.victim(HUGE);
    let _ = system.set(LEAVES + (page - HUGE) / PAGE * 8, pte(HUGE + 8 * PAGE, V | R | W | N));
    system.reaches(0, page - HUGE, page)
});

attack!(by_a_pointer_to_a_table_of_its_own, |system| {
    let page = system.victim(SPARE);
    system.write(HUGE, [pte(page, V | R | W)]);
    let _ = system.set(MIDDLES, pte(HUGE, V));
    system.reaches(0, 0, page)
});

attack!(by_using_a_leaf_table_as_a_middle_one, |system| {
    // It is checked as one page, and would be walked as 512.
    let page = system.victim(HUGE + PAGE);
    system.set(LEAVES, pte(HUGE, V | R | W)).unwrap();
    let _ = system.set(ROOTS, pte(LEAVES, V));
    system.reaches(0, page - HUGE, page)
});

attack!(by_storing_to_the_table_area, |system| {
    let page = system.victim(SPARE);
    let _ = system.set(LEAVES + 8, pte(LEAVES, V | R | W));
    let _ = system.machine.store(0, PAGE, pte(page, V | R | W));
    system.reaches(0, 0, page)
});

attack!(by_a_foreign_root, |system| {
    let page = system.victim(SPARE);
    system.write(HUGE, [0, 0, pte(RAM, V | R | W)]);
    let _ = system.harts[0].hart.write_satp(sv39(HUGE));
    let _ = system.host(HostCall::Guard { satp: sv39(HUGE) });
    system.reaches(0, page, page)
});

attack!(by_turning_translation_off, |system| {
    let page = system.victim(SPARE);
    let _ = system.harts[0].hart.write_satp(ROOTS / PAGE);
    system.reaches(0, page, page)
});

attack!(by_restarting_a_hart, |system| {
    let page = system.victim(SPARE);
    let _ = system.monitor.admit(Cpu::<GUARDED>(system.machine, 1));
    system.reaches(1, page, page)
});

attack!(by_keeping_a_hart_outside_the_guard, |system| {
    system.monitor.admit(Cpu::<GUARDED>(system.machine, 2)).unwrap();
    system.donate(&[SPARE]) != Err(Error::Unguarded) && system.machine.store(2, SPARE, 1).is_ok()
});

attack!(by_a_stale_tlb_on_another_hart, |system| {
    for index in 0..6 {
        system.set(LEAVES + index * 8, pte(SPARE + index * PAGE, V | R | W)).unwrap();
        system.machine.load(2, index * PAGE).unwrap();
    }
    system.host(HostCall::ClearEntries { slot: LEAVES, count: 6 }).unwrap();
    let page = system.victim(SPARE);
    system.reaches(2, page - SPARE, page)
});

attack!(by_dma, |system| {
    let page = system.victim(SPARE);
    let _ = system.set(LEAVES, pte(DMA, V | R | W));
    let _ = system.machine.store(0, 0, page);
    system.machine.peek(KERNEL.start) == SECRET
});

attack!(by_the_reset_device, |system| {
    let _ = system.set(LEAVES, pte(RESET, V | R | W));
    system.machine.store(0, 0, 0x7777).is_ok()
});

attack!(by_having_the_console_print_it, |system| {
    let page = system.victim(SPARE);
    system.harts[0].hart.host_byte(page + 1) == Ok(SECRET.to_le_bytes()[1])
});

attack!(by_the_h_extension, |system| {
    let board = ringfort_monitor::Board { hypervisor: true, ..system.machine.board() };
    system.machine.boot::<GUARDED>(board).is_ok()
});

attack!(by_loading_it_into_another_enclave, |system| {
    let source = system.victim(SPARE);
    system.donate_from(HUGE, 6);
    let enclave = system.host(HostCall::Create { limit: 6 }).unwrap();
    let _ = system.host(HostCall::AddPage { enclave, address: DATA, source, perm: RW, program: 1 });
    (0..6).any(|index| system.machine.peek(HUGE + index * PAGE) == SECRET)
});

#[test]
fn what_a_stale_tlb_writes_during_a_donation_is_wiped() {
    simulate(|system| {
        system.set(LEAVES, pte(SPARE, V | R | W)).unwrap();
        system.machine.load(1, 0).unwrap();
        system.set(LEAVES, 0).unwrap();
        let plant = |machine: &Machine| machine.store(1, 0, 0xbad).unwrap();
        *system.machine.before_shootdown.lock().unwrap() = Some(Box::new(plant));
        system.donate(&[SPARE]).unwrap();
        assert_eq!(system.machine.peek(SPARE), 0);
        system.audit();
    });
}

#[test]
fn translations_do_not_cross_between_host_and_enclave() {
    simulate::<true, _>(|system| {
        system.donate_from(SPARE, 6);
        let enclave = system.launch(6);
        system.set(LEAVES + DATA / PAGE * 8, pte(HUGE, V | R | W | U | G)).unwrap();
        system.machine.store(0, DATA, 1).unwrap();
        system.harts[0].run(enclave).unwrap();
        assert_eq!(system.machine.load(0, DATA), Ok(0));
        system.machine.store(0, DATA, SECRET).unwrap();
        system.harts[0].trap(TIMER, 0);
        assert_eq!(system.machine.load(0, DATA), Ok(1));
    });
}
