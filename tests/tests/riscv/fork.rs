//! Shadow fork under Linux. The monitor's own tests have the cases that need a hostile host.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use ringfort_vm::{Captured, Isolation, Job};
use serde_json::Value;

use crate::harness::{self, in_both_modes};
use crate::vm::Desk;

/// `meet N TASK` runs N copies, and ends their input once all have said that they are ready.
const MEET: &str = r"mkfifo /tmp/in
    meet() {
        { ringfort-run --copies $1 /program $2 < /tmp/in && echo 0 > /tmp/status || echo $? > /tmp/status; } |
        { exec 3> /tmp/in; head -n $1 | grep -c ready; $3; }
        cat /tmp/status
    }
    ";

fn job(isolation: Isolation, flags: &[&str], script: &str) -> Job {
    let program = harness::c_program("forked", include_str!("fork.c"), flags);
    harness::script_under(isolation, &format!("{MEET}{script}")).copy("/program", program)
}

/// Runs a job that must leave no page secure.
fn run(job: Job) -> Captured {
    let captured = job.output(b"").unwrap();
    captured.ok();
    assert_eq!(captured.outcome.figures.unwrap().secure_bytes_after, 0);
    captured
}

#[test]
fn a_copy_writes_only_its_own_memory_and_cannot_write_a_constant() {
    in_both_modes(|isolation| {
        let script =
            "meet 20 scribble; meet 1 inherit; ringfort-run --copies 2 /program fault || echo $?";
        let captured = run(job(isolation, &["-DLARGE"], script).harts(2));
        assert_eq!(captured.ok(), "20\n0\n1\n1\n139\n", "{}", captured.transcript());
        assert_eq!(captured.transcript().matches("failed: data == 7").count(), 1);
        assert!(captured.transcript().contains("copy 2 ended: segmentation fault"));
    });
}

#[test]
fn lines_stay_whole_and_each_copy_has_its_own_randomness() {
    in_both_modes(|isolation| {
        let control = "for n in 1 2 3 4; do { ringfort-run /program stutter; echo; } & done; wait";
        let script = format!("ringfort-run --copies 50 /program stutter; echo =; {control}");
        let output = run(job(isolation, &[], &script).harts(2)).ok();
        let (copies, separate) = output.split_once("=\n").unwrap();
        let is_whole = |line: &str| line.get(..17).is_some_and(|word| line == word.repeat(3));
        assert!(copies.lines().all(is_whole) && !separate.lines().all(is_whole), "{output}");
        assert_eq!(copies.lines().collect::<HashSet<_>>().len(), 50);
    });
}

#[test]
fn a_wrong_manifest_and_the_limit_of_memory_fail_by_name_and_nothing_runs() {
    in_both_modes(|isolation| {
        let other = include_bytes!("../../../trusted/attest/tests/samples/version-1.manifest");
        let script = "for options in '2 --manifest /other' '2 --manifest /unsigned' 5000; do
            ringfort-run --copies $options /program stutter || echo $?
        done
        meet 3 hold; dmesg | grep -ci 'oom\\|warning' || true";
        let job = job(isolation, &[], script)
            .file("/other", *other)
            .file("/unsigned", [&other[..74], &[0; 64]].concat());
        let captured = run(job.ram_mib(128));
        let said = captured.transcript();
        assert_eq!(captured.ok(), "2\n2\n137\n3\n0\n0\n", "{said}");
        for cause in ["that of another program", "has not signed it", "of 5000: out of memory"] {
            assert!(said.contains(cause), "{said}");
        }
    });
}

#[test]
fn four_thousand_copies_that_have_each_written_64_kib_are_alive_in_1_gib_and_every_page_returns() {
    in_both_modes(|isolation| {
        // Linux's free pages, with those that each hart keeps at hand.
        let script =
        "spare() { awk '/nr_free_pages| count:/ { n += $2 } END { print n }' /proc/zoneinfo >&2; }
        meet 2 hold; spare; meet 4000 hold spare; sleep 1; spare";
        let job = job(isolation, &[], script);
        let captured = run(job.ram_mib(1024).limit(Duration::from_mins(15)));
        assert_eq!(captured.ok(), "2\n0\n4000\n0\n", "{}", captured.transcript());
        let figures = captured.outcome.figures.unwrap();
        assert_eq!(figures.peak_enclaves, 4001);
        let said = String::from_utf8_lossy(&captured.stderr);
        let free: Vec<i64> = said.lines().filter_map(|line| line.parse().ok()).collect();
        println!("{figures:?}\nfree pages before, among the copies, and after: {free:?}");
        // Linux keeps some of what 4,000 threads made it allocate.
        assert!(free[0] - free[2] < 2000, "a page for each copy would be twice that");
    });
}

/// Left alone, Linux lets these lists take the few pages by which 4,000 copies fit.
#[test]
fn the_harts_may_hoard_only_four_mebibytes_of_a_gibibyte() {
    in_both_modes(|isolation| {
        let script = "awk '/ high:/ { n += $2 } END { print n }' /proc/zoneinfo";
        let said = run(harness::script_under(isolation, script).ram_mib(1024).harts(2)).ok();
        assert!((1..=1024).contains(&said.trim().parse::<u32>().unwrap()), "{said} pages");
    });
}

#[test]
fn an_owner_signs_a_program_and_its_copies_run_and_are_attested() {
    if harness::skipped() {
        return;
    }
    let desk = Desk::new();
    let run = desk.sh("ringfort vm run --copies 3 --json json ./hello");
    assert!(run.stderr.contains("public development key"), "{run:?}");
    assert_eq!(run.ok(), "Hello, enclave!\n".repeat(3));
    let json: Value = serde_json::from_slice(&fs::read(desk.path().join("json")).unwrap()).unwrap();
    let figure = |name: &str| json[name].as_u64().unwrap_or_else(|| panic!("{json:#}"));
    assert_eq!(["peak_enclaves", "secure_bytes_after"].map(figure), [4, 0]);
    assert!((10_000..figure("create_instructions") / 20).contains(&figure("fork_instructions")));

    let run = desk.sh("ringfort file keygen key
        owner=$(ringfort attest sign --key-file key hello manifest)
        ringfort vm run --copies 2 --manifest manifest --nonce $NONCE --report report ./hello
        ringfort attest verify report --nonce $NONCE --program hello --owner $owner");
    assert!(!run.stderr.contains("no --manifest") && run.ok().contains("report verifies"));
}
