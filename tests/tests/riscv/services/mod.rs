//! Calls, relay pages and shared memory between enclaves, under Linux. The parts are in `parties.c`.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use ringfort_attest::{Signer, development};
use ringfort_image::Program;
use ringfort_vm::Isolation;

use crate::harness::{self, in_both_modes};

/// `with N ARG...` runs the program beside itself as servers 1 to N, on the mask `$harts`, and says
/// how it failed.
const WITH: &str = r#"with() {
        servers=$(for n in $(seq $1); do echo --server /true --server-arg serve --server-arg $n; done)
        shift
        taskset ${harts:-3} ringfort-run $servers "$@" || echo "status $?"
    }
    "#;

fn party(bias: u8) -> PathBuf {
    let flags = ["-Wall", "-Werror", "-D_GNU_SOURCE", &format!("-DBIAS={bias}")];
    harness::c_program("party", include_str!("parties.c"), &flags)
}

fn manifest(bias: u8, owner: &Signer) -> Vec<u8> {
    let program = Program::parse(&fs::read(party(bias)).unwrap()).unwrap();
    owner.sign_manifest(program.measure()).into()
}

/// The output of a script on two harts, after which every page must have returned.
fn run(isolation: Isolation, script: &str) -> String {
    let job = harness::script_under(isolation, &format!("{WITH}{script}"))
        .copy("/true", party(0))
        .copy("/false", party(1))
        .file("/true.ours", manifest(0, &development::owner()))
        .file("/false.ours", manifest(1, &development::owner()))
        .file("/false.theirs", manifest(1, &development::test_signer()));
    let captured = job.harts(2).output(b"").unwrap();
    println!("{}", captured.transcript());
    assert_eq!(captured.outcome.figures.unwrap().secure_bytes_after, 0);
    captured.ok()
}

/// Runs each command in one machine, and compares its lines, joined by semicolons.
fn expect(cases: &[(&str, &str)]) {
    in_both_modes(|isolation| {
        let commands: Vec<_> = cases.iter().map(|&(command, _)| command).collect();
        let output = run(isolation, &commands.join("\necho =\n"));
        let seen = output.split("=\n").map(|part| part.trim_end().replace('\n', "; "));
        let expected = cases.iter().map(|&(command, lines)| (command, lines.to_owned()));
        assert_eq!(
            commands.into_iter().zip(seen).collect::<Vec<_>>(),
            expected.collect::<Vec<_>>()
        );
    });
}

#[test]
fn calls_carry_words_relay_pages_and_shared_memory() {
    expect(&[
        ("with 1 /true add 20000", "200010000"),
        ("with 1 --copies 8 /true add 2000 | uniq -c | xargs", "8 2001000"),
        (
            "echo text | with 1 /true relay",
            "4096 inverted: 1; 262144 inverted: 1; 16777216 inverted: 1; text",
        ),
        ("with 1 /true share", "as a relay 0, as shared 8192; it saw 5, we see 6, it keeps 6"),
        (
            "with 2 /true overlap",
            "one call more: EMFILE; 30 sums, inverted: 1; a spent ticket: EBADF; no call yet: EAGAIN",
        ),
        ("/true add", "outside: ENOSYS"),
    ]);
}

#[test]
fn calls_nest_eight_deep_and_never_in_a_cycle() {
    expect(&[
        ("with 8 /true route 87654321", "8 reached: ok, intact: 1"),
        ("with 9 /true route 987654321", "8 reached: ELOOP, intact: 1"),
        ("with 3 /true route 1321", "3 reached: EDEADLK, intact: 1"),
    ]);
}

#[test]
fn each_mistake_has_its_error_and_changes_nothing() {
    expect(&[(
        "with 1 /true blunder",
        "an unknown name: ENOENT; a taken name: EEXIST; a free name: ok; a second name: EBUSY; \
         calling oneself: EDEADLK; an id that is nobody's: EPIPE; calling one's caller: EDEADLK; \
         a relay that was sent: EPERM; freeing it: EPERM; writing it to a file: EFAULT; \
         private memory: EPERM; half a relay: EPERM; a reply to nobody: ENOMSG; \
         the host's memory: ENOENT; too large a region: ENOMEM; unchanged: 1",
    )]);
}

#[test]
fn callers_outlive_a_server_and_a_server_its_caller() {
    expect(&[
        (
            "with 3 /true bereave",
            "in mid-call: EPIPE; in the queue: EPIPE; afterwards: EPIPE; lost: 1, intact: 1; \
             its name: ENOENT; while waiting: EPIPE; 4",
        ),
        (
            "ringfort-run /true serve 1 & server=$!
             ringfort-run /true linger & caller=$!
             until [ -e /tmp/held ]; do sleep 0.1; done
             kill -9 $caller; wait $caller || echo $?
             ringfort-run /true add 3
             kill -9 $server; wait $server || true",
            "137; 6",
        ),
    ]);
}

#[test]
fn a_sender_cannot_touch_a_relay_page_on_either_hart_but_can_one_that_it_shares() {
    let ways = |kind: char| {
        format!(
            "for harts in 1 2 3; do for way in w{kind}l w{kind}s n{kind}l n{kind}s; do
                with 1 /true touch $way; echo ran
            done; done | sort | uniq -c | xargs"
        )
    };
    expect(&[(&ways('r'), "12 ran 12 status 139"), (&ways('s'), "12 ran")]);
}

#[test]
fn a_false_server_is_told_from_the_true_one_by_measurement_and_by_owner() {
    let seek = |server: &str, manifest: &str| {
        format!(
            "ringfort-run --server {server} {manifest} --server-arg serve --server-arg 1 \
             --copies 1 --manifest /true.ours /true seek"
        )
    };
    // The last word is its sum of 2 and 2, when it is found by its name alone.
    expect(&[
        (&seek("/true", "--server-manifest /true.ours"), "ok ok 4"),
        (&seek("/true", ""), "ok EACCES 4"),
        (&seek("/false", "--server-manifest /false.ours"), "EACCES ok 5"),
        (&seek("/false", "--server-manifest /false.theirs"), "EACCES EACCES 5"),
    ]);
}

#[test]
fn a_server_learns_each_callers_id_program_and_owner() {
    in_both_modes(|isolation| {
        let output =
            run(isolation, "with 1 --copies 3 --manifest /true.ours /true who; with 1 /false who");
        let (ids, facts): (HashSet<_>, Vec<_>) =
            output.lines().map(|line| line.split_once(' ').unwrap()).unzip();
        let key = development::owner().public_key().0;
        let copy = format!("kin=1 owner={:x}", u64::from_le_bytes(*key.first_chunk().unwrap()));
        assert_eq!(facts, [&copy, &copy, &copy, "kin=0 owner=0"]);
        assert_eq!(ids.len(), 4);
    });
}
