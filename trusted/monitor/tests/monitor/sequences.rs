//! Seeded random sequences of calls. The fuzz target `monitor_calls` plays the same scripts.

use ringfort_calls::{EnclaveCall, Error, HostCall, NO_WAIT, REGIONS, SEND};
use ringfort_monitor::Owner;

use crate::services::with_enclaves;
use crate::sim::script::{Outcomes, play, play_on_chips};
use crate::sim::{LEAVES, PAGE, R, SPARE, V, call, pte, simulate};

pub fn bytes(seed: u64) -> Vec<u8> {
    let step = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed), step).map(|state| (state >> 56) as u8).take(8000).collect()
}

#[test]
fn the_invariants_hold_after_every_step_and_every_outcome_is_reached() {
    let seeds = if std::env::var_os("RINGFORT_FULL_TESTS").is_some() { 2000 } else { 100 };
    let (mut outcomes, mut nested) = (Outcomes::new(), Outcomes::new());
    let on_chips = (0..seeds / 16).map(|seed| play_on_chips(&bytes(seed)));
    for [first, second] in (0..seeds).map(|seed| play(&bytes(seed))).chain(on_chips) {
        outcomes.extend(first);
        nested.extend(second);
    }
    // A nested host has no tables in the area, so only an empty batch of entries can succeed.
    let refused = [
        HostCall::SetEntry { slot: 0, value: 0 },
        HostCall::ClearEntries { slot: 0, count: 0 },
        HostCall::Guard { satp: 0 },
    ];
    let refused = refused.map(|call| (HostCall::EXTENSION, call.encode()[6], None));
    for success in outcomes.iter().filter(|outcome| outcome.2.is_none()) {
        assert_eq!(nested.contains(success), !refused.contains(success), "{success:x?}");
    }
    for function in 0..64 {
        for extension in [HostCall::EXTENSION, EnclaveCall::EXTENSION] {
            let registers = [0, 0, 0, 0, 0, 0, function, extension];
            let exists =
                HostCall::decode(registers).is_some() || EnclaveCall::decode(registers).is_some();
            assert_eq!(outcomes.contains(&(extension, function, None)), exists, "{registers:x?}");
        }
    }
    // Two need a hart outside the guard, and one more enclaves than a script has.
    let unreached = [Error::Unguarded, Error::LockedDown, Error::TooDeep];
    let errors = (-200_i64..0).filter_map(|code| Error::from_code(code.cast_unsigned()));
    for error in errors.filter(|error| !unreached.contains(error)) {
        assert!(outcomes.iter().any(|outcome| outcome.2 == Some(error.code())), "{error:?}");
    }
}

#[test]
#[should_panic(expected = "the host maps")]
fn the_audit_notices_a_mapping_of_a_secure_page() {
    simulate(|system| {
        let page = system.victim(SPARE);
        assert!(matches!(system.owner(page), Some(Owner::Enclave { .. })));
        system.machine.poke(LEAVES, pte(page, V | R));
        system.audit();
    });
}

#[test]
#[should_panic(expected = "a slot maps what it does not hold")]
fn the_audit_notices_a_sender_that_still_maps_its_relay_pages() {
    with_enclaves(|system, [sender, receiver]| {
        system.harts[0].run(sender).unwrap();
        system.harts[0].enclave(EnclaveCall::Grow { slot: 0, pages: 1 }).unwrap();
        let slot = (system.machine.core(0).satp % (1 << 44) * PAGE) + (REGIONS.start >> 30) * 8;
        let entry = system.machine.peek(slot);
        system.harts[0].enclave(call(SEND | NO_WAIT, receiver, 0)).unwrap();
        system.machine.poke(slot, entry);
    });
}
