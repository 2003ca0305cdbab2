//! Options, statistics and the public header.

use std::fs;
use std::os::unix::fs::symlink;

use ringfort_tests::{Build, Compiler, Launch, Program, checkout};
use serde_json::Value;

use crate::heap::PROGRAM;
use crate::{assert_stopped, build};

fn misses(program: &Program, options: &str) -> u64 {
    program.options(options).arg("misses").run().ok().trim().parse().unwrap()
}

fn misses_in(json: &str) -> u64 {
    let json: Value = serde_json::from_str(json).unwrap();
    assert_eq!(json["format"], 1);
    json["stores"]["paged"]["misses"].as_u64().unwrap()
}

#[test]
fn a_bad_option_is_refused_by_name_before_main() {
    for (options, message) in [
        ("cahce=1M", "RINGFORT_OPTIONS: `cahce=1M`: the options are"),
        ("cache=4K", "too small for its threads: cache=4K serves 0, and cache=256K would serve 2"),
        ("backing=missing/file", "backing=missing/file: No such file"),
        ("backing=/dev/null", "backing=/dev/null: it is not a file that can be mapped"),
        ("backing=.", "backing=.: Is a directory"),
        ("stats=missing/file", "stats=missing/file: No such file"),
    ] {
        let run = PROGRAM.options(options).arg("misses").run();
        assert_stopped(&run, message);
        assert_eq!((run.status.code(), &*run.stdout), (Some(2), ""));
    }
}

#[test]
fn a_cache_that_the_system_cannot_hold_is_refused_with_the_reason() {
    let files = Build::c("int main(void) { return 0; }").flags(["-fringfort-files=*.db"]).link();
    for (program, store) in [(&*PROGRAM, "paged"), (&files, "file")] {
        // The limit of 512 MiB makes it so, however freely the system overcommits.
        let launch = Launch::script("ulimit -v 524288; exec ./program", program.folder());
        let run = launch.options("cache=1T").run();
        let message = format!(
            "ringfort: store `{store}` could not be opened with cache=1024G: the system refused \
             1024G of trusted memory\n"
        );
        assert_eq!((run.status.code(), run.stdout), (Some(2), message));
    }
}

#[test]
fn a_variable_that_the_backing_cannot_hold_is_refused_with_the_reason() {
    let source = "#include <ringfort.h>
        static volatile char table[8 << 20] RINGFORT_STORE(paged);
        int main(int argc, char **argv) { (void)argv; return table[argc]; }";
    let program = Build::c(source).link();
    program.options("backing_size=16M").run().ok();
    let run = program.options("backing_size=1M").run();
    assert_stopped(&run, "backing_size= or the system refused");
    assert_eq!(run.status.code(), Some(2));
}

#[test]
fn the_link_overrules_the_environment_and_can_shut_it_out() {
    let fixed = build(include_str!("heap.c"))
        .flags(["-fringfort-heap=paged:1K-", "-fringfort-options=cache=1M"]);
    let open = fixed.link();
    let locked = fixed.flags(["-fringfort-lock-options"]).link();
    assert!(misses(&PROGRAM, "cache=64M") < 1500);
    assert!(misses(&open, "cache=64M,stats=stats.json") > 1500);
    assert!(open.folder().join("stats.json").exists());
    assert!(misses(&locked, "cache=64M,stats=stats.json,nonsense") > 1500);
    assert!(!locked.folder().join("stats.json").exists());
}

#[test]
fn statistics_go_where_the_path_led_at_the_start() {
    let file = PROGRAM.folder().join("old.json");
    fs::write(&file, "x".repeat(9000)).unwrap();
    symlink(&file, PROGRAM.folder().join("link.json")).unwrap();
    let counted = misses(&PROGRAM, " Cache = 1 MiB , stats=link.json");
    assert!(misses_in(&fs::read_to_string(file).unwrap()) >= counted);

    let run = PROGRAM.options("stats=/dev/stderr").arg("misses").run();
    assert!(misses_in(&run.stderr) >= 1024);
}

#[test]
fn a_forked_child_writes_no_statistics() {
    let run = PROGRAM.options("stats=/dev/stderr").arg("child_exits_alone").run();
    run.ok();
    assert_eq!(run.stderr, "");
}

#[test]
fn a_program_without_stores_answers_as_one_from_another_compiler() {
    let include = format!("-I{}", checkout().join("include").display());
    let build = Build::c(include_str!("header.c")).flags([include]);
    let expected = "{\"format\":1,\"stores\":{}}\n";
    assert_eq!(build.plain().run().ok(), expected);
    assert_eq!(build.link().options("stats=/dev/stdout").run().ok(), expected.repeat(2));
}

#[test]
fn the_headers_are_clean_in_every_language() {
    for standard in ["c89", "c99", "c23", "c++98", "c++11", "c++23"] {
        for defined in ["-U__RINGFORT__", "-D__RINGFORT__"] {
            Launch::new(Compiler::Plain.cc(), checkout())
                .args(["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Iinclude"])
                .args([defined, &format!("-std={standard}")])
                .args(["-x", standard.trim_end_matches(char::is_numeric)])
                .arg("tests/tests/runtime/header.c")
                .run()
                .ok();
        }
    }
}
