//! Programs whose accesses are known. Their start-up adds a few thousand misses and under 2 MiB.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{PLUGIN, compare, desk, document};
use crate::support::{Document, MIB, Said, compiled};

/// The lines, and the pages, in a MiB.
const LINES: u64 = 16_384;
const PAGES: u64 = 256;

#[track_caller]
fn has(document: &Document, pointer: &str, least: u64, slack: u64) {
    let found = document.number(pointer);
    assert!((least..=least + slack).contains(&found), "{pointer} is {found}, for {least}");
}

/// It swept so many MiB in all, and had so many at once.
#[track_caller]
fn swept(document: &Document, all: u64, at_once: u64) {
    has(document, "/counted/cache_misses", all * LINES, 12_000);
    has(document, "/program/peak_bytes", at_once * MIB, 2 * MIB);
}

fn family(document: &Document) -> [u64; 2] {
    ["/program/processes", "/program/threads"].map(|pointer| document.number(pointer))
}

#[test]
fn each_further_sweep_misses_every_line_and_page_once_on_both_architectures() {
    let desk = desk();
    let riscv = compiled(&["riscv64-linux-gnu-gcc", "-static"], "accesses.c", "accesses-riscv");
    symlink(riscv, desk.path("riscv")).unwrap();
    for program in ["./accesses", "./riscv"] {
        let run = |scene| compare(&desk, &format!("-- {program} {scene}")).exits(0).document();
        let (once, thrice) = (run("sweep 1 1"), run("sweep 1 3"));
        swept(&thrice, 3, 1);
        for (count, more, slack) in [
            ("cache_misses", 2 * LINES - 100, 400),
            ("write_backs", 2 * LINES - 100, 400),
            ("tlb_misses", 2 * PAGES - 30, 80),
            // A store, a sum and a branch, and up to four more instructions.
            ("instructions", 2 * LINES * 3 - 500, 2 * LINES * 4),
        ] {
            let pointer = format!("/counted/{count}");
            has(&thrice, &pointer, once.number(&pointer) + more, slack);
        }
        // Each architecture has its own numbers for these calls.
        has(&run("churn 4 10"), "/program/peak_bytes", 4 * MIB, 2 * MIB);
        swept(&run("children 2 1"), 6, 2);
        swept(&run("again 2 1"), 2, 2);
    }
}

#[test]
fn a_cache_that_holds_the_array_misses_each_line_once() {
    swept(&document("--cache 4M --ways 16 -- ./accesses sweep 1 5"), 1, 1);
}

#[test]
fn memset_is_not_counted_as_an_instruction_for_each_byte() {
    let document = document("-- ./accesses fill 4 1");
    swept(&document, 4, 4);
    assert!(document.number("/counted/instructions") < MIB);
}

#[test]
fn a_cycle_through_160_mib_swaps_every_page_and_mounts_every_subtree() {
    let document = document("-- ./accesses straddle 160 2");
    has(&document, "/counted/cache_misses", 2 * 2 * 160 * PAGES, 6000);
    // The first round has 128 MiB of room.
    has(&document, "/results/1/counted/swaps", (32 + 160) * PAGES, 2 * PAGES);
    has(&document, "/results/0/counted/mounts", 2 * 40, 6);
    assert_eq!(document.number("/full_size/1/counted/swaps"), 0);
}

#[test]
fn every_thread_and_every_child_is_counted() {
    let (threads, children) =
        (document("-- ./accesses threads 1 1"), document("-- ./accesses children 2 1"));
    swept(&threads, 4, 4);
    assert_eq!([family(&threads), family(&children)], [[1, 5], [4, 4]]);
}

#[test]
fn a_program_that_takes_over_the_plugins_descriptor_is_still_traced() {
    swept(&document("-- ./accesses daemonise 2 1"), 2, 2);
}

#[test]
fn a_script_on_the_path_is_followed_into_what_it_starts_from_a_moved_tree() {
    let desk = desk();
    desk.install("first", &[PLUGIN]);
    desk.write("text", "#!/usr/bin/env sh\nread word; echo \"[$word][$1][$2][$LD_NOTE][$NOTE]\"\n./accesses sweep 8 1\n");
    desk.shell("mv first 'a tree, =moved'; mkdir tools; install text tools/script; echo in >input");

    let mut command = Command::new(desk.path("a tree, =moved/bin/ringfort"));
    command.args(["tree", "compare", "--json", "-", "--", "script", "-a,b", ""]);
    command.current_dir(desk.path(".")).env("PATH", "tools:/usr/bin:/bin");
    command.envs([("LD_NOTE", "x=y"), ("NOTE", "1,2")]).env("TMPDIR", "/".repeat(100) + "tmp");
    command.stdin(std::fs::File::open(desk.path("input")).unwrap());
    let said = Said::from(command.output().unwrap()).exits(0);
    assert!(said.err.starts_with("[in][-a,b][][x=y][1,2]\n"), "{}", said.err);
    let document = said.document();
    has(&document, "/counted/cache_misses", 8 * LINES, 30_000);
    assert_eq!(family(&document), [2, 2]);
}

#[test]
fn a_run_that_fails_or_starts_what_cannot_be_traced_has_a_result_and_a_finding() {
    let desk = desk();
    desk.shell("install -m 4755 /bin/echo privileged");
    let script = "./privileged it ran; exit 7";
    let said = desk.run_words(&["tree", "compare", "--json", "-", "sh", "-c", script]).exits(1);
    assert!(said.err.starts_with("it ran\n"), "{}", said.err);
    let document = said.document();
    document.finds("failed-run", "error", &["sh", "status 7"]);
    document.finds("not-traced", "warning", &["./privileged", "set-user-ID"]);
    assert!(document.number("/counted/instructions") > 0);
}

#[test]
fn a_server_that_is_stopped_has_its_result() {
    let desk = desk();
    let mut command =
        desk.command(&["tree", "compare", "--json", "-", "./accesses", "serve", "2", "1"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut errors = BufReader::new(child.stderr.take().unwrap());
    assert!(errors.by_ref().lines().any(|line| line.unwrap() == "done"));
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM).unwrap();
    let document = Said::from(child.wait_with_output().unwrap()).exits(0).document();
    swept(&document, 2, 2);
    assert_eq!(document.number("/program/status"), 143);
    document.finds("stopped-run", "note", &["./accesses"]);
}

#[test]
fn a_child_that_outlives_the_program_is_reported_and_one_that_ends_is_not() {
    let desk = desk();
    desk.shell("mkfifo ready go");
    let run = |script| {
        desk.run_words(&["tree", "compare", "--json", "-", "sh", "-c", script]).exits(0).document()
    };
    let left = run("(exec >/dev/null 2>&1; echo >ready; read _ <go) & read _ <ready");
    desk.shell("echo >go");
    left.finds("left-running", "warning", &["1 process"]);
    assert_eq!(run("(echo >ready) & read _ <ready; wait").0["findings"], serde_json::json!([]));
}

/// The most KiB that QEMU had, and that the command had.
fn peaks(scene: &str) -> [u64; 2] {
    let said = compare(&desk(), &format!("-- ./accesses {scene}")).exits(0);
    let lines = said.err.lines().filter_map(|line| line.strip_prefix("VmHWM:"));
    let peaks: Vec<_> = lines.map(|it| it.trim_end_matches("kB").trim().parse().unwrap()).collect();
    peaks.try_into().unwrap()
}

#[test]
fn memory_does_not_grow_with_the_length_of_a_run() {
    let times = if ringfort_tests::full() { 30 } else { 1 };
    // Stored, the longer trace would take 8 MiB.
    let (short, long) = (peaks("sweep 1 2"), peaks(&format!("sweep 1 {}", 32 * times)));
    assert!(long[0] < short[0] + 2048 && long[1] < short[1] + 2048, "{short:?} {long:?}");
    let (short, long) = (peaks("churn 4 5"), peaks(&format!("churn 4 {}", 50 * times)));
    assert!(long[1] < short[1] + 2048, "{short:?} {long:?}");
    // The control: as many pages, all kept, do show.
    assert!(peaks("churn 200 1")[1] > short[1] + 2048);
}
