//! An enclave's life, as it and the host see it.

use ringfort_attest::Report;
use ringfort_calls::{
    EnclaveCall, Error, HostCall, Registers, SHARED, STORAGE_KEY, Stop, Upcall, ZEROS,
};

use crate::defects::{expected, report};
use crate::sim::*;

const HEAP: u64 = DATA + PAGE;
const LOAD_FAULT: u64 = 13;

/// Runs `test` with an enclave on hart 1, and two free pages.
fn running(test: impl FnOnce(&mut System<true>, u64)) {
    simulate(|system| {
        system.donate_from(SPARE, 8);
        let enclave = system.launch(16);
        system.harts[1].run(enclave).unwrap();
        test(system, enclave);
        system.audit();
    });
}

#[test]
fn registers_stay_with_their_side_across_harts() {
    running(|system, enclave| {
        let mut first = Registers::default();
        (first.0[PC], first.0[A0]) = (CODE, DATA);
        assert_eq!(system.harts[1].registers, first);
        system.harts[1].registers = Registers([SECRET; 32]);
        system.harts[1].trap(TIMER, 0);
        assert_eq!(system.harts[1].stop(), Stop::Preempted);
        system.harts[2].registers = Registers([100; 32]);
        system.harts[2].run(enclave).unwrap();
        assert_eq!(system.harts[2].registers, Registers([SECRET; 32]));
        let _ = system.harts[2].enclave(EnclaveCall::Yield { request: 7 });
        assert_eq!(system.harts[2].stop(), Stop::Yielded(7));
        let host = system.harts[2].registers.0;
        assert_eq!((host[PC], &host[1..A0], &host[18..]), (104, &[100; 9][..], &[100; 14][..]));
        system.harts[0].run(enclave).unwrap();
        assert_eq!(system.harts[0].registers.0[PC], SECRET + 4);
    });
}

#[test]
fn each_stage_refuses_the_calls_of_the_others() {
    running(|system, enclave| {
        assert_eq!(system.harts[0].run(enclave), Err(Error::Busy));
        assert_eq!(system.host(HostCall::Destroy { enclave }), Err(Error::Busy));
        system.harts[1].trap(TIMER, 0);
        let add = HostCall::AddPage { enclave, address: HEAP, source: ZEROS, perm: RW, program: 1 };
        assert_eq!(system.host(add), Err(Error::WrongStage));
        assert_eq!(system.finish(enclave, &header(2)), Err(Error::WrongStage));
        system.harts[1].run(enclave).unwrap();
        let _ = system.harts[1].enclave(EnclaveCall::Exit { status: 3 });
        assert_eq!(system.harts[1].stop(), Stop::Exited(3));
        assert_eq!(system.harts[0].run(enclave), Err(Error::WrongStage));
        system.destroy(enclave);
        let between = system.host(HostCall::Create { limit: 2 }).unwrap();
        system.destroy(between);
        let loading = system.load(6, DATA, ZEROS, RW);
        assert_eq!(system.harts[0].run(loading), Err(Error::WrongStage));
        let report = HostCall::Report { enclave: loading, nonce: LIST, out: LIST };
        assert_eq!(system.host(report), Err(Error::WrongStage));
        assert_eq!(system.record(loading), system.record(enclave), "its page is used again");
        assert_eq!(system.harts[0].run(enclave), Err(Error::NoSuchEnclave));
    });
}

#[test]
fn a_runtime_must_be_the_one_that_was_signed() {
    simulate::<true, _>(|system| {
        system.donate_from(SPARE, 7);
        let enclave = system.load(7, DATA, ZEROS, RW);
        system
            .host(HostCall::AddPage { enclave, address: HEAP, source: ZEROS, perm: RX, program: 0 })
            .unwrap();
        assert_eq!(system.finish(enclave, &header(2)), Err(Error::BadSignature));
    });
}

#[test]
fn an_unhandled_fault_ends_the_enclave_and_tells_the_host_nothing_but_its_cause() {
    let seen = [0x1234_5000, 0x7654_3000].map(|address| {
        let mut seen = Registers::default();
        running(|system, enclave| {
            system.harts[1].trap(LOAD_FAULT, address);
            assert_eq!(system.harts[1].stop(), Stop::Faulted(13));
            assert_eq!(system.harts[0].run(enclave), Err(Error::WrongStage));
            seen = system.harts[1].registers;
        });
        seen
    });
    assert_eq!(seen[0], seen[1]);
}

#[test]
fn faults_and_system_calls_go_to_the_handler_and_nest() {
    running(|system, _| {
        let (machine, thread) = (system.machine, &mut system.harts[1]);
        thread.enclave(EnclaveCall::Map { address: HEAP, pages: 1, perm: RW }).unwrap();
        // The second time, a frame straddles two pages.
        for stack in [HEAP, HEAP + 96] {
            thread.enclave(EnclaveCall::SetHandler { entry: CODE + 8, stack }).unwrap();
            thread.registers = Registers(std::array::from_fn(|index| index as u64));
            let program = thread.registers;
            thread.trap(8, 0);
            let (handler, outer) = (thread.registers, thread.registers.0[A0]);
            assert_eq!((handler.0[PC], outer), (CODE + 8, stack - size_of::<Upcall>() as u64));
            thread.trap(LOAD_FAULT, 0xabc);
            let inner = thread.registers.0[A0];
            let at = |offset: usize| machine.load(1, inner + offset as u64).unwrap();
            assert_eq!(at(std::mem::offset_of!(Upcall, cause)), LOAD_FAULT);
            assert_eq!(at(std::mem::offset_of!(Upcall, value)), 0xabc);
            for (frame, registers) in [(inner, handler), (outer, program)] {
                let _ = thread.enclave(EnclaveCall::Return { frame });
                assert_eq!(thread.registers, registers);
            }
        }
    });
}

#[test]
fn a_handler_that_keeps_faulting_ends_its_enclave() {
    running(|system, _| {
        system.harts[1].enclave(EnclaveCall::SetHandler { entry: CODE, stack: HEAP }).unwrap();
        for _ in 0..=PAGE as usize / size_of::<Upcall>() {
            assert!(system.in_enclave(1));
            system.harts[1].trap(2, 0);
        }
        assert_eq!(system.harts[1].stop(), Stop::Faulted(2));
    });
}

#[test]
fn a_mapping_waits_for_the_host_but_fails_past_the_limit() {
    running(|system, enclave| {
        // The range straddles two gigabytes, so it needs a middle table and two leaf tables.
        let map = |pages| EnclaveCall::Map { address: (1 << 30) - PAGE, pages, perm: RW };
        assert_eq!(system.harts[1].enclave(map(8)), Err(Error::OverLimit));
        let pc = system.harts[1].registers.0[PC];
        let _ = system.harts[1].enclave(map(7));
        assert_eq!(system.harts[1].stop(), Stop::NeedsMemory(8));
        system.donate_from(HUGE, 8);
        system.harts[1].run(enclave).unwrap();
        assert_eq!(system.harts[1].registers.0[PC], pc);
        system.harts[1].trap(8, 0);
        assert_eq!(system.machine.load(1, (1 << 30) + 5 * PAGE), Ok(0));
    });
}

#[test]
fn changes_of_mappings_take_effect_at_once_until_they_are_pinned() {
    running(|system, _| {
        let (machine, thread, address, pages) = (system.machine, &mut system.harts[1], DATA, 1);
        machine.store(1, DATA, SECRET).unwrap();
        for (perm, load) in [(0, Err(Fault::Page)), (READ, Ok(SECRET))] {
            thread.enclave(EnclaveCall::Protect { address, pages, perm }).unwrap();
            assert_eq!(
                (machine.load(1, DATA), machine.store(1, DATA, 1)),
                (load, Err(Fault::Page))
            );
        }
        thread.enclave(EnclaveCall::Unmap { address, pages }).unwrap();
        assert_eq!(machine.load(1, DATA), Err(Fault::Page));
        let verify = |pages, perm| EnclaveCall::Verify { address, pages, perm };
        thread.enclave(EnclaveCall::Map { address, pages: 2, perm: RW }).unwrap();
        assert_eq!((machine.load(1, DATA), thread.enclave(verify(2, RW))), (Ok(0), Ok(0)));
        assert_eq!(thread.enclave(verify(2, READ)), Err(Error::Mismatch));
        assert_eq!(thread.enclave(verify(3, RW)), Err(Error::NotMapped));
        thread.enclave(EnclaveCall::Pin { address: HEAP, pages, perm: RW }).unwrap();
        assert_eq!(thread.enclave(EnclaveCall::Unmap { address, pages: 2 }), Err(Error::Pinned));
        let protect = EnclaveCall::Protect { address, pages: 2, perm: READ };
        assert_eq!(thread.enclave(protect), Err(Error::Pinned));
        assert_eq!(thread.enclave(verify(2, RW)), Ok(0));
    });
}

#[test]
fn an_enclaves_report_carries_its_nonce_and_data_across_two_pages() {
    running(|system, _| {
        let (machine, thread) = (system.machine, &mut system.harts[1]);
        thread.enclave(EnclaveCall::Map { address: HEAP, pages: 1, perm: RW }).unwrap();
        for index in 0..8 {
            machine
                .store(1, DATA + index * 8, u64::from_ne_bytes([7 + index as u8 / 4; 8]))
                .unwrap();
        }
        let out = HEAP - 64;
        thread.enclave(EnclaveCall::Report { nonce: DATA, data: DATA + 32, out }).unwrap();
        let report = report(|offset| machine.load(1, out + offset).unwrap());
        assert_eq!(Report::verify(&report, &expected(7)).unwrap().data, Some([8; 32]));
        assert!(Report::verify(&report, &expected(6)).is_err());
    });
}

#[test]
fn a_sealing_key_survives_an_upgrade_and_goes_only_to_private_memory() {
    simulate::<true, _>(|system| {
        system.donate_from(SPARE, 8);
        let mut key = |runtime, address, versions, out| {
            let enclave = system.load(8, address, ZEROS, RW);
            system.finish(enclave, &header(runtime)).unwrap();
            system.host(HostCall::Share { enclave, address: SHARED.start, page: HUGE }).unwrap();
            let (machine, thread) = (system.machine, &mut system.harts[0]);
            thread.run(enclave).unwrap();
            assert_eq!(thread.enclave(EnclaveCall::Versions {}), Ok(u64::from(runtime) << 8 | 3));
            let key = thread.enclave(EnclaveCall::SealingKey { versions, out });
            let key = key.map(|_| [0, 8, 16, 24].map(|at| machine.load(0, out + at).unwrap()));
            thread.trap(TIMER, 0);
            system.destroy(enclave);
            key
        };
        let old = key(2, DATA, 0x203, DATA).unwrap();
        assert_eq!(key(5, DATA, 0x203, DATA), Ok(old));
        assert_ne!(key(5, DATA, 0x503, DATA).unwrap(), old);
        assert_ne!(key(2, HEAP, 0x203, HEAP).unwrap(), old);
        let storage = key(2, DATA, 0x203 | STORAGE_KEY, DATA).unwrap();
        assert_ne!(storage, old);
        assert_eq!(key(5, DATA, 0x203 | STORAGE_KEY, DATA), Ok(storage));
        assert_eq!(key(2, DATA, 0x303 | STORAGE_KEY, DATA), Err(Error::FutureVersion));
        assert_eq!(key(2, DATA, 0x303, DATA), Err(Error::FutureVersion));
        assert_eq!(key(2, DATA, 0x203, SHARED.start), Err(Error::BadAddress));
        assert_eq!(key(2, DATA, 0x203, CODE), Err(Error::Mismatch));
    });
}
