//! What a host can do on the firmware, and what it cannot.

use std::collections::HashSet;
use std::fs;

use ringfort_attest::{
    Accept, Error, Expected, Header, Measurer, Protections, Report, Role, development,
};
use ringfort_base::Perm;
use ringfort_vm::Machine;

use crate::harness::{launch, machine, number, said, unguarded};

#[test]
fn the_sbi_and_the_trapped_instructions_work_with_and_without_sstc() {
    for sstc in [true, false] {
        let cpu_options = vec![format!("sstc={sstc}")];
        let run = launch(&Machine { cpu_options, ..machine("services", 4) }).run();
        assert_eq!(said(&run, "isa").concat().contains("sstc"), sstc);
    }
}

#[test]
fn each_attack_fails_and_succeeds_with_the_guard_off() {
    let guarded = launch(&machine("attacks", 3)).run();
    let control = launch(&Machine { firmware: unguarded(), ..machine("attacks", 3) }).run();
    assert_eq!(said(&guarded, "reached"), [""; 0]);
    assert_eq!(said(&guarded, "blocked"), said(&control, "reached"));
    assert_eq!(said(&guarded, "blocked").len(), 17);
}

#[test]
fn a_secret_survives_a_reset_only_with_the_guard_off() {
    let guarded = Machine { reboots: true, ..machine("reset", 2) };
    let control = Machine { firmware: unguarded(), ..guarded.clone() };
    for (machine, outcome) in [(guarded, "blocked"), (control, "reached")] {
        let run = launch(&machine).stdin(format!("1{}", "2".repeat(64))).run();
        assert_eq!(said(&run, "isa").len(), 2, "it boots twice");
        assert_eq!(said(&run, outcome), ["a reset"]);
    }
}

/// The scenario itself checks that registers, floating-point state and rounding stay private.
#[test]
fn an_enclave_moves_between_harts_and_gets_other_random_words_at_each_boot() {
    let words = |sstc| {
        let cpu_options = vec![format!("sstc={sstc}")];
        said(&launch(&Machine { cpu_options, ..machine("enclave", 2) }).run(), "random")
    };
    assert_eq!([true, true, false].into_iter().flat_map(words).collect::<HashSet<_>>().len(), 6);
}

#[test]
fn a_report_names_the_monitor_that_booted_and_not_the_other_build() {
    const DATA: u64 = 0x2_0000;
    let guarded = machine("enclave", 2);
    let control = Machine { firmware: unguarded(), ..guarded.clone() };
    let [(report, monitor), (other_report, other_monitor)] = [guarded, control].map(|machine| {
        let report = hex::decode(said(&launch(&machine).run(), "report").concat()).unwrap();
        let image = fs::read(machine.firmware.monitor).unwrap();
        (report, Header::verify(&image, Role::Monitor).unwrap().claim())
    });
    assert_ne!(monitor.measurement, other_monitor.measurement);

    let mut program = Measurer::new();
    program.zero_page(DATA, Perm::RW);
    let verify = |report: &[u8], monitor| {
        let expected = Expected {
            device: development::device().public_key(),
            monitor: Accept::exactly(monitor),
            runtime: Accept { signer: development::TEST_KEY, oldest: 1, measurement: None },
            program: program.finish(DATA),
            nonce: [7; 32],
        };
        Report::verify(&report[..Report::LEN], &expected).map(|report| report.protections)
    };
    let claims = [verify(&report, monitor), verify(&other_report, other_monitor)];
    assert_eq!(claims, [Ok(Protections::empty()); 2]);
    assert_eq!(verify(&other_report, monitor), Err(Error::Signer(Role::Monitor)));
}

/// The counts vary only by a tick of the timer. The limits leave room for another compiler.
#[test]
fn the_frequent_traps_stay_short() {
    let run = launch(&Machine { counting: true, ..machine("costs", 1) }).run();
    for (name, limit) in [
        ("SetEntry", 130),
        ("an item of SetEntries", 45),
        ("sfence.vma", 40),
        ("satp", 180),
        ("an upcall and Return", 900),
        ("Run and Yield", 1700),
        ("AddPage", 300_000),
        ("Fork, Fill and Destroy", 32_000),
    ] {
        let count = number(&run, name);
        println!("{name}: {count} instructions");
        assert!((1..=limit).contains(&count), "{name} takes {count} instructions");
    }
}

/// The scenario itself checks who can touch the page, and each side's floating-point state.
#[test]
fn a_page_is_relayed_from_the_host_through_two_enclaves_and_back() {
    let run = launch(&Machine { counting: true, ..machine("calls", 1) }).run();
    assert_eq!(said(&run, "blocked"), ["a relay page that was sent"]);
    let count = number(&run, "Call and Reply");
    println!("Call and Reply: {count} instructions");
    assert!((1..=2000).contains(&count), "they take {count} instructions");
}
