//! The nine defects found in Penglai's monitor, in each of which ours must differ.

use std::sync::atomic::Ordering::SeqCst;

use ringfort_attest::{Accept, Expected, Header, Report, Role};
use ringfort_calls::{EnclaveCall, HostCall, ZEROS};
use ringfort_mmu::Perm;

use crate::attack;
use crate::sim::*;

attack!(an_entry_is_not_stored_when_its_check_fails, |system| {
    let page = system.victim(SPARE);
    let _ = system.set(LEAVES, pte(page, V | R));
    system.write(LIST, [LEAVES + 8, pte(page, V | R)]);
    let _ = system.host(HostCall::SetEntries { list: LIST, count: 1 });
    system.machine.contents(LEAVES).next().is_some()
});

attack!(the_hosts_pointers_are_checked_before_a_write, |system| {
    let page = system.victim(SPARE);
    system.donate(&[HUGE]).unwrap();
    let _ = system.set(page, 0);
    let _ = system.host(HostCall::ClearEntries { slot: page, count: 1 });
    let _ = system.host(HostCall::Reclaim { list: page, count: 1 });
    system.machine.peek(page) != SECRET
});

attack!(every_page_of_a_buffer_is_checked, |system| {
    system.donate_from(SPARE, 6);
    let enclave = system.launch(6);
    system.donate(&[HUGE + PAGE]).unwrap();
    let _ = system.host(HostCall::Report { enclave, nonce: LIST, out: HUGE + PAGE - 8 });
    system.machine.contents(HUGE + PAGE).next().is_some()
});

attack!(a_page_inside_a_mapped_huge_page_cannot_turn_secure, |system| {
    system.set(MIDDLES + 8, pte(HUGE, V | R | W)).unwrap();
    let donated = system.donate(&[HUGE + 300 * PAGE]).is_ok();
    donated && system.machine.store(0, 2 * MIB + 300 * PAGE, 1).is_ok()
});

attack!(all_44_bits_of_a_root_are_checked, |system| {
    (22..44).any(|bit| {
        let _ = system.harts[0].hart.write_satp(sv39(ROOTS) | 1 << bit);
        system.machine.core(0).satp != sv39(ROOTS)
    })
});

attack!(a_donation_from_any_hart_flushes_every_other, |system| {
    (0..HARTS * HARTS).any(|pair| {
        let (donor, holder, page) = (pair / HARTS, pair % HARTS, SPARE + pair as u64 * PAGE);
        system.set(LEAVES, pte(page, V | R | W)).unwrap();
        system.machine.load(holder, 0).unwrap();
        system.set(LEAVES, 0).unwrap();
        system.write(LIST, [page]);
        system.harts[donor].host(HostCall::Donate { list: LIST, count: 1 }).unwrap();
        system.machine.load(holder, 0).is_ok()
    })
});

/// Signatures need no randomness, and `ringfort-attest` tests where their key comes from.
#[test]
fn each_random_word_is_fresh_from_the_entropy_source() {
    simulate::<true, _>(|system| {
        system.donate_from(SPARE, 6);
        let enclave = system.launch(6);
        system.harts[0].run(enclave).unwrap();
        system.machine.entropy.store(70, SeqCst);
        let words = [(); 3].map(|()| system.harts[0].enclave(EnclaveCall::Random {}));
        assert_eq!(words, [Ok(70), Ok(71), Ok(72)]);
    });
}

/// What a verifier expects of the test enclave, worked out with no monitor.
pub fn expected(nonce: u8) -> Expected {
    let runtime = Header::verify(&header(2), Role::Runtime).unwrap();
    Expected {
        device: device_key(),
        monitor: Accept::exactly(keys().identity()),
        runtime: Accept::exactly(runtime.identify(measure(CODE, Perm::READ | Perm::EXEC)).unwrap()),
        program: measure(DATA, Perm::RW),
        nonce: [nonce; 32],
    }
}

pub fn report(word: impl Fn(u64) -> u64) -> Vec<u8> {
    (0..).step_by(8).flat_map(|offset| word(offset).to_le_bytes()).take(Report::LEN).collect()
}

#[test]
fn the_measurement_covers_permissions_as_well_as_contents_and_addresses() {
    simulate::<true, _>(|system| {
        system.donate_from(SPARE, 6);
        system.write(HUGE + 2 * PAGE - 8, [1 << 63]);
        let mut verifies = |address, source, perm| {
            let enclave = system.load(6, address, source, perm);
            system.finish(enclave, &header(2)).unwrap();
            system.write_bytes(LIST, &[7; 32]);
            system.host(HostCall::Report { enclave, nonce: LIST, out: LIST }).unwrap();
            let report = report(|offset| system.machine.peek(LIST + offset));
            system.destroy(enclave);
            Report::verify(&report, &expected(7)).is_ok_and(|report| report.data.is_none())
        };
        assert!(verifies(DATA, ZEROS, RW) && verifies(DATA, HUGE, RW));
        assert!([0, READ, 4, RX, 7].into_iter().all(|perm| !verifies(DATA, ZEROS, perm)));
        assert!(!verifies(DATA + PAGE, ZEROS, RW));
        assert!(!verifies(DATA, HUGE + PAGE, RW));
    });
}

#[test]
fn floating_point_state_is_private_and_follows_its_enclave() {
    simulate::<true, _>(|system| {
        system.donate_from(SPARE, 12);
        let (first, second) = (system.launch(6), system.launch(6));
        let machine = system.machine;
        let exchange = |hart, word| std::mem::replace(&mut machine.core(hart).float, [word; 33]);
        exchange(0, 1);
        system.harts[0].run(first).unwrap();
        assert_eq!(exchange(0, SECRET), [0; 33], "the host's rounding mode must not carry in");
        system.harts[0].trap(TIMER, 0);
        assert_eq!(exchange(0, 1), [1; 33]);
        system.harts[0].run(second).unwrap();
        assert_eq!(exchange(0, 2), [0; 33]);
        system.harts[1].run(first).unwrap();
        assert_eq!(exchange(1, 0), [SECRET; 33]);
    });
}
