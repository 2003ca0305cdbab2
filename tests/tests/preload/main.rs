//! `libringfort-preload.so`, under small programs and under Python's own tests.

use std::time::Duration;

use ringfort_tests::{Build, Launch, Program, full, library};
use serde_json::Value;

const LIBRARY: &str = "libringfort-preload.so";

fn build(source: &str) -> Build {
    let flags = ["-O1", "-fno-builtin", "-D_GNU_SOURCE", "-pthread", "-rdynamic"];
    Build::c(source).source("common.h", include_str!("common.h")).flags(flags)
}

fn cache() -> Program {
    build(include_str!("cache.c")).plain()
}

fn under(policy: &str, launch: Launch) -> Launch {
    launch.env("LD_PRELOAD", library(LIBRARY)).env("RINGFORT_POLICY", policy)
}

/// Plain Linux is the reference.
fn every_case_passes_with_and_without(program: &Program, policies: &[&str]) {
    for case in program.run().ok().lines() {
        let launches = policies.iter().map(|policy| (*policy, under(policy, program.args([case]))));
        for (policy, launch) in [("no library", program.args([case]))].into_iter().chain(launches) {
            let run = launch.run();
            assert!(run.status.success(), "{case}, {policy}: {}\n{}", run.status, run.stderr);
        }
    }
}

#[test]
fn mappings_behave_as_on_linux() {
    let program = build(include_str!("maps.c")).plain();
    every_case_passes_with_and_without(&program, &["auto"]);
    for policy in ["edmm", "auto+lf=256K"] {
        under(policy, program.args(["random_calls_agree_with_an_array"])).run().ok();
    }
}

#[test]
fn malloc_behaves_as_glibcs() {
    let policies: &[_] = if full() { &["auto", "edmm", "auto+lf=256K"] } else { &["auto"] };
    every_case_passes_with_and_without(&build(include_str!("heap.c")).plain(), policies);
}

#[test]
fn the_library_shares_a_small_enclave_with_the_runtime() {
    let enclave = build(include_str!("small.c")).flags(["-shared", "-fPIC"]).plain();
    let both = std::env::join_paths([&library(LIBRARY), enclave.path()]).unwrap();
    let run = |source, case| build(source).plain().args([case]).env("LD_PRELOAD", &both).run().ok();
    run(include_str!("maps.c"), "random_calls_agree_with_an_array");
    run(include_str!("heap.c"), "threads_free_each_others_blocks");
    let filled_mib: u32 = run(include_str!("cache.c"), "fill").parse().unwrap();
    assert!((120..128).contains(&filled_mib), "{filled_mib}");
}

#[test]
fn mappings_and_blocks_of_every_size_reuse_the_same_pages() {
    let program = cache();
    let fresh_mib = |launch: Launch| launch.run().ok().parse::<u32>().unwrap();
    assert!(fresh_mib(under("", program.args(["churn"]))) <= 18);
    // Huge pages would hide some of these faults, but not those of small blocks.
    assert!(fresh_mib(under("edmm", program.args(["churn"]))) >= 80);
}

#[test]
fn freed_memory_faults_only_if_none_is_kept() {
    let program = cache();
    assert_eq!(under("auto", program.args(["freed"])).run().ok(), "kept");
    assert_eq!(under("edmm", program.args(["freed"])).run().ok(), "faults");
}

#[test]
fn the_policy_sets_the_cap_and_the_decay() {
    let program = cache();
    for (policy, kept_mib) in [
        ("", "24 24 0"),
        ("\u{feff} Auto + LF = 8 MiB\r\n", "8 8 0"),
        ("edmm+lf=8M", "8 8 8"),
        ("edmm+lf=100%", "24 24 24"),
        ("edmm", "0 0 0"),
    ] {
        assert_eq!(under(policy, program.args(["idle"])).run().ok(), kept_mib, "{policy}");
    }
}

#[test]
fn a_policy_that_cannot_be_honoured_stops_the_program_before_it_starts() {
    let program = cache();
    for (policy, words) in [
        ("edmm+batch", "cannot honour +batch"),
        ("auto+demand=8", "cannot honour +demand"),
        ("edmm+pre=64M", "cannot honour +pre"),
        ("static", "cannot honour static"),
        ("edmm+lf=15", "+lf: "),
        (&"\x1b".repeat(5000), "a policy starts with"),
    ] {
        let run = under(policy, program.launch()).run();
        assert_eq!((run.status.code(), &*run.stdout), (Some(2), ""));
        assert!(run.stderr.contains(words) && !run.stderr.contains('\x1b'), "{}", run.stderr);
    }
}

#[test]
fn the_cache_is_flushed_before_a_request_fails() {
    under("auto", cache().args(["shortage"])).run().ok();
}

#[test]
fn the_counters_can_be_read_while_the_program_runs() {
    let program = cache();
    under("auto", program.args(["figures"])).run().ok();

    under("auto", program.args(["crash"])).env("RINGFORT_STATS", "stats").run().ok();
    let text = std::fs::read_to_string(program.folder().join("stats")).unwrap();
    let last: Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
    assert_eq!(last["live_bytes"].as_u64().unwrap() >> 20, 4);
    let header = include_str!("../../../include/ringfort/preload.h");
    let declared =
        header.lines().filter_map(|line| line.split_once("uint64_t ")?.1.split(';').next());
    let names = last.as_object().unwrap().keys();
    assert!(names.eq(["format", "pid"].into_iter().chain(declared)), "{text}");

    let run = under("auto", program.args(["freed"])).env("RINGFORT_STATS", "missing/stats").run();
    assert!(run.ok() == "kept" && run.stderr.contains("missing/stats: No such file"), "{run:?}");
}

#[test]
fn a_program_that_links_another_malloc_keeps_it() {
    let with_jemalloc = |source| build(source).flags(["-l:libjemalloc.so.2"]).plain();
    let smallest = |program: Program| under("auto", program.args(["usable"])).run().ok();
    assert_eq!(smallest(cache()), "16");
    assert_eq!(smallest(with_jemalloc(include_str!("cache.c"))), "8");
    let program = with_jemalloc(include_str!("heap.c"));
    under("auto", program.args(["a_child_allocates_whatever_other_threads_were_doing"])).run().ok();
}

#[test]
fn a_deeply_bound_library_works_if_the_program_keeps_glibcs_malloc() {
    let script = "import os, sys; sys.setdlopenflags(os.RTLD_NOW | os.RTLD_DEEPBIND)\n\
        import sqlite3, ssl, ctypes; ssl.create_default_context(); print('ok')";
    let folder = tempfile::tempdir().unwrap();
    let python = Launch::new("/usr/bin/python3", folder.path()).args(["-c", script]);
    assert_eq!(under("auto", python).env("RINGFORT_KEEP_MALLOC", "1").run().ok(), "ok\n");
}

#[test]
fn cpythons_own_tests_pass() {
    let suites: &[_] = if full() { &["mmap", "gc", "threading", "subprocess"] } else { &["mmap"] };
    let folder = tempfile::tempdir().unwrap();
    // With or without us, tests fail if a shell's `&` has left SIGINT ignored, or if another
    // build's site packages import `threading`.
    let python = Launch::new("env", folder.path()).arg("--default-signal=INT");
    let python = python.args(["/usr/bin/python3", "-m", "test", "-j2"]);
    let python = python.args(suites.iter().map(|suite| format!("test_{suite}")));
    let printed = under("auto", python).patience(Duration::from_mins(10)).run().ok();
    assert!(printed.contains("SUCCESS") && !printed.contains("skipped:"), "{printed}");
}
