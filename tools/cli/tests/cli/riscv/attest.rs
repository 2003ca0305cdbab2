//! Reports that the monitor's own code signs, here on the host.

use std::fs;

use ringfort_attest::{
    Enclave, Header, Manifest, Measurement, MonitorKeys, Protections, PublicKey, Role, Signer,
    development,
};
use ringfort_image::Program;

use super::{CODE, PERMISSIONS, Tree, program};

const NONCE: [u8; 32] = [0xab; 32];
const DATA: [u8; 32] = [0xcd; 32];

fn monitor(signer: &Signer, version: u8, code: &[u8]) -> Vec<u8> {
    [&signer.sign_monitor(version, code).unwrap(), code].concat()
}

fn release() -> Vec<u8> {
    monitor(&development::release_signer(), 2, b"released")
}

fn runtime(code: u8) -> [u8; Header::LEN] {
    development::release_signer().sign_runtime(1, Measurement([code; 32]), 0)
}

fn report(monitor: &[u8], runtime: &[u8], data: Option<&[u8; 32]>) -> Vec<u8> {
    full_report(monitor, runtime, data, None, Protections::empty())
}

fn owned_report(owner: Option<PublicKey>) -> Vec<u8> {
    full_report(&release(), &runtime(1), None, owner, Protections::empty())
}

fn full_report(
    monitor: &[u8],
    runtime: &[u8],
    data: Option<&[u8; 32]>,
    owner: Option<PublicKey>,
    protections: Protections,
) -> Vec<u8> {
    let signer = Header::verify(monitor, Role::Monitor).unwrap().claim().signer;
    let booted = development::device().boot(monitor, &signer).unwrap();
    let runtime = Header::verify(runtime, Role::Runtime).unwrap().claim();
    let program = Program::parse(&program()).unwrap().measure();
    let enclave = Enclave { runtime, program, owner };
    let keys = MonitorKeys::from_handoff(booted.handoff()).unwrap();
    keys.claiming(protections).report(&enclave, &NONCE, data).to_vec()
}

/// A tree with signed images, and a true `report` of its program.
fn tree() -> Tree {
    let tree = Tree::new();
    tree.write("lib/ringfort/riscv/monitor.img", release());
    tree.write("lib/ringfort/riscv/runtime.img", runtime(1));
    tree.write("report", report(&release(), &runtime(1), None));
    tree
}

fn verify(options: &str) -> String {
    format!("attest verify report --nonce {} {options}", hex::encode(NONCE))
}

#[track_caller]
fn fails(tree: &Tree, command: &str, id: &str) {
    let document = tree.run(&format!("{command} --json -")).exits(1).document();
    document.finds(id, "error", &["does not verify"]);
    assert_eq!(document.0["verified"], false);
}

#[test]
fn the_monitors_measurement_says_which_mode_ran() {
    let (tree, nested) = (tree(), monitor(&development::release_signer(), 2, b"nested"));
    let mode = |options: &str| {
        let command = verify(format!("--program program --json - {options}").trim_end());
        tree.run(&command).exits(0).document().0["isolation"].clone()
    };
    assert_eq!(mode(""), "gpt");

    tree.write("report", report(&nested, &runtime(1), None));
    fails(&tree, &verify("--program program"), "wrong-monitor");
    assert!(mode("--monitor any").is_null());

    tree.write("lib/ringfort/riscv/monitor-gstage.img", nested);
    assert_eq!([mode(""), mode("--isolation gstage")], ["gstage"; 2]);
    fails(&tree, &verify("--program program --isolation gpt"), "wrong-monitor");
}

#[test]
fn a_true_report_verifies_and_says_how_little_that_proves() {
    let tree = tree();
    let said = tree.run(&verify("--program program")).exits(0).shows("report verifies");
    said.shows("public development key").shows("lacks these protections: memory-encryption");

    let measurement = tree.run("attest measure program").exits(0).out;
    let command = verify(&format!("--json - --measurement {measurement}"));
    let found = tree.run(&command).exits(0).document().0;
    assert_eq!(found["program"], measurement.trim());
    assert_eq!((&found["monitor"]["version"], &found["verified"]), (&2.into(), &true.into()));
    assert!(found["owner"].is_null() && found["protections"].as_array().unwrap().is_empty());
}

#[test]
fn a_changed_program_permission_nonce_or_device_does_not() {
    let (tree, other) = (tree(), "12".repeat(32));
    for (at, bit) in [(CODE + 1, 1), (PERMISSIONS, 2)] {
        let mut changed = program();
        changed[at] ^= bit;
        tree.write("changed", changed);
        fails(&tree, &verify("--program changed"), "wrong-program");
    }
    fails(&tree, &format!("attest verify report --program program --nonce {other}"), "wrong-nonce");
    fails(&tree, &verify(&format!("--program program --device {other}")), "wrong-device");
}

#[test]
fn another_monitor_or_runtime_verifies_only_if_it_is_named() {
    let (tree, signer) = (tree(), development::release_signer());
    let [code, key] =
        [Measurement::of_monitor(b"other").0, development::TEST_KEY.0].map(hex::encode);
    for (monitor, runtime, id, remedy) in [
        (monitor(&signer, 2, b"other"), runtime(1), "wrong-monitor", format!("--monitor {code}")),
        (
            monitor(&signer, 1, b"released"),
            runtime(1),
            "wrong-monitor",
            "--monitor-version 1".into(),
        ),
        (
            monitor(&development::test_signer(), 2, b"released"),
            runtime(1),
            "wrong-monitor",
            format!("--monitor-signer {key}"),
        ),
        (release(), runtime(2), "wrong-runtime", "--runtime any".into()),
    ] {
        tree.write("report", report(&monitor, &runtime, None));
        fails(&tree, &verify("--program program"), id);
        tree.run(&verify(&format!("--program program {remedy}"))).exits(0);
    }

    fs::remove_dir_all(tree.path("lib")).unwrap();
    tree.run(&verify("--program program")).refuses("give --monitor a measurement");
    tree.run(&verify("--program program --monitor any --runtime any")).exits(0);
}

#[test]
fn protections_are_shown_and_can_be_required() {
    let tree = tree();
    let demand = |names| verify(&format!("--program program --require {names}"));
    tree.run(&verify("--program program")).exits(0).shows("Hardware no protection");
    fails(&tree, &demand("cache-locking"), "missing-protection");
    assert!(tree.run(&demand("locks")).exits(2).err.contains("cache-locking"));

    let claim = |it| tree.write("report", full_report(&release(), &runtime(1), None, None, it));
    claim(!Protections::WALKER_CHECK);
    let said = tree.run(&demand("cache-locking,memory-integrity")).exits(0);
    said.shows("Hardware memory-encryption, memory-integrity, cache-locking");
    fails(&tree, &demand("cache-locking,walker-check"), "missing-protection");
    fails(&tree, &demand("all"), "missing-protection");
    claim(Protections::all());
    tree.run(&demand("all")).exits(0);
}

#[test]
fn data_counts_only_if_the_enclave_gave_it() {
    let tree = tree();
    let demand = |data| verify(&format!("--program program --data {}", hex::encode(data)));
    fails(&tree, &demand([0; 32]), "wrong-data");
    tree.write("report", report(&release(), &runtime(1), Some(&DATA)));
    fails(&tree, &demand(NONCE), "wrong-data");
    tree.run(&demand(DATA)).exits(0).shows(&hex::encode(DATA));
}

#[test]
fn hexadecimal_is_read_as_it_is_pasted() {
    let tree = tree();
    let lines: Vec<_> =
        fs::read(tree.path("report")).unwrap().chunks(30).map(hex::encode).collect();
    tree.write("report", lines.join("\r\n"));
    for nonce in [format!("0x{}\n", "AB".repeat(32)), ["ab"; 32].join(":"), ["abab"; 16].join(" ")]
    {
        let mut command = tree.command("attest verify report --program program --nonce");
        assert!(command.arg(&nonce).output().unwrap().status.success(), "{nonce}");
    }
}

#[test]
fn a_damaged_report_fails_and_any_other_file_is_unreadable() {
    let (tree, command) = (tree(), verify("--program program"));
    let whole = fs::read(tree.path("report")).unwrap();
    let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 2], &whole[at + 1..]].concat();
    for damaged in [flipped(300), whole[..400].to_vec(), [&whole[..], b"\n"].concat()] {
        tree.write("report", damaged);
        fails(&tree, &command, "report-altered");
    }
    for (other, cause) in [(program(), "not a Ringfort report"), (flipped(8), "has format 3")] {
        tree.write("report", other);
        tree.run(&command).refuses(cause);
    }
}

#[test]
fn an_owner_signs_a_manifest_and_a_verifier_can_demand_that_owner() {
    let tree = tree();
    tree.run("file keygen key").exits(0);
    let key = tree.run("attest sign --key-file key program manifest").exits(0).out;
    let manifest = Manifest::verify(&fs::read(tree.path("manifest")).unwrap()).unwrap();
    let owner = manifest.owner_of(Program::parse(&program()).unwrap().measure()).unwrap();
    assert_eq!(hex::encode(owner.0), key.trim());
    tree.run("attest sign --key-file program program out").refuses("not a key of 32 bytes");
    tree.run("attest sign --key-file key program key").refuses("named twice");

    let demand = verify(&format!("--program program --owner {key}"));
    fails(&tree, &demand, "wrong-owner");
    tree.write("report", owned_report(Some(owner)));
    tree.run(&demand).exits(0).shows(key.trim());
    let anyone = Some(development::owner().public_key());
    tree.write("report", owned_report(anyone));
    fails(&tree, &demand, "wrong-owner");
    let document = tree.run(&verify("--program program --json -")).exits(0).document();
    document.finds("development-owner", "warning", &["anyone could have signed"]);
}
