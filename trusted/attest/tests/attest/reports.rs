//! A report verifies only if it is true, fresh and of what the verifier expects.

use proptest::prelude::*;
use ringfort_attest::{Error, Expected, Format, MonitorKeys, Report, Role};
use ringfort_base::{Page, Perm};

use crate::world::{Change, DATA, NONCE, World, flips, seeded};

/// Where a report or a handoff holds the certificate, and where that holds the report key.
const CERTIFICATE: std::ops::Range<usize> = 10..181;
const REPORT_KEY: std::ops::Range<usize> = 85..117;

#[test]
fn a_true_report_of_anything_else_does_not_verify() {
    let outdated = |role, found, oldest| Error::Outdated { role, found, oldest };
    let changes: [(Change, Error); 13] = [
        (|world| world.program.pages[0].2 ^= 1, Error::Program),
        (|world| world.program.pages[1].1 = Perm::RW, Error::Program),
        (|world| world.program.pages[2].0 = Page(0x13), Error::Program),
        (|world| world.program.entry += 2, Error::Program),
        (|world| world.runtime.pages[0].2 ^= 1, Error::Measurement(Role::Runtime)),
        (|world| world.runtime.pages[1].1 = Perm::all(), Error::Measurement(Role::Runtime)),
        (
            |world| world.runtime.pages.insert(0, world.program.pages.pop().unwrap()),
            Error::Measurement(Role::Runtime),
        ),
        (|world| world.runtime_signer = 9, Error::Signer(Role::Runtime)),
        (|world| world.versions.runtime = 2, outdated(Role::Runtime, 2, 3)),
        (|world| world.monitor = b"no guard", Error::Measurement(Role::Monitor)),
        (|world| world.monitor_signer = 9, Error::Signer(Role::Monitor)),
        (|world| world.versions.monitor = 6, outdated(Role::Monitor, 6, 7)),
        (|world| world.device = 9, Error::Device),
    ];
    let expected = World::sample().expected();
    for (change, error) in changes {
        let other = World::with(change);
        assert!(Report::verify(&other.report(), &other.expected()).is_ok());
        assert_eq!(Report::verify(&other.report(), &expected), Err(error));
    }
}

#[test]
fn a_verifier_that_names_no_measurement_accepts_upgrades() {
    let mut expected = World::sample().expected();
    (expected.monitor.measurement, expected.runtime.measurement) = (None, None);
    let upgraded = World::with(|world| {
        (world.monitor, world.versions.monitor) = (b"mended", 8);
        (world.runtime.entry, world.versions.runtime) = (0, 4);
    });
    assert_eq!(Report::verify(&upgraded.report(), &expected).unwrap().monitor.version, 8);
}

#[test]
fn a_report_with_any_bit_changed_is_refused_before_its_claims_are_read() {
    let world = World::sample();
    let (keys, enclave, expected) = (world.keys(), world.enclave(), world.expected());
    for data in [Some(&DATA), None] {
        let report = keys.report(&enclave, &NONCE, data);
        assert!(Report::verify(&report, &expected).is_ok());
        for changed in flips(&report) {
            assert!(matches!(
                Report::verify(&changed, &expected),
                Err(Error::Magic(_)
                    | Error::Unsupported(..)
                    | Error::Malformed(_)
                    | Error::Device
                    | Error::Signature(_))
            ));
        }
    }
}

#[test]
fn a_report_of_the_wrong_length_or_kind_is_refused_with_the_cause() {
    let world = World::sample();
    let (mut report, expected) = (world.report(), world.expected());
    let cause = |bytes: &[u8]| Report::verify(bytes, &expected).unwrap_err().to_string();
    for len in 8..report.len() {
        assert_eq!(cause(&report[..len]), "the report is cut short");
    }
    assert_eq!(cause(&[&report[..], b"\n"].concat()), "the report is malformed");
    assert_eq!(cause(b""), "this is not a Ringfort report");
    assert_eq!(cause(&world.monitor_image()), "this is not a Ringfort report");
    report[8] = 2;
    assert_eq!(
        cause(&report),
        "the report has format 2, which this version of Ringfort cannot read"
    );
}

#[test]
fn no_other_monitor_has_the_key_to_speak_for_this_one() {
    let world = World::sample();
    let changes: [Change; 3] = [
        |world| world.monitor = b"no guard",
        |world| world.versions.monitor = 6,
        |world| world.monitor_signer = 9,
    ];
    for change in changes {
        let own = World::with(change).handoff();
        assert_ne!(own[REPORT_KEY], world.handoff()[REPORT_KEY]);

        // It keeps its own key, and claims the other's identity and the device's signature of it.
        let mut forged = own.clone();
        forged[CERTIFICATE].copy_from_slice(&world.handoff()[CERTIFICATE]);
        forged[REPORT_KEY].copy_from_slice(&own[REPORT_KEY]);
        let keys = MonitorKeys::from_handoff(&forged).unwrap();
        let mut report = keys.report(&world.enclave(), &NONCE, None);
        assert_eq!(Report::verify(&report, &world.expected()), Err(Error::Device));

        report[REPORT_KEY].copy_from_slice(&world.handoff()[REPORT_KEY]);
        let error = Error::Signature(Format::Report);
        assert_eq!(Report::verify(&report, &world.expected()), Err(error));
    }
}

/// Penglai's monitor signed with a constant for its random number, which gives the key away.
#[test]
fn no_two_reports_share_a_signature_s_commitment() {
    let (keys, enclave) = (World::sample().keys(), World::sample().enclave());
    let commitment =
        |nonce| keys.report(&enclave, &[nonce; 32], None)[Report::LEN - 64..][..32].to_vec();
    let distinct: std::collections::HashSet<_> = (0..100).map(commitment).collect();
    assert_eq!(distinct.len(), 100);
}

#[test]
fn an_enclave_s_data_of_zeros_is_told_from_a_host_s_request() {
    let world = World::sample();
    for data in [Some([0; 32]), None] {
        let report = world.keys().report(&world.enclave(), &NONCE, data.as_ref());
        assert_eq!(Report::verify(&report, &world.expected()).unwrap().data, data);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_report_carries_its_data_and_answers_only_its_nonce(
        nonce: [u8; 32], data: Option<[u8; 32]>, bit in 0..256usize,
    ) {
        let world = World::sample();
        let report = world.keys().report(&world.enclave(), &nonce, data.as_ref());
        let mut expected = Expected { nonce, ..world.expected() };
        prop_assert_eq!(Report::verify(&report, &expected).map(|report| report.data), Ok(data));
        expected.nonce[bit / 8] ^= 1 << (bit % 8);
        prop_assert_eq!(Report::verify(&report, &expected), Err(Error::Nonce));
    }
}
