//! Version 1 of each format, byte for byte. A separate implementation made the samples, so never
//! write them again from this one: a difference means lost sealed data, or reports that fail.

use ringfort_attest::{
    Header, Measurement, MonitorKeys, Protections, Report, Role, Versions, development,
};

use crate::world::{DATA, NONCE, World, signer};

const MONITOR: &[u8] = include_bytes!("../samples/version-1-monitor.image");
const RUNTIME: &[u8] = include_bytes!("../samples/version-1-runtime.image");
const HANDOFF: &[u8] = include_bytes!("../samples/version-1.handoff");
const ENCLAVE_REPORT: &[u8] = include_bytes!("../samples/version-1-enclave.report");
const HOST_REPORT: &[u8] = include_bytes!("../samples/version-1-host.report");
const OWNED_REPORT: &[u8] = include_bytes!("../samples/version-1-owned.report");

fn answer(name: &str) -> [u8; 32] {
    let mut lines = include_str!("../samples/version-1.answers").lines();
    let digits = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    hex::FromHex::from_hex(digits.unwrap()).unwrap()
}

#[test]
fn measurements_have_their_known_answers() {
    let world = World::sample();
    assert_eq!(Measurement::of_monitor(world.monitor).0, answer("monitor"));
    assert_eq!(world.runtime.measure().0, answer("runtime"));
    assert_eq!(world.program.measure().0, answer("program"));
}

#[test]
fn images_are_written_and_read_as_the_samples() {
    let world = World::sample();
    assert_eq!(world.monitor_image(), MONITOR);
    assert_eq!(world.runtime_image(), RUNTIME);
    let header = Header::verify(RUNTIME, Role::Runtime).unwrap();
    assert_eq!(header.payload(RUNTIME).unwrap(), b"the runtime's file");
}

#[test]
fn the_first_stage_leaves_the_sample_handoff() {
    let world = World::sample();
    assert_eq!(world.device().public_key().0, answer("device"));
    assert_eq!(world.boot(MONITOR).unwrap().handoff(), HANDOFF);
}

#[test]
fn reports_are_written_and_read_as_the_samples() {
    let (world, keys) = (World::sample(), MonitorKeys::from_handoff(HANDOFF).unwrap());
    for (sample, data) in [(ENCLAVE_REPORT, Some(DATA)), (HOST_REPORT, None)] {
        assert_eq!(keys.report(&world.enclave(), &NONCE, data.as_ref()), sample);
        let report = Report::verify(sample, &world.expected()).unwrap();
        assert_eq!((report.monitor, report.enclave), (keys.identity(), world.enclave()));
        assert_eq!((report.enclave.owner, report.protections), (None, Protections::empty()));
        assert_eq!(report.data, data);
    }
}

#[test]
fn a_report_can_name_an_owner_and_protections_known_or_not() {
    let report = Report::verify(OWNED_REPORT, &World::sample().expected()).unwrap();
    assert_eq!(report.enclave.owner, Some(signer(6).public_key()));
    let known = Protections::all().difference(Protections::MEMORY_INTEGRITY);
    assert_eq!(report.protections, known | Protections::from_bits_retain(1 << 31));
    let keys = MonitorKeys::from_handoff(HANDOFF).unwrap().claiming(report.protections);
    assert_eq!(keys.report(&report.enclave, &NONCE, report.data.as_ref()), OWNED_REPORT);
}

#[test]
fn the_development_keys_have_their_known_answers() {
    assert_eq!(development::device().public_key().0, answer("development-device"));
    assert_eq!(development::release_signer().public_key(), development::RELEASE_KEY);
    assert_eq!(development::test_signer().public_key(), development::TEST_KEY);
}

#[test]
fn sealing_keys_have_their_known_answers() {
    for (monitor, runtime) in [(7, 3), (6, 3), (0, 0)] {
        let key = World::sample().sealing_key(Versions { monitor, runtime });
        assert_eq!(key, Ok(answer(&format!("sealing-{monitor}-{runtime}"))));
    }
}
