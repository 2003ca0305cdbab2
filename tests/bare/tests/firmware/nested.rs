//! A host under the G-stage.

use std::fs;

use ringfort_attest::{Header, Role};
use ringfort_vm::Machine;

use crate::harness::{launch, machine, nested, refusal, said};

/// The scenario itself checks the PLIC, the hypervisor's instructions, and that holes close.
#[test]
fn each_attack_fails_and_succeeds_without_holes() {
    let [confined, control] = nested("nested", 3).map(|machine| launch(&machine).run());
    assert_eq!(said(&confined, "reached"), [""; 0]);
    assert_eq!(said(&confined, "blocked"), said(&control, "reached"));
    assert_eq!(said(&confined, "blocked").len(), 13);
    let isa = said(&confined, "isa").concat();
    assert!(isa.starts_with("rv64imafdc_") && !isa.contains("sstc"), "{isa}");
}

#[test]
fn a_secret_survives_a_reset_only_without_holes() {
    for (machine, outcome) in nested("nested-reset", 2).into_iter().zip(["blocked", "reached"]) {
        let launch = launch(&Machine { reboots: true, ..machine });
        let run = launch.stdin(format!("1{}", "2".repeat(64))).run();
        assert_eq!(said(&run, "isa").len(), 2, "it boots twice");
        assert_eq!(said(&run, outcome), ["a reset"]);
    }
}

/// The scenario itself checks that the timer and another hart preempt the enclave, and that its
/// registers stay private.
#[test]
fn an_enclave_moves_between_harts_and_its_report_names_this_mode() {
    let [nested, _] = nested("nested-enclave", 2);
    let report = said(&launch(&nested).run(), "report").concat();
    let names = |machine: Machine| {
        let image = fs::read(machine.firmware.monitor).unwrap();
        let monitor = Header::verify(&image, Role::Monitor).unwrap().claim();
        report.contains(&hex::encode(monitor.measurement.0))
    };
    assert_eq!([nested, machine("", 1)].map(names), [true, false]);
}

#[test]
fn a_relay_page_goes_through_two_enclaves_and_the_host_reaches_it_only_without_holes() {
    for (machine, outcome) in nested("nested-calls", 1).into_iter().zip(["blocked", "reached"]) {
        assert_eq!(said(&launch(&machine).run(), outcome), ["a relay page that was sent"]);
    }
}

#[test]
fn a_cpu_without_the_h_extension_is_refused() {
    let [machine, _] = nested("nested", 1);
    let run = launch(&Machine { cpu_options: vec!["h=false".into()], ..machine }).run();
    assert!(refusal(&run).contains("lacks the H extension"));
}
