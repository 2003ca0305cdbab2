//! Many enclaves, and a large one, in a machine of 1 GiB whose free pages are scattered.

use ringfort_calls::{EnclaveCall, Error, Figure, HostCall, Stop};

use crate::sim::*;

const HEAP: u64 = 1 << 30;

/// Two pages of every three, so no three are contiguous.
fn scattered(machine: &Machine) -> impl Iterator<Item = u64> + use<> {
    (SPARE..machine.ram().end)
        .step_by(PAGE as usize)
        .filter(|page| !(page / PAGE).is_multiple_of(3))
}

/// Maps pages for the enclave on hart 1, as the host on hart 0 donates what it asks for.
fn grow(
    system: &mut System<true>,
    enclave: u64,
    spare: &mut impl Iterator<Item = u64>,
    (address, pages): (u64, u64),
) {
    let _ = system.harts[1].enclave(EnclaveCall::Map { address, pages, perm: RW });
    let Stop::NeedsMemory(short) = system.harts[1].stop() else { panic!("no page was free") };
    for batch in spare.take(short as usize).collect::<Vec<_>>().chunks(512) {
        system.donate(batch).unwrap();
    }
    system.harts[1].run(enclave).unwrap();
    system.harts[1].trap(8, 0);
    assert!(system.in_enclave(1) && system.harts[1].answer() == Ok(0));
}

fn everything_returns_wiped(system: &mut System<true>) {
    let donated = system.figure(Figure::SecurePages);
    let pages = system.reclaim_all();
    assert_eq!((pages.len() as u64, system.figure(Figure::SecurePages)), (donated, 0));
    assert!(pages.iter().all(|&page| system.machine.contents(page).next().is_none()));
    system.audit();
}

#[test]
fn a_thousand_enclaves_with_64_kib_each_are_alive_at_once() {
    let machine = Machine::new(1024 * MIB);
    simulate_on(&machine, |system| {
        let mut spare = scattered(&machine);
        let heap = || (0..16).map(|index| HEAP + index * PAGE);
        let mut enclaves = Vec::new();
        for _ in 0..1000 {
            system.donate(&spare.by_ref().take(6).collect::<Vec<_>>()).unwrap();
            let enclave = system.launch(24);
            system.harts[1].run(enclave).unwrap();
            grow(system, enclave, &mut spare, (HEAP, 16));
            heap().for_each(|address| machine.store(1, address, enclave ^ address).unwrap());
            system.harts[1].trap(TIMER, 0);
            enclaves.push(enclave);
        }
        assert_eq!(system.figure(Figure::Enclaves), 1000);
        assert_eq!(system.host(HostCall::Create { limit: 24 }), Err(Error::NoMemory));
        system.audit();
        for enclave in enclaves {
            system.harts[2].run(enclave).unwrap();
            assert!(heap().all(|address| machine.load(2, address) == Ok(enclave ^ address)));
            system.harts[2].trap(TIMER, 0);
            system.destroy(enclave);
        }
        everything_returns_wiped(system);
    });
}

#[test]
fn one_enclave_takes_600_mib_and_is_destroyed_in_batches() {
    let machine = Machine::new(1024 * MIB);
    simulate_on(&machine, |system| {
        let mut spare = scattered(&machine);
        system.donate(&spare.by_ref().take(6).collect::<Vec<_>>()).unwrap();
        let enclave = system.launch(u64::MAX);
        system.harts[1].run(enclave).unwrap();
        for address in (0..300).map(|index| HEAP + index * 2 * MIB) {
            grow(system, enclave, &mut spare, (address, 512));
            machine.store(1, address + 2 * MIB - 8, SECRET).unwrap();
        }
        system.harts[1].trap(TIMER, 0);
        assert_eq!(system.host(HostCall::Destroy { enclave }), Ok(1));
        assert_eq!(system.harts[1].run(enclave), Err(Error::WrongStage));
        system.audit();
        assert_eq!(system.destroy(enclave), 300);
        everything_returns_wiped(system);
    });
}

#[test]
fn a_hundred_rounds_of_donating_and_reclaiming_lose_no_page() {
    simulate(|system| {
        for _ in 0..100 {
            system.donate_from(SPARE, 20);
            let (finished, loading) = (system.launch(6), system.load(6, DATA, LIST, RW));
            system.destroy(finished);
            system.destroy(loading);
            everything_returns_wiped(system);
        }
    });
}
