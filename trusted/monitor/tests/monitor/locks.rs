//! An enclave's lock on ways of the cache, through every kind of switch.

use ringfort_calls::EnclaveCall::{self, Exit, Lock, Map, Receive, Unlock, Yield};
use ringfort_calls::{Error, HostCall, NO_WAIT, Stop};

use crate::sim::*;

/// Four pages of the host's, which fill the cache.
const PRIMED: u64 = SPARE + 32 * PAGE;

fn with_enclaves<const N: usize, T>(
    ignored: Option<Ignored>,
    test: impl FnOnce(&mut System<true>, [u64; N]) -> T,
) -> T {
    let machine = Machine::new(4 * MIB).with_chip();
    machine.chip().ignored = ignored;
    simulate_on(&machine, |system| {
        system.donate_from(SPARE, 6 * N as u64);
        let enclaves = std::array::from_fn(|_| system.launch(64));
        test(system, enclaves)
    })
}

fn ways(system: &System<true>) -> [u64; HARTS] {
    std::array::from_fn(|hart| system.machine.locked_ways(hart))
}

fn run_locked(system: &mut System<true>, hart: usize, enclave: u64, ways: u64) {
    system.harts[hart].run(enclave).unwrap();
    system.harts[hart].enclave(Lock { ways }).unwrap();
}

#[test]
fn no_locked_way_outlives_a_switch() {
    type Switch = fn(&mut Thread<true>, u64);
    let switches: [(&str, Switch); 8] = [
        ("an exit", |thread, _| thread.post(Exit { status: 0 })),
        ("a fault", |thread, _| thread.trap(13, 0)),
        ("an interrupt", |thread, _| thread.trap(TIMER, 0)),
        ("a request", |thread, _| thread.post(Yield { request: 0 })),
        ("a need for pages", |thread, _| thread.post(Map { address: MIB, pages: 1, perm: RW })),
        ("a wait", |thread, _| thread.post(Receive { slot: 0 })),
        ("a call", |thread, server| thread.post(call(0, server, 0))),
        ("a call that only wakes", |thread, server| thread.post(call(NO_WAIT, server, 0))),
    ];
    for (name, switch) in switches {
        let left = |ignored| {
            with_enclaves(ignored, |system, [enclave, server]| {
                system.listen(server);
                run_locked(system, 1, enclave, 2);
                switch(&mut system.harts[1], server);
                assert!(!system.runs(1, enclave));
                ways(system)
            })
        };
        assert_eq!([None, Some(Ignored::Unlock)].map(left), [[0; 3], [0, 2, 0]], "{name}");
    }
}

#[test]
fn a_lock_follows_its_enclave_between_harts_through_upcalls_and_calls() {
    with_enclaves(None, |system, [client, server]| {
        run_locked(system, 0, server, 3);
        system.harts[0].post(Receive { slot: 0 });
        run_locked(system, 1, client, 2);
        system.harts[1].trap(TIMER, 0);
        system.harts[2].run(client).unwrap();
        system.harts[2]
            .enclave(EnclaveCall::SetHandler { entry: CODE, stack: DATA + PAGE })
            .unwrap();
        system.harts[2].trap(13, 0);
        assert_eq!(ways(system), [0, 0, 2]);
        system.harts[2].post(call(0, server, 0));
        assert!(system.runs(2, server) && ways(system) == [0, 0, 3]);
        system.harts[2].post(reply(0, 0, 0));
        assert!(system.runs(2, client) && ways(system) == [0, 0, 2]);
        system.harts[2].enclave(Unlock {}).unwrap();
        system.harts[2].trap(TIMER, 0);
        system.harts[2].run(client).unwrap();
        assert_eq!(ways(system), [0; 3]);
        system.audit();
    });
}

#[test]
fn an_enclave_whose_ways_are_taken_waits_and_never_runs_without_them() {
    with_enclaves(None, |system, [client, server, hog]| {
        run_locked(system, 0, server, 2);
        system.harts[0].post(Receive { slot: 0 });
        run_locked(system, 2, hog, 2);
        run_locked(system, 1, client, 1);
        system.harts[1].post(call(0, server, 9));
        assert_eq!(system.harts[1].outcome(), (Stop::Waiting, vec![server]));
        let before = system.fingerprint();
        system.harts[0].run(server).unwrap();
        assert_eq!(system.harts[0].outcome(), (Stop::Preempted, vec![]));
        assert!(!system.in_enclave(0) && system.fingerprint() == before);
        assert_eq!(ways(system), [0, 0, 2]);

        system.harts[2].trap(TIMER, 0);
        system.harts[0].ecall(9, HostCall::Run { enclave: server }.encode());
        system.harts[0].repeat();
        assert_eq!((system.harts[0].message().unwrap().words, ways(system)), (words(9), [2, 0, 0]));
        system.audit();
    });
}

#[test]
fn a_dead_enclave_locks_nothing_and_leaves_no_lock_to_its_successor() {
    with_enclaves(None, |system, [enclave]| {
        run_locked(system, 0, enclave, 1);
        system.harts[0].post(Exit { status: 0 });
        assert_eq!((system.harts[0].run(enclave), ways(system)), (Err(Error::WrongStage), [0; 3]));
        system.destroy(enclave);
        let successor = system.launch(6);
        system.harts[0].run(successor).unwrap();
        assert_eq!(ways(system), [0; 3]);
    });
}

#[test]
fn a_bad_lock_is_refused_by_name() {
    with_enclaves(None, |system, [first, second]| {
        run_locked(system, 0, first, 2);
        system.harts[1].run(second).unwrap();
        for ways in [0, 2, 4, 1 << 32 | 1, u64::MAX] {
            assert_eq!(system.harts[1].enclave(Lock { ways }), Err(Error::NoWays));
        }
        assert_eq!(system.harts[1].enclave(Unlock {}), Err(Error::WrongStage));
        assert_eq!(system.harts[0].enclave(Lock { ways: 1 }), Err(Error::WrongStage));
        assert_eq!(ways(system), [2, 0, 0]);
    });
}

/// The host primes every set from one hart, lets the victim use one line on another, and looks for
/// the sets that have lost a line. The victim is interrupted and moved between its lock and its load.
#[test]
fn prime_and_probe_finds_the_secret_set_only_without_the_lock() {
    let evicted = |locks: bool, secret: u64| {
        with_enclaves(None, |system, [victim]| {
            let machine = system.machine;
            system.harts[1].run(victim).unwrap();
            if locks {
                system.harts[1].enclave(Lock { ways: 1 }).unwrap();
            }
            system.harts[1].trap(TIMER, 0);
            system.harts[2].run(victim).unwrap();
            let lines = (0..(4 - machine.locked_ways(2)) * PAGE).step_by(LINE as usize);
            for page in 0..4 {
                system.set(LEAVES + page * 8, pte(PRIMED + page * PAGE, V | R)).unwrap();
            }
            lines.clone().for_each(|at| _ = machine.load(0, at).unwrap());
            machine.load(2, DATA + secret * LINE).unwrap();
            system.harts[2].trap(TIMER, 0);
            let missing = lines.filter(|at| !machine.chip().cache.holds(0, PRIMED + at));
            missing.map(|at| at % PAGE / LINE).collect::<Vec<_>>()
        })
    };
    for secret in [0, 17, 63] {
        assert_eq!([true, false].map(|locks| evicted(locks, secret)), [vec![], vec![secret]]);
    }
}

#[test]
fn without_the_hardware_each_of_its_calls_says_so() {
    simulate::<true, _>(|system| {
        system.donate_from(SPARE, 6);
        let enclave = system.launch(6);
        for call in
            [HostCall::Lend { room: HUGE }, HostCall::Recall {}, HostCall::View { address: 0 }]
        {
            assert_eq!(system.host(call), Err(Error::Absent));
        }
        system.harts[0].run(enclave).unwrap();
        for call in [Lock { ways: 1 }, Unlock {}] {
            assert_eq!(system.harts[0].enclave(call), Err(Error::Absent));
        }
        system.harts[0].post(Exit { status: 3 });
        assert_eq!(system.harts[0].stop(), Stop::Exited(3));
    });
}
