//! Harts on real threads. They sample schedules, and do not exhaust them.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{scope, yield_now};
use std::time::{Duration, Instant};

use ringfort_calls::{EnclaveCall, Error, HostCall, NO_WAIT, SEND, Stop};
use ringfort_monitor::{Owner, World};

use crate::sim::*;

/// Tries until the call is not refused with `error`.
fn insist<T>(error: Error, mut call: impl FnMut() -> Result<T, Error>) -> T {
    loop {
        match call() {
            Ok(value) => return value,
            Err(found) => assert_eq!(found, error),
        }
        yield_now();
    }
}

#[test]
fn a_page_is_never_mapped_and_secure_at_once() {
    simulate(|system| {
        let (machine, monitor) = (system.machine, system.monitor);
        let owner = || monitor.owner(ringfort_monitor::Frame::containing(SPARE));
        let [donor, mappers @ ..] = &mut system.harts;
        scope(|threads| {
            for (mapper, slot) in mappers.iter_mut().zip([LEAVES, LEAVES + 8]) {
                threads.spawn(move || {
                    for _ in 0..200_000 {
                        let value = pte(SPARE, V | R);
                        insist(Error::NotHosts, || mapper.host(HostCall::SetEntry { slot, value }));
                        assert!(matches!(owner(), Some(Owner::Host { uses: 1 | 2 })));
                        mapper.host(HostCall::SetEntry { slot, value: 0 }).unwrap();
                    }
                });
            }
            machine.poke(LIST, SPARE);
            for _ in 0..50_000 {
                insist(Error::StillMapped, || {
                    donor.host(HostCall::Donate { list: LIST, count: 1 })
                });
                let entries = [LEAVES, LEAVES + 8].map(|slot| machine.peek(slot));
                let reclaimed = donor.host(HostCall::Reclaim { list: LIST, count: 1 });
                assert_eq!((entries, reclaimed), ([0, 0], Ok(1)));
            }
        });
        system.audit();
    });
}

#[test]
fn an_enclave_runs_on_one_hart_at_a_time() {
    simulate(|system| {
        system.donate_from(SPARE, 6);
        let enclave = system.launch(6);
        scope(|threads| {
            for thread in &mut system.harts {
                threads.spawn(move || {
                    for _ in 0..20_000 {
                        insist(Error::Busy, || thread.run(enclave));
                        thread.registers.0[20] += 1;
                        thread.trap(TIMER, 0);
                    }
                });
            }
        });
        system.harts[0].run(enclave).unwrap();
        assert_eq!(system.harts[0].registers.0[20], 60_000);
        system.audit();
    });
}

/// Answers a call, having added one to the relayed word.
fn serve(thread: &mut Thread<true>, machine: &Machine, hart: usize) {
    let word = machine.load(hart, slot_address(0)).unwrap();
    machine.store(hart, slot_address(0), word + 1).unwrap();
    thread.post(reply(SEND, 0, 0));
}

/// Two clients and a server, each with a thread that sleeps until a run names it, as the driver's
/// do. Any of them may find itself running any enclave. A lost wake-up would stall them.
#[test]
fn no_call_and_no_wake_up_is_lost() {
    const CALLS: u64 = 20_000;
    /// Registers that hold each enclave's index, and the `pc` of its last call.
    const ROLE: usize = 20;
    const ASKED_AT: usize = 21;
    simulate(|system| {
        system.donate_from(SPARE, 24);
        let ids = [(); HARTS].map(|()| system.launch(16));
        for (role, enclave) in (0..).zip(ids) {
            let thread = &mut system.harts[0];
            thread.run(enclave).unwrap();
            thread.registers.0[ROLE] = role;
            thread.enclave(EnclaveCall::Grow { slot: 0, pages: role.min(1) }).unwrap();
            thread.registers.0[ASKED_AT] = if role == 0 { thread.registers.0[PC] } else { 0 };
            if role == 0 {
                thread.post(EnclaveCall::Receive { slot: 0 });
            } else {
                thread.trap(TIMER, 0);
            }
        }
        let (machine, finished) = (system.machine, &AtomicU64::new(0));
        let woken = &[(); HARTS].map(|()| AtomicBool::new(true));
        let deadline = Instant::now() + Duration::from_mins(5);
        let drive = |hart: usize, thread: &mut Thread<true>| {
            while finished.load(SeqCst) < 2 {
                if !woken[hart].swap(false, SeqCst) || thread.run(ids[hart]).is_err() {
                    assert!(Instant::now() < deadline, "a wake-up was lost");
                    yield_now();
                    continue;
                }
                while machine.core(hart).world == Some(World::Enclave) {
                    let registers = &mut thread.registers.0;
                    let (role, pc) = (registers[ROLE], registers[PC]);
                    if machine.entropy.fetch_add(1, SeqCst).is_multiple_of(7) {
                        thread.trap(TIMER, 0);
                    } else if std::mem::replace(&mut registers[ASKED_AT], pc) == pc {
                        thread.repeat();
                    } else if role == 0 {
                        serve(thread, machine, hart);
                    } else if machine.load(hart, slot_address(0)).unwrap() < CALLS {
                        thread.post(call(SEND, ids[0], 0));
                    } else {
                        assert_eq!(pc, 4 * (CALLS + 1) + CODE, "each call added one");
                        thread.post(EnclaveCall::Exit { status: 0 });
                    }
                }
                let (stop, named) = thread.outcome();
                finished.fetch_add(u64::from(stop == Stop::Exited(0)), SeqCst);
                let again = (stop == Stop::Preempted).then_some(ids[hart]);
                for id in named.into_iter().chain(again) {
                    woken[ids.iter().position(|&it| it == id).unwrap()].store(true, SeqCst);
                }
            }
        };
        scope(|threads| {
            for (hart, thread) in system.harts.iter_mut().enumerate() {
                threads.spawn(move || drive(hart, thread));
            }
        });
        system.audit();
    });
}

/// One hart makes and destroys enclaves in the same few pages, while two others call and answer them.
#[test]
fn an_enclave_can_be_destroyed_under_its_callers_and_its_server() {
    simulate(|system| {
        system.donate_from(SPARE, 64);
        let template = system.template(32);
        let [client, server] = [(); 2].map(|()| system.fork(template).unwrap());
        let (victim, done) = (&AtomicU64::new(0), &AtomicBool::new(false));
        let [host, caller, serving] = &mut system.harts;
        scope(|threads| {
            threads.spawn(|| {
                caller.run(client).unwrap();
                while !done.load(SeqCst) {
                    let _ = caller.enclave(EnclaveCall::Grow { slot: 0, pages: 1 });
                    let _ = caller.enclave(call(SEND | NO_WAIT, victim.load(SeqCst), 0));
                    let _ = caller.enclave(EnclaveCall::Collect { slot: NO_WAIT });
                    let _ = caller.enclave(EnclaveCall::Release { slot: 0 });
                }
            });
            threads.spawn(|| {
                serving.run(server).unwrap();
                while !done.load(SeqCst) {
                    let _ = serving.enclave(EnclaveCall::Receive { slot: NO_WAIT });
                    let _ = serving.enclave(reply(NO_WAIT, 0, 0));
                    serving.enclave(EnclaveCall::Release { slot: 0 }).unwrap();
                }
            });
            for _ in 0..10_000 {
                let enclave = host.host(HostCall::Fork { template }).unwrap();
                while host.host(HostCall::Fill { enclave }) == Ok(1) {}
                victim.store(enclave, SeqCst);
                host.run(enclave).unwrap();
                host.enclave(EnclaveCall::Grow { slot: 0, pages: 1 }).unwrap();
                host.enclave(EnclaveCall::Alias { slot: 1, from: 0 }).unwrap();
                host.enclave(call(SEND | NO_WAIT, server, 0)).unwrap();
                let _ = host.enclave(EnclaveCall::Receive { slot: 2 | NO_WAIT });
                host.trap(TIMER, 0);
                while host.host(HostCall::Destroy { enclave }) == Ok(1) {}
            }
            done.store(true, SeqCst);
        });
        system.audit();
    });
}
