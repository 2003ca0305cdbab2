//! Harts on real threads. They sample schedules, and do not exhaust them.

use std::thread::{scope, yield_now};

use ringfort_calls::{Error, HostCall};
use ringfort_monitor::Owner;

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
