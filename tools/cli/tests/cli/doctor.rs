//! `ringfort doctor`, on this machine and on the mock in `programs/sgx`.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use ringfort_tune::{Costs, Estimate, Profile};

use crate::support::{Desk, Said, source};

static MOCK: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (fresh, mock) = (tempfile::tempdir_in(folder).unwrap(), folder.join("sgx-mock.so"));
    let mut cc = Command::new("cc");
    cc.args(["-O1", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", "mock.so"]).current_dir(&fresh);
    cc.args(["driver", "enclu", "launch", "libc"].map(|name| source(&format!("sgx/{name}.c"))));
    assert!(cc.arg("-lcrypto").status().unwrap().success());
    std::fs::rename(fresh.path().join("mock.so"), &mock).unwrap();
    mock
});

/// Runs `doctor` on a machine with SGX2, and this trouble.
fn doctor(desk: &Desk, trouble: &str, arguments: &[&str]) -> Said {
    let mut command = desk.command(&[&["doctor"], arguments].concat());
    command.env("LD_PRELOAD", &*MOCK).env("SGX_MOCK", trouble).output().unwrap().into()
}

/// The mock's costs, and the quartiles of its pace. The first touch of the enclave's own few pages
/// adds some nanoseconds to each.
#[track_caller]
fn assert_are_the_mocks(profile: &str) {
    let costs = profile.parse::<Profile>().unwrap().costs;
    for (Estimate { low, middle, high }, cost) in [
        (costs.eadd, 5.0),
        (costs.eaug, 3.3),
        (costs.enclu, 0.7),
        (costs.modify, 3.0),
        (costs.eremove, 1.1),
        (costs.aex, 9.0),
        (costs.host_fault, 1.7),
        (costs.crossing, 2.5),
        (costs.sweep, 0.3),
    ] {
        let errors = [low - 0.95 * cost, middle - cost, high - 1.1 * cost];
        assert!(errors.iter().all(|error| error.abs() < 0.01), "{cost} is not in:\n{profile}");
    }
    assert_eq!((costs.enclave, costs.evict), (Costs::default().enclave, Costs::default().evict));
}

#[test]
fn the_test_enclave_finds_each_cost_and_the_tuner_predicts_with_them() {
    let desk = Desk::with("hold 100");
    let said = doctor(&desk, "", &["--calibrate", "costs.toml"]).exits(0);
    said.shows("This host can use EDMM. The test enclave passed");
    assert_are_the_mocks(&desk.read("costs.toml"));

    let replayed = desk.json("replay run.rec --costs costs.toml --policy edmm", 0);
    let page_us = 1e3 * replayed.ms("/results/0/run_ms") / replayed.number("/results/0/aex") as f64;
    assert!((13.0..13.2).contains(&page_us), "{page_us}");
    desk.run("tune run.rec --costs costs.toml").exits(0);
}

#[test]
fn a_driver_that_keeps_breaking_off_changes_nothing() {
    assert_are_the_mocks(&doctor(&Desk::new(), "busy", &["--calibrate", "-"]).exits(0).out);
}

#[test]
fn a_step_that_fails_or_has_no_effect_is_named_and_the_old_profile_stays() {
    let desk = Desk::new();
    desk.write("costs.toml", "old");
    for (trouble, words) in [
        ("altered", ["pass EINIT", "not permitted"]),
        ("full", ["accept absent pages", "exception 14"]),
        ("no-extend", ["write to extended pages", "exception 14"]),
        ("stuck", ["have pages trimmed", "code 20, after 2044 pages"]),
        ("no-trim", ["accept trimmed pages", "code 19"]),
        ("no-batch", ["have a batch added", "0 pages"]),
        ("stale", ["find a batch empty", "other data"]),
    ] {
        let said = doctor(&desk, trouble, &["--calibrate", "costs.toml", "--json", "-"]).exits(1);
        assert!(said.err.contains("No profile was written"), "{}", said.err);
        said.document().finds("test-enclave", "error", &words);
    }
    assert_eq!(desk.read("costs.toml"), "old");
}

#[test]
fn each_answer_of_the_driver_is_understood() {
    let desk = Desk::new();
    let ask = |trouble, status| doctor(&desk, trouble, &["--json", "-"]).exits(status).document();
    for (trouble, driver) in [
        ("", "ready"),
        ("absent", "absent"),
        ("linux-5", "no-edmm"),
        ("sgx1", "no-edmm"),
        ("denied", "denied"),
    ] {
        let (works, found) = (trouble.is_empty(), ask(trouble, (!trouble.is_empty()).into()).0);
        assert_eq!((&found["driver"], &found["edmm"]), (&driver.into(), &works.into()));
    }
    assert!(ask("linux-5", 1).has("old-kernel"));
    ask("denied", 1).finds("device-denied", "error", &["group"]);
    ask("noexec", 1).finds("device-denied", "error", &["remount"]);
    ask("container", 1).finds("no-device", "error", &["--device"]);
}

/// On a host with SGX2, this runs the real enclave.
#[test]
fn this_machine_gets_a_profile_or_the_reason_why_not() {
    let desk = Desk::new();
    let said = desk.run("doctor --calibrate costs.toml --json facts.json");
    let facts: serde_json::Value = serde_json::from_str(&desk.read("facts.json")).unwrap();
    let cpu = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    assert!(cpu.contains(&format!("model name\t: {}\n", facts["cpu"].as_str().unwrap())));

    if facts["driver"] == "ready" {
        said.exits(0);
        desk.read("costs.toml").parse::<Profile>().unwrap();
    } else {
        let reason = facts["findings"][0]["message"].as_str().unwrap();
        said.exits(1).shows(reason).shows("This host cannot use EDMM. No profile was written.");
        assert!(!desk.path("costs.toml").exists());
    }
}

#[test]
fn outputs_are_checked_first() {
    let desk = Desk::new();
    desk.run("doctor --calibrate absent/costs.toml").refuses("cannot write");
    desk.run("doctor --calibrate - --json -").refuses("only one output");
}
