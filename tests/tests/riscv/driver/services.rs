//! Templates, servers and ports, through the library for C and through `ringfort vm`.

use std::collections::HashMap;
use std::fs;
use std::sync::LazyLock;

use ringfort_vm::{Captured, Isolation};
use rustix::io::Errno;
use rustix::process::Signal;

use super::{BAD_CALL, KIB, MIB, OUT_OF_MEMORY, build, scenarios};
use crate::harness::{in_both_modes, skipped};
use crate::vm::Desk;

/// More values of `enum ringfort_host_result`.
const FAILED: i64 = 7;
const BAD_MANIFEST: i64 = 8;
const NO_SERVER: i64 = 9;

/// The pages of the large relays.
const MANY: i64 = 1100;

static GPT: LazyLock<Captured> = LazyLock::new(|| play(Isolation::Gpt));
static GSTAGE: LazyLock<Captured> = LazyLock::new(|| play(Isolation::Gstage));

fn play(isolation: Isolation) -> Captured {
    let other = include_bytes!("../../../../trusted/attest/tests/samples/version-1.manifest");
    let job =
        scenarios(isolation, "services", "peer", "templates calls mappings sharing waits kills");
    let job = job.file("/other", *other).file("/unsigned", [&other[..74], &[0; 64]].concat());
    // Debian's kernel keeps more for itself.
    job.ram_mib(if isolation == Isolation::Gpt { 128 } else { 192 }).output(b"").unwrap()
}

/// The facts of a scenario, which must include these.
#[track_caller]
fn expect(
    isolation: Isolation,
    scenario: &str,
    expected: &[(&str, i64)],
) -> HashMap<&'static str, i64> {
    let facts = super::facts(if isolation == Isolation::Gpt { &GPT } else { &GSTAGE }, scenario);
    for (name, value) in expected {
        assert_eq!(facts[name], *value, "{name}");
    }
    facts
}

fn errno(errno: Errno) -> i64 {
    errno.raw_os_error().into()
}

#[test]
fn copies_outlive_their_template_and_a_bad_manifest_or_a_full_machine_fails_by_name() {
    in_both_modes(|isolation| {
        let expected = [
            ("other", BAD_MANIFEST),
            ("unsigned", BAD_MANIFEST),
            ("short", BAD_MANIFEST),
            ("null", BAD_CALL),
            ("secure_after_refusals", 0),
            ("limit", OUT_OF_MEMORY),
            ("left_by_the_failure", 0),
            ("without_template", 3),
            ("statuses", 0),
        ];
        let facts = expect(isolation, "templates", &expected);
        assert!(facts["at_the_limit"] > 80 * MIB, "the limit is not the machine's");
    });
}

#[test]
fn the_host_calls_a_server_with_relay_pages_and_each_failure_has_a_name() {
    in_both_modes(|isolation| {
        let expected = [
            ("unknown", NO_SERVER),
            ("empty", BAD_CALL),
            ("rival", NO_SERVER),
            ("rival_status", errno(Errno::EXIST)),
            ("words", 1),
            ("too_large", BAD_CALL),
            ("relayed", MANY),
            ("nobody", NO_SERVER),
            ("kept", MANY),
            ("replaced", 2 * MANY),
            ("asked", 0),
            ("shared", FAILED),
            ("after_shared", 0),
            ("beyond_memory", OUT_OF_MEMORY),
            ("died", NO_SERVER),
            ("after_death", 0),
            ("server_status", 128 + i64::from(Signal::TRAP.as_raw())),
            ("name_after_death", NO_SERVER),
            ("successor", 0),
        ];
        expect(isolation, "calls", &expected);
    });
}

#[test]
fn the_host_cannot_touch_a_page_that_it_has_sent_or_send_one_that_it_maps() {
    in_both_modes(|isolation| {
        let expected = [
            ("unsent", 1),
            ("sent", -i64::from(Signal::SEGV.as_raw())),
            ("by_proc", errno(Errno::IO)),
            ("half_mapped", errno(Errno::BUSY)),
            ("freed_mapped", errno(Errno::BUSY)),
            ("port_runs", errno(Errno::NOTTY)),
            ("unmapped", 0),
        ];
        expect(isolation, "mappings", &expected);
    });
}

#[test]
fn host_and_program_use_shared_memory_at_once_and_it_outlives_the_enclave() {
    in_both_modes(|isolation| {
        let expected = [
            ("without", errno(Errno::NOENT)),
            ("nothing", BAD_CALL),
            ("twice", BAD_CALL),
            ("secure_once_ended", 0),
            ("turns", 10),
            ("size", MANY * 4 * KIB),
        ];
        expect(isolation, "sharing", &expected);
    });
}

#[test]
fn waiting_takes_no_time_and_either_side_can_be_freed_in_mid_call() {
    in_both_modes(|isolation| {
        let facts = expect(isolation, "waits", &[("callers_gone", 2), ("statuses", 0)]);
        assert!(facts["waiting"] < facts["spinning"] / 4);
    });
}

#[test]
fn callers_and_servers_that_are_killed_at_any_moment_leak_nothing_and_hang_nobody() {
    in_both_modes(|isolation| {
        let facts = expect(isolation, "kills", &[("clean_rounds", 30)]);
        assert!(facts["lost"] < MIB, "one relay is 4 MiB");
    });
}

#[test]
fn servers_start_in_order_beside_a_program_and_a_failure_of_one_is_reported() {
    if skipped() {
        return;
    }
    let desk = Desk::new();
    fs::copy(build("peer", &[]), desk.path().join("a peer")).unwrap();
    let run = desk.sh(r#"ringfort file keygen key; ringfort attest sign --key-file key 'a peer' manifest >&2
        run() { ringfort vm run --memory 128M --server 'a peer' --server-arg serve --server-arg -x "$@"; }
        run --server-manifest manifest --server 'a peer' --server-arg serve --server-arg y \
            --json json 'a peer' call -x 5
        grep 'peak_enclaves\|bytes_after' json
        run --server 'a peer' --server-arg serve --server-arg -x ./hello || echo $?
        echo again | ringfort vm shell --memory 128M --dir . -c 'ringfort-run hello $(cat); exit 3' || echo $?"#);
    let figures = "  \"peak_enclaves\": 4,\n  \"secure_bytes_after\": 0,\n";
    assert_eq!(run.ok(), format!("{figures}2\nHello, again!\n3\n"));
    for message in [
        "a peer: the server ended: breakpoint\n",
        "cannot start the server a peer: it ended before it had a name: exited with status 17\n",
    ] {
        assert_eq!(run.stderr.matches(message).count(), 1, "{run:?}");
    }
}
