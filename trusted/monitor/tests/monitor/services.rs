//! Servers: calls, who is at each end, and what the host is told.

use ringfort_attest::{Enclave, Measurer};
use ringfort_calls::EnclaveCall::{Collect, Exit, Grow, Identify, Receive, Yield};
use ringfort_calls::{Error, Extent, Figure, HOST, HostCall, ITSELF, Message, Stop, ZEROS};
use ringfort_calls::{MAX_DEPTH, NO_WAIT, SEND, SHARED, SLOTS};
use ringfort_mmu::Perm;

use crate::sim::*;

/// Runs `test` with `N` enclaves, and checks that every page returns.
pub fn with_enclaves<const N: usize>(test: impl FnOnce(&mut System<true>, [u64; N])) {
    simulate(|system| {
        system.donate_from(SPARE, 6 * N as u64 + 32);
        let enclaves = std::array::from_fn(|_| system.launch(1024));
        test(system, enclaves);
        system.audit();
        for hart in 0..HARTS {
            if system.in_enclave(hart) {
                system.harts[hart].trap(TIMER, 0);
            }
        }
        for enclave in enclaves {
            while system.host(HostCall::Destroy { enclave }) == Ok(1) {}
            system.audit();
        }
        assert_eq!(system.figure(Figure::FreePages), system.figure(Figure::SecurePages));
    });
}

fn plain(sender: u64, word: u64) -> Message {
    Message { sender, words: words(word), region: Extent::default() }
}

#[test]
fn a_call_and_its_reply_switch_on_the_hart_and_carry_nothing_but_the_message() {
    with_enclaves(|system, [client, server]| {
        system.listen(server);
        system.harts[1].run(client).unwrap();
        let private = |system: &System<true>| {
            let data = system.machine.load(1, DATA).unwrap();
            [data, system.harts[1].registers.0[20], system.machine.core(1).float[7]]
        };
        system.machine.store(1, DATA, SECRET).unwrap();
        system.harts[1].registers.0[20] = SECRET;
        system.machine.core(1).float[7] = SECRET;
        for word in 1..4 {
            system.harts[1].post(call(3, server, word));
            assert!(system.runs(1, server));
            assert_eq!(system.harts[1].message(), Ok(plain(client, word)));
            assert_eq!(private(system), [0; 3]);
            system.harts[1].post(reply(0, 0, word + 10));
            assert!(system.runs(1, client));
            assert_eq!(system.harts[1].message(), Ok(plain(server, word + 10)));
            assert_eq!(private(system), [SECRET; 3]);
        }
    });
}

#[test]
fn a_false_server_is_told_from_the_true_one_by_its_measurement() {
    with_enclaves(|system, [client, honest]| {
        // It differs in one bit of its program.
        system.machine.poke(HUGE, 1);
        let impostor = system.load(8, DATA, HUGE, RW);
        system.finish(impostor, &header(2)).unwrap();
        let template = system.template(16);
        let copy = system.fork(template).unwrap();
        let port = system.host(HostCall::Open {}).unwrap();
        system.harts[0].run(client).unwrap();
        let mut identify = |enclave| {
            system.harts[0].enclave(Identify { enclave, out: DATA })?;
            let byte = |at: usize| {
                system.machine.load(0, DATA + at as u64 / 8 * 8).unwrap().to_le_bytes()[at % 8]
            };
            Ok(Enclave::from_bytes(&std::array::from_fn(byte)))
        };
        let mut expected = Measurer::new();
        expected.zero_page(DATA, Perm::RW);
        assert_eq!(identify(honest).unwrap().program, expected.finish(DATA));
        assert_ne!(identify(impostor).unwrap().program, expected.finish(DATA));
        assert_eq!(identify(ITSELF), identify(honest));
        assert_eq!(identify(honest).unwrap().owner, None);
        assert_eq!(identify(copy).unwrap().owner, Some(owner().public_key()));
        for nobody in [HOST, port, template, honest + (1 << 24)] {
            assert_eq!(identify(nobody), Err(Error::NoSuchEnclave));
        }
        let shared = Identify { enclave: honest, out: SHARED.start };
        assert_eq!(system.harts[0].enclave(shared), Err(Error::BadAddress));
        for nobody in [HOST, port, template] {
            assert_eq!(system.harts[0].enclave(call(0, nobody, 1)), Err(Error::ServerGone));
        }
        system.harts[0].trap(TIMER, 0);
        for enclave in [impostor, copy, template, port] {
            system.destroy(enclave);
        }
    });
}

#[test]
fn a_successor_in_a_dead_servers_record_does_not_get_its_calls() {
    with_enclaves(|system, [client, server]| {
        system.destroy(server);
        // A creation takes its two pages in the opposite order to the last one's.
        let between = system.host(HostCall::Create { limit: 2 }).unwrap();
        system.destroy(between);
        let successor = system.load(8, DATA, ZEROS, RW);
        system.finish(successor, &header(2)).unwrap();
        assert_eq!(system.record(successor), system.record(server));
        system.harts[1].run(client).unwrap();
        assert_eq!(system.harts[1].enclave(call(NO_WAIT, server, 1)), Err(Error::ServerGone));
        assert_eq!(system.harts[1].enclave(call(NO_WAIT, successor, 1)), Ok(0));
        system.destroy(successor);
    });
}

#[test]
fn calls_nest_to_the_stated_depth_and_never_in_a_cycle() {
    with_enclaves(|system, chain: [u64; MAX_DEPTH + 2]| {
        chain[1..].iter().for_each(|&server| system.listen(server));
        system.harts[0].run(chain[0]).unwrap();
        for &server in &chain[1..=MAX_DEPTH] {
            system.harts[0].post(call(0, server, 1));
            assert!(system.runs(0, server));
        }
        let before = system.fingerprint();
        for (index, &server) in chain.iter().enumerate() {
            let error = if index <= MAX_DEPTH { Error::Cycle } else { Error::TooDeep };
            assert_eq!(system.harts[0].enclave(call(0, server, 1)), Err(error));
        }
        assert!(system.fingerprint() == before);
        for pair in chain[..=MAX_DEPTH].windows(2).rev() {
            system.harts[0].post(reply(0, 0, 2));
            assert!(system.runs(0, pair[0]));
            assert_eq!(system.harts[0].message(), Ok(plain(pair[1], 2)));
        }
    });
}

#[test]
fn two_enclaves_that_serve_each_other_can_call_a_third() {
    with_enclaves(|system, [first, second, third]| {
        let [one, other, _] = &mut system.harts;
        one.run(first).unwrap();
        other.run(second).unwrap();
        assert_eq!(one.enclave(call(NO_WAIT, second, 1)), Ok(0));
        assert_eq!(other.enclave(call(NO_WAIT, first, 2)), Ok(0));
        assert_eq!(one.enclave(Receive { slot: 1 }), Ok(second));
        assert_eq!(other.enclave(Receive { slot: 1 }), Ok(first));
        assert_eq!(one.enclave(call(2 | NO_WAIT, second, 3)), Err(Error::Cycle));
        assert_eq!(one.enclave(call(2 | NO_WAIT, third, 3)), Ok(0));
    });
}

#[test]
fn a_busy_server_takes_calls_in_order_and_each_slot_has_its_own_reply() {
    with_enclaves(|system, [client, server]| {
        let [caller, serving, _] = &mut system.harts;
        caller.run(client).unwrap();
        serving.run(server).unwrap();
        for slot in (0..SLOTS).rev() {
            assert_eq!(caller.enclave(call(slot | NO_WAIT, server, slot)), Ok(0));
        }
        assert_eq!(caller.enclave(call(SLOTS, server, 0)), Err(Error::BadAddress));
        assert_eq!(caller.enclave(Collect { slot: NO_WAIT }), Err(Error::NotReady));
        for slot in (0..SLOTS).rev() {
            serving.post(Receive { slot: 0 });
            assert_eq!(serving.message(), Ok(plain(client, slot)));
            assert_eq!(serving.enclave(reply(NO_WAIT, 0, slot + 100)), Ok(0));
        }
        for slot in 0..SLOTS {
            caller.post(Collect { slot });
            assert_eq!(caller.message(), Ok(plain(server, slot + 100)));
        }
    });
}

#[test]
fn a_server_that_stops_in_its_callers_run_tells_its_own_thread() {
    with_enclaves(|system, [client, server]| {
        system.listen(server);
        let [caller, serving, _] = &mut system.harts;
        caller.run(client).unwrap();
        caller.post(call(0, server, 1));
        assert_eq!(serving.run(server), Err(Error::Busy));
        caller.post(Yield { request: 7 });
        assert_eq!(caller.outcome(), (Stop::Waiting, vec![server]));
        serving.run(server).unwrap();
        assert_eq!(serving.outcome(), (Stop::Yielded(7), vec![]));

        // A needless run changes nothing.
        caller.run(client).unwrap();
        caller.repeat();
        assert_eq!(caller.outcome(), (Stop::Waiting, vec![]));

        serving.run(server).unwrap();
        serving.post(reply(0, 0, 2));
        assert_eq!(serving.message(), Ok(plain(server, 2)));
        serving.post(Grow { slot: 0, pages: 100 });
        assert_eq!(serving.outcome(), (Stop::Waiting, vec![client]));
        caller.run(client).unwrap();
        assert_eq!(caller.outcome(), (Stop::NeedsMemory(70), vec![]));
    });
}

#[test]
fn a_sleeper_that_another_hart_has_is_named_and_not_run_twice() {
    with_enclaves(|system, [client, server]| {
        system.listen(server);
        let [caller, serving, _] = &mut system.harts;
        serving.run(server).unwrap();
        caller.run(client).unwrap();
        caller.post(call(0, server, 1));
        assert_eq!(caller.outcome(), (Stop::Waiting, vec![server]));
        serving.repeat();
        assert_eq!(serving.message(), Ok(plain(client, 1)));
    });
}

#[test]
fn the_callers_of_a_server_that_exits_get_an_error_and_the_pages_that_it_never_received() {
    with_enclaves(|system, [served, queued, server]| {
        system.listen(server);
        for (hart, client) in [served, queued].into_iter().enumerate() {
            system.harts[hart].run(client).unwrap();
            system.harts[hart].enclave(Grow { slot: 0, pages: 1 }).unwrap();
            system.machine.store(hart, slot_address(0), SECRET).unwrap();
            system.harts[hart].post(call(SEND, server, 1));
        }
        system.harts[0].post(Exit { status: 3 });
        assert_eq!(system.harts[0].outcome(), (Stop::Waiting, vec![server]));
        system.harts[2].run(server).unwrap();
        assert_eq!(system.harts[2].stop(), Stop::Exited(3));
        for (hart, client, seen) in [(0, served, Err(Fault::Page)), (1, queued, Ok(SECRET))] {
            system.harts[hart].run(client).unwrap();
            system.harts[hart].repeat();
            assert_eq!(system.harts[hart].message(), Err(Error::ServerGone));
            assert_eq!(system.machine.load(hart, slot_address(0)), seen);
        }
    });
}
