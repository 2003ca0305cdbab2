//! What an honest kernel does with its tables and its memory.

use std::sync::atomic::Ordering::SeqCst;

use ringfort_calls::{Error, HostCall, SHARED};
use ringfort_monitor::Owner;

use crate::sim::*;

#[test]
fn a_write_gives_the_old_entry_with_the_bits_that_hardware_set() {
    simulate::<true, _>(|system| {
        system.set(LEAVES, pte(SPARE, V | R | W)).unwrap();
        system.machine.store(1, 8, 42).unwrap();
        assert_eq!(system.machine.peek(SPARE + 8), 42);
        let swap_entry = !V;
        assert_eq!(system.set(LEAVES, swap_entry), Ok(pte(SPARE, V | R | W | A | D)));
        assert_eq!(system.set(LEAVES, pte(UART, V | R | W)), Ok(swap_entry));
        system.set(LEAVES + 8, pte(LEAVES, V | R)).unwrap();
        assert_eq!(system.machine.load(0, PAGE), Ok(pte(UART, V | R | W)));
    });
}

#[test]
fn entries_that_sv39_reserves_are_refused() {
    simulate::<true, _>(|system| {
        let high_bits = (54..64).map(|bit| (LEAVES, pte(SPARE, V | R | 1 << bit)));
        let pointers = [U, A, D].map(|flag| (MIDDLES, pte(LEAVES, V | flag)));
        let leaves = [(LEAVES, pte(SPARE, V | W)), (MIDDLES, pte(HUGE - PAGE, V | R))];
        for (slot, value) in high_bits.chain(pointers).chain(leaves) {
            assert_eq!(system.set(slot, value), Err(Error::BadEntry), "{value:#x}");
        }
        assert_eq!(system.set(LEAVES, pte(LEAVES, V)), Err(Error::BadTable));
    });
}

#[test]
fn a_leaf_outside_the_hosts_reach_is_refused_although_pmp_would_stop_it() {
    simulate::<true, _>(|system| {
        for (page, perm) in [(RAM, R), (ROOTS, R | W), (DMA, R), (RESET, R), (HUGE + 2 * MIB, R)] {
            assert_eq!(system.set(LEAVES, pte(page, V | perm)), Err(Error::NotHosts), "{page:#x}");
        }
        assert_eq!(system.set(MIDDLES, pte(UART, V | R)), Err(Error::NotHosts));
        let past_the_table = HostCall::ClearEntries { slot: MIDDLES - 8, count: 2 };
        assert_eq!(system.host(past_the_table), Err(Error::TooMany));
    });
}

#[test]
fn a_batch_stops_at_a_refusal_and_says_where() {
    simulate(|system| {
        let good = pte(SPARE, V | R);
        system.write(LIST, [LEAVES, good, LEAVES, good, LEAVES + 8, pte(RAM, V | R), LEAVES, 0]);
        assert_eq!(
            system.host(HostCall::SetEntries { list: LIST, count: 4 }),
            Err(Error::NotHosts)
        );
        assert_eq!(system.harts[0].registers.0[A0 + 1], 2);
        assert_eq!(
            [LIST + 8, LIST + 24, LEAVES].map(|at| system.machine.peek(at)),
            [0, good, good]
        );
        system.audit();
    });
}

#[test]
fn a_huge_page_is_split_to_donate_from_it_with_one_shootdown() {
    simulate(|system| {
        system.set(MIDDLES + 8, pte(HUGE, V | R | W)).unwrap();
        let table = LEAVES + PAGE;
        let leaf = |index| [table + index * 8, pte(HUGE + index * PAGE, V | R | W)];
        system.write(LIST, (100..512).flat_map(leaf));
        assert_eq!(system.host(HostCall::SetEntries { list: LIST, count: 412 }), Ok(412));
        assert_eq!(system.donate(&[HUGE]), Err(Error::StillMapped));
        system.set(MIDDLES + 8, pte(table, V)).unwrap();
        system.donate_from(HUGE, 100);
        assert_eq!(system.machine.shootdowns.load(SeqCst), 1);
        assert_eq!(system.machine.load(0, 2 * MIB + 100 * PAGE), Ok(0));
        system.audit();
    });
}

#[test]
fn a_refused_donation_keeps_every_page_and_its_contents() {
    simulate::<true, _>(|system| {
        system.write(SPARE, [9]);
        let cases =
            [(SPARE, Error::NotHosts), (LIST, Error::StillMapped), (ROOTS, Error::NotHosts)];
        for (second, error) in cases {
            assert_eq!(system.donate(&[SPARE, second]), Err(error));
            assert_eq!(system.owner(SPARE), Some(Owner::Host { uses: 0 }));
            assert_eq!(system.machine.peek(SPARE), 9);
        }
    });
}

#[test]
fn a_shared_page_carries_data_both_ways_and_cannot_turn_secure() {
    simulate(|system| {
        system.donate_from(SPARE, 8);
        let enclave = system.launch(8);
        let share = |address, page| HostCall::Share { enclave, address, page };
        assert_eq!(system.host(share(DATA + PAGE, HUGE)), Err(Error::BadAddress));
        assert_eq!(system.host(share(SHARED.start, SPARE)), Err(Error::NotHosts));
        system.host(share(SHARED.start, HUGE)).unwrap();
        system.write(HUGE, [1]);
        system.harts[1].run(enclave).unwrap();
        assert_eq!(system.machine.load(1, SHARED.start), Ok(1));
        system.machine.store(1, SHARED.start, 2).unwrap();
        system.harts[1].trap(TIMER, 0);
        assert_eq!(system.donate(&[HUGE]), Err(Error::StillMapped));
        system.destroy(enclave);
        assert_eq!(system.machine.peek(HUGE), 2);
        system.donate(&[HUGE]).unwrap();
        system.audit();
    });
}
