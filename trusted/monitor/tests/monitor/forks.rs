//! Templates and their copies.

use ringfort_attest::{Expected, Measurement, Measurer, Report};
use ringfort_calls::{EnclaveCall, Error, Figure, HostCall, SHARED, Stop, ZEROS};
use ringfort_mmu::Perm;

use crate::defects::{expected, report};
use crate::sim::*;

/// Runs `test` with a template, and with a copy on each of harts 1 and 2.
fn forked(spare: u64, test: impl FnOnce(&mut System<true>, u64, [u64; 2])) {
    simulate(|system| {
        system.donate_from(SPARE, TEMPLATE_PAGES + 2 * COPY_PAGES + spare);
        let template = system.template(16);
        let before = system.belongings(template);
        let copies = [1, 2].map(|hart| {
            let copy = system.fork(template).unwrap();
            system.harts[hart].run(copy).unwrap();
            copy
        });
        assert_eq!(system.figure(Figure::FreePages), spare);
        test(system, template, copies);
        system.audit();
        assert_eq!(system.belongings(template), before, "the template has changed");
    });
}

#[test]
fn a_copy_sees_no_write_of_anothers_but_through_a_page_that_the_host_shares() {
    forked(4, |system, template, copies| {
        for (hart, enclave) in [1, 2].into_iter().zip(copies) {
            system.harts[hart].trap(TIMER, 0);
            system.host(HostCall::Share { enclave, address: SHARED.start, page: HUGE }).unwrap();
            system.harts[hart].run(enclave).unwrap();
        }
        for (address, seen) in [(DATA, 0), (SHARED.start, 7)] {
            system.machine.store(1, address, 7).unwrap();
            assert_eq!(system.machine.load(2, address), Ok(seen));
        }
        system.donate_from(HUGE + PAGE, COPY_PAGES);
        let later = system.fork(template).unwrap();
        system.harts[0].run(later).unwrap();
        assert_eq!(system.machine.load(0, DATA), Ok(0));
        let random = [0, 1, 2].map(|hart| system.harts[hart].enclave(EnclaveCall::Random {}));
        assert_eq!(random, [Ok(0), Ok(1), Ok(2)]);
        system.harts[0].trap(TIMER, 0);
    });
}

#[test]
fn a_copy_that_changes_what_it_borrows_changes_it_for_itself_alone() {
    for address in CONSTANTS {
        let (pages, beside) = (1, if address == 1 << 30 { address + PAGE } else { address - PAGE });
        for (call, at, seen) in [
            (EnclaveCall::Protect { address, pages, perm: RW }, address, Ok(SECRET)),
            (EnclaveCall::Protect { address, pages, perm: 0 }, address, Err(Fault::Page)),
            (EnclaveCall::Unmap { address, pages }, address, Err(Fault::Page)),
            (EnclaveCall::Pin { address, pages, perm: READ }, address, Ok(CONSTANT)),
            (EnclaveCall::Map { address: beside, pages, perm: RW }, beside, Ok(SECRET)),
        ] {
            forked(5, |system, _, _| {
                let (machine, before) = (system.machine, system.machine.load(2, at));
                assert_eq!(machine.store(1, address, SECRET), Err(Fault::Page));
                assert_eq!(system.harts[1].enclave(call), Ok(0));
                let _ = machine.store(1, at, SECRET);
                machine.core(2).tlb.clear();
                assert_eq!([1, 2].map(|hart| machine.load(hart, at)), [seen, before], "{call:?}");
            });
        }
    }
}

#[test]
#[should_panic(expected = "a copy can write its template")]
fn the_audit_notices_a_borrowed_page_that_is_writable() {
    forked(0, |system, _, [copy, _]| {
        let is_constant =
            |entry: u64| entry & U != 0 && system.machine.peek(target(entry)) == CONSTANT;
        let (slot, entry) =
            system.belongings(copy).into_iter().find(|it| is_constant(it.1)).unwrap();
        system.machine.poke(slot, entry | W);
    });
}

#[test]
fn a_change_waits_for_memory_and_one_that_changes_nothing_needs_none() {
    forked(0, |system, _, [copy, _]| {
        let (address, pages) = (CONSTANTS[1], 2);
        let protect = |perm| EnclaveCall::Protect { address, pages, perm };
        for call in [protect(READ), EnclaveCall::Verify { address, pages, perm: READ }] {
            assert_eq!((system.harts[1].enclave(call), system.in_enclave(1)), (Ok(0), true));
        }
        let out = EnclaveCall::SealingKey { versions: 0, out: address };
        assert_eq!(system.harts[1].enclave(out), Err(Error::Mismatch));
        let _ = system.harts[1].enclave(protect(RW));
        assert_eq!(system.harts[1].stop(), Stop::NeedsMemory(6));
        system.donate_from(HUGE, 6);
        system.harts[1].run(copy).unwrap();
        system.harts[1].trap(8, 0);
        assert_eq!(system.machine.load(1, address + PAGE), Ok(CONSTANT));
        assert_eq!(system.machine.store(1, address + PAGE, SECRET), Ok(()));
        // Borrowed or not, it has the template's 12 pages of the 16 that it may.
        let map = EnclaveCall::Map { address: DATA + 4 * PAGE, pages: 5, perm: RW };
        assert_eq!(system.harts[1].enclave(map), Err(Error::OverLimit));
    });
}

#[test]
fn a_template_can_neither_run_nor_change_nor_die_before_its_copies() {
    forked(2, |system, enclave, [copy, _]| {
        for call in [
            HostCall::Run { enclave },
            HostCall::Fill { enclave },
            HostCall::AddPage {
                enclave,
                address: DATA + PAGE,
                source: ZEROS,
                perm: RW,
                program: 1,
            },
            HostCall::Share { enclave, address: SHARED.start, page: HUGE },
            HostCall::Finish { enclave, runtime_entry: CODE, program_entry: DATA, header: LIST },
        ] {
            assert_eq!(system.host(call), Err(Error::WrongStage), "{call:?}");
        }
        assert_eq!(system.host(HostCall::Destroy { enclave }), Err(Error::HasCopies));
        system.harts[1].trap(TIMER, 0);
        assert_eq!(system.fork(copy), Err(Error::WrongStage));
        let manifest = owner().sign_manifest(template_measurement());
        assert_eq!(system.host(system.freezing(copy, &manifest)), Err(Error::WrongStage));
        let unfilled = system.host(HostCall::Fork { template: enclave }).unwrap();
        assert_eq!(system.harts[0].run(unfilled), Err(Error::WrongStage));
    });
}

#[test]
fn only_the_owners_manifest_makes_a_template_and_reports_then_name_the_owner() {
    simulate::<true, _>(|system| {
        system.donate_from(SPARE, TEMPLATE_PAGES + COPY_PAGES);
        let (template, program) = (system.load_template(16), template_measurement());
        let mut unsigned = owner().sign_manifest(program);
        unsigned[74..].fill(0);
        let wrong = owner().sign_manifest(Measurement([1; 32]));
        for (manifest, error) in [(unsigned, Error::BadManifest), (wrong, Error::WrongManifest)] {
            let (call, before) = (system.freezing(template, &manifest), system.fingerprint());
            assert_eq!(system.host(call), Err(error));
            assert!(system.fingerprint() == before);
        }
        system.host(system.freezing(template, &owner().sign_manifest(program))).unwrap();
        let enclave = system.fork(template).unwrap();
        system.write_bytes(LIST, &[7; 32]);
        system.host(HostCall::Report { enclave, nonce: LIST, out: LIST }).unwrap();
        let report = report(|offset| system.machine.peek(LIST + offset));
        let report = Report::verify(&report, &Expected { program, ..expected(7) }).unwrap();
        assert_eq!(report.enclave.owner, Some(owner().public_key()));
    });
}

#[test]
fn a_fork_that_runs_out_of_memory_at_any_page_fails_by_name_and_leaks_nothing() {
    for spare in 0..COPY_PAGES {
        simulate::<true, _>(|system| {
            system.donate_from(SPARE, TEMPLATE_PAGES + spare);
            let template = system.template(16);
            let refusal = system.host(HostCall::Fork { template }).and_then(|enclave| {
                let fill = |_| system.host(HostCall::Fill { enclave }).err();
                let refusal = (0..2).find_map(fill);
                system.audit();
                system.destroy(enclave);
                refusal.map_or(Ok(()), Err)
            });
            assert_eq!(refusal, Err(Error::NoMemory));
            system.destroy(template);
            assert_eq!(system.reclaim_all().len() as u64, TEMPLATE_PAGES + spare);
        });
    }
}

#[test]
fn much_writable_data_is_copied_in_batches() {
    simulate_on::<true, _>(&Machine::new(16 * MIB), |system| {
        system.donate_from(SPARE, 2300);
        let (template, mut measurer) = (system.load(2000, DATA, ZEROS, RW), Measurer::new());
        measurer.zero_page(DATA, Perm::RW);
        let (addresses, source) = ((1..1100).map(|page| DATA + page * PAGE), RAM + 15 * MIB);
        for address in addresses.clone() {
            let mut contents = [0; 4096];
            contents[4088..].copy_from_slice(&address.to_le_bytes());
            measurer.page(address, Perm::RW, &contents);
            system.write_bytes(source, &contents);
            let add =
                HostCall::AddPage { enclave: template, address, source, perm: RW, program: 1 };
            system.host(add).unwrap();
        }
        system
            .host(system.freezing(template, &owner().sign_manifest(measurer.finish(DATA))))
            .unwrap();
        let enclave = system.host(HostCall::Fork { template }).unwrap();
        assert_eq!(
            [(); 3].map(|()| system.host(HostCall::Fill { enclave })),
            [Ok(1), Ok(1), Ok(0)]
        );
        system.harts[1].run(enclave).unwrap();
        for address in addresses {
            assert_eq!(system.machine.load(1, address + 4088), Ok(address));
        }
        system.audit();
    });
}

#[test]
fn harts_that_fork_and_destroy_at_once_keep_the_count_of_copies() {
    simulate::<true, _>(|system| {
        let pages = TEMPLATE_PAGES + HARTS as u64 * COPY_PAGES;
        system.donate_from(SPARE, pages);
        let template = system.template(16);
        std::thread::scope(|scope| {
            for thread in &mut system.harts {
                scope.spawn(move || {
                    for _ in 0..2000 {
                        let forked = thread.host(HostCall::Fork { template });
                        if forked != Err(Error::Busy) {
                            let enclave = forked.unwrap();
                            assert_eq!(thread.host(HostCall::Fill { enclave }), Ok(0));
                            while thread.host(HostCall::Destroy { enclave }).unwrap() == 1 {}
                        }
                    }
                });
            }
        });
        system.audit();
        system.destroy(template);
        assert_eq!(system.reclaim_all().len() as u64, pages);
    });
}
