//! Relay pages and shared memory.

use ringfort_calls::EnclaveCall::{Alias, Grow, Receive, Release};
use ringfort_calls::{Error, Extent, Figure, HOST, HostCall, NO_WAIT, SEND, SLOT_BYTES};

use crate::attack;
use crate::services::with_enclaves;
use crate::sim::*;

const FIRST: u64 = slot_address(0);

/// The control sends an alias, and so keeps the pages.
#[test]
fn a_sender_cannot_touch_relay_pages_on_any_hart() {
    for (sent, reaches) in [(0, false), (1, true)] {
        with_enclaves(|system, [sender, receiver]| {
            for hart in (0..HARTS).rev() {
                system.harts[hart].run(sender).unwrap();
                system.harts[hart].enclave(Grow { slot: 0, pages: 1 }).unwrap();
                system.machine.store(hart, FIRST, SECRET).unwrap();
                if hart > 0 {
                    system.harts[hart].trap(TIMER, 0);
                }
            }
            if reaches {
                system.harts[0].enclave(Alias { slot: 1, from: 0 }).unwrap();
            }
            system.harts[0].enclave(call(sent | SEND | NO_WAIT, receiver, 1)).unwrap();
            // First with the translation that the sending hart had, and then on each hart afresh.
            for hart in [0, 1, 2, 0] {
                if !system.in_enclave(hart) {
                    system.harts[hart].run(sender).unwrap();
                }
                assert_eq!(system.machine.load(hart, FIRST).is_ok(), reaches);
                assert_eq!(system.machine.store(hart, FIRST, 1).is_ok(), reaches);
                system.harts[hart].trap(TIMER, 0);
            }
            system.harts[1].run(receiver).unwrap();
            system.harts[1].post(Receive { slot: 5 });
            let region = system.harts[1].message().unwrap().region;
            assert_eq!(region, Extent { pages: 3, shared: reaches });
            let seen = system.machine.load(1, slot_address(5));
            assert_eq!(seen, Ok(if reaches { 1 } else { SECRET }));
        });
    }
}

attack!(the_host_keeps_a_translation_of_a_page_that_it_relays, |system| {
    system.donate_from(SPARE, 4);
    let port = system.host(HostCall::Open {}).unwrap();
    system.set(LEAVES, pte(HUGE, V | R | W)).unwrap();
    system.machine.store(1, 0, 1).unwrap();
    system.set(LEAVES, 0).unwrap();
    system.give(port, 0, &[HUGE]).unwrap();
    system.machine.store(1, 0, 2).is_ok()
});

attack!(the_host_maps_a_page_that_it_has_relayed, |system| {
    system.donate_from(SPARE, 4);
    let port = system.host(HostCall::Open {}).unwrap();
    system.give(port, 0, &[HUGE]).unwrap();
    system.set(LEAVES, pte(HUGE, V | R | W)).is_ok()
});

#[test]
fn the_hosts_pages_reach_a_server_and_return_in_order_without_a_copy() {
    with_enclaves(|system, [server]| {
        let pages: Vec<_> = (0..600).map(|index| SPARE + (700 - index) * PAGE).collect();
        for &page in &pages {
            system.machine.poke(page, page);
        }
        let port = system.host(HostCall::Open {}).unwrap();
        pages.chunks(400).for_each(|batch| _ = system.give(port, 2, batch).unwrap());
        assert_eq!(system.give(server, 0, &[]), Err(Error::WrongStage));
        system.listen(server);
        assert_eq!(system.act(port, call(2 | SEND, server, 1)), None);
        assert_eq!(system.harts[0].outcome().1, [server]);
        assert_eq!(system.take(port, 2, 1), Err(Error::Occupied));

        system.harts[1].run(server).unwrap();
        system.harts[1].repeat();
        assert_eq!(system.harts[1].message().unwrap().sender, HOST);
        for (address, &page) in (FIRST..).step_by(PAGE as usize).zip(&pages) {
            assert_eq!(system.machine.load(1, address), Ok(page));
            system.machine.store(1, address, !page).unwrap();
        }
        system.audit();
        system.harts[1].trap(TIMER, 0);
        assert_eq!(system.take(server, 0, 1), Err(Error::WrongStage));
        system.harts[1].run(server).unwrap();
        system.harts[1].post(reply(SEND, 0, 2));
        assert_eq!(system.harts[1].outcome().1, [port]);

        let answer = system.act(port, call(2 | SEND, server, 1)).unwrap().unwrap();
        assert_eq!((answer.words, answer.region.pages), (words(2), 600));
        assert_eq!(system.take(port, 2, 500).unwrap(), pages[100..]);
        assert_eq!(system.take(port, 2, 101), Err(Error::NotHeld));
        assert_eq!(system.take(port, 2, 100).unwrap(), pages[..100]);
        assert!(pages.iter().all(|&page| system.machine.peek(page) == !page));
        system.destroy(port);
    });
}

#[test]
fn a_region_counts_against_the_limit_and_is_freed_in_batches() {
    with_enclaves(|system, [enclave]| {
        system.donate_from(SPARE + 40 * PAGE, 960);
        let free = system.figure(Figure::FreePages);
        let small = system.launch(16);
        let [large, thread, _] = &mut system.harts;
        thread.run(small).unwrap();
        assert_eq!(thread.enclave(Grow { slot: 0, pages: 9 }), Err(Error::OverLimit));
        thread.enclave(Grow { slot: 0, pages: 8 }).unwrap();
        assert_eq!(thread.enclave(Grow { slot: 1, pages: 1 }), Err(Error::OverLimit));
        thread.trap(TIMER, 0);
        large.run(enclave).unwrap();
        assert_eq!(large.enclave(Grow { slot: 0, pages: 513 }), Err(Error::TooMany));
        for pages in [512, 400] {
            large.enclave(Grow { slot: 0, pages }).unwrap();
        }
        assert_eq!(large.enclave(Release { slot: 0 }), Ok(1));
        let extent = large.enclave(Grow { slot: 0, pages: 0 }).map(Extent::decode);
        assert_eq!(extent, Ok(Extent { pages: 400, shared: false }));
        assert_eq!(large.enclave(Release { slot: 0 }), Ok(0));
        large.trap(TIMER, 0);
        system.destroy(small);
        assert_eq!(system.figure(Figure::FreePages), free);
    });
}

#[test]
fn a_region_fills_its_slot_and_no_more() {
    simulate_on::<true, _>(&Machine::new(SLOT_BYTES + 8 * MIB), |system| {
        system.donate_from(SPARE, 520);
        let port = system.host(HostCall::Open {}).unwrap();
        let pages: Vec<_> = (0..SLOT_BYTES / PAGE).map(|at| RAM + 4 * MIB + at * PAGE).collect();
        pages.chunks(512).for_each(|batch| _ = system.give(port, 31, batch).unwrap());
        assert_eq!(system.give(port, 31, &[RAM + 3 * MIB]), Err(Error::TooMany));
        assert_eq!(system.destroy(port), 513);
        assert_eq!(system.figure(Figure::FreePages), system.figure(Figure::SecurePages));
    });
}
