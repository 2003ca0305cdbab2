//! Sealing keys survive an upgrade, and nothing else.

use std::collections::HashSet;

use proptest::prelude::*;
use ringfort_attest::{Error, MonitorKeys, Role, Versions};
use ringfort_base::{Page, Perm};

use crate::world::{Change, World, seeded};

const SEALED: Versions = Versions { monitor: 7, runtime: 3 };

/// A release whose monitor and runtime both differ from the sample's in their code.
fn release(versions: Versions) -> World {
    World::with(|world| {
        world.versions = versions;
        world.monitor = b"another release";
        world.runtime.pages.push((Page(0x20_0002), Perm::READ, 1));
    })
}

#[test]
fn an_upgrade_opens_old_data_and_seals_with_a_key_that_a_downgrade_lacks() {
    let (old, new) = (World::sample(), release(Versions { monitor: 8, runtime: 4 }));
    let old_key = old.sealing_key(SEALED).unwrap();
    assert_eq!(new.sealing_key(SEALED), Ok(old_key));

    let current = new.keys().versions(&new.enclave());
    assert_eq!(current, new.versions);
    assert_ne!(new.sealing_key(current).unwrap(), old_key);
    let newer = |role, asked, running| Err(Error::Newer { role, asked, running });
    assert_eq!(old.sealing_key(Versions { monitor: 8, ..SEALED }), newer(Role::Monitor, 8, 7));
    assert_eq!(old.sealing_key(Versions { runtime: 4, ..SEALED }), newer(Role::Runtime, 4, 3));
}

#[test]
fn another_device_signer_or_program_has_another_key() {
    let changes: [Change; 9] = [
        |_| {},
        |world| world.device = 9,
        |world| world.monitor_signer = 9,
        |world| world.runtime_signer = 9,
        |world| std::mem::swap(&mut world.monitor_signer, &mut world.runtime_signer),
        |world| world.program.pages[0].2 ^= 1,
        |world| world.program.pages[1].1 = Perm::RW,
        |world| world.program.pages[2].0 = Page(0x13),
        |world| world.program.entry += 2,
    ];
    let keys = changes.map(|change| World::with(change).sealing_key(SEALED).unwrap());
    assert_eq!(HashSet::from(keys).len(), changes.len());
}

#[test]
fn every_version_has_a_key_of_its_own() {
    let top = release(Versions { monitor: u8::MAX, runtime: u8::MAX });
    let (keys, enclave) = (top.keys(), top.enclave());
    let asked = (0..=u8::MAX)
        .flat_map(|v| [Versions { monitor: v, runtime: 0 }, Versions { monitor: 255, runtime: v }]);
    let distinct: HashSet<_> =
        asked.map(|versions| *keys.sealing_key(&enclave, versions).unwrap().expose()).collect();
    assert_eq!(distinct.len(), 511);
}

/// The refusal of a newer version is only a comparison, which a subverted monitor can skip.
#[test]
fn an_old_monitor_that_claims_a_newer_version_does_not_get_its_key() {
    const VERSION_IN_HANDOFF: usize = 20;
    let new = release(Versions { monitor: 8, ..SEALED });
    let key_when_claiming = |claim, mut handoff: Vec<u8>| {
        handoff[VERSION_IN_HANDOFF] = claim;
        let keys = MonitorKeys::from_handoff(&handoff).unwrap();
        *keys.sealing_key(&new.enclave(), new.versions).unwrap().expose()
    };
    let (key, old) = (new.sealing_key(new.versions).unwrap(), World::sample().handoff());
    assert_eq!(key_when_claiming(8, new.handoff()), key);
    for claim in 8..=u8::MAX {
        assert_ne!(key_when_claiming(claim, old.clone()), key);
    }
}

fn versions() -> impl Strategy<Value = Versions> {
    let version = || prop_oneof![0..3u8, any::<u8>(), 253..=u8::MAX];
    (version(), version()).prop_map(|(monitor, runtime)| Versions { monitor, runtime })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_release_has_a_key_exactly_when_neither_of_its_versions_is_older(
        sealed in versions(), running in versions(),
    ) {
        let key = World::with(|world| world.versions = sealed).sealing_key(sealed).unwrap();
        let may = running.monitor >= sealed.monitor && running.runtime >= sealed.runtime;
        prop_assert_eq!(release(running).sealing_key(sealed).ok(), may.then_some(key));
    }
}
