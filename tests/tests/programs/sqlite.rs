//! SQLite, with the whole heap in `paged`.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::thread;

use ringfort_tests::programs::{Built, SQLITE, SQLITE_FIXTURE};
use ringfort_tests::{Launch, full};

use crate::support::{Exception, SUITE, Scratch, WHOLE_HEAP, assert_same_passes, both};

const CACHE: &str = "4M";
const EXCEPTIONS: &[Exception] = &[];

/// Prints the files of the suite that `make tcltest` runs.
const LIST: &str = "
    set argv0 $env(TESTS)/list.tcl
    source $env(TESTS)/permutations.test
    array set suite $::testspec(veryquick)
    foreach file $suite(-files) { puts \"file [file join $testdir $file]\" }";

#[test]
fn sqlite_gives_the_same_results_in_its_benchmark() {
    if !full() {
        return;
    }
    let scratch = Scratch::new();
    let [expected, found] = both(SQLITE, WHOLE_HEAP).map(|built| {
        let benchmark = Launch::new(built.folder().join("speedtest1"), scratch.path());
        let benchmark = benchmark.args(["--size", "10", "--memdb", "--verify"]).patience(SUITE);
        let output = benchmark.options(scratch.options(CACHE)).run().ok();
        output.lines().find(|line| line.starts_with("Verification Hash")).unwrap().to_owned()
    });
    assert_eq!(found, expected);
    scratch.assert_outgrew(CACHE);
}

#[test]
fn sqlite_passes_its_own_suite() {
    if !full() {
        return;
    }
    let [plain, ours] = both(SQLITE_FIXTURE, WHOLE_HEAP);
    let scratch = Scratch::new();
    std::fs::write(scratch.path().join("list.tcl"), LIST).unwrap();
    let list = fixture(&plain, &scratch).env("TESTS", plain.folder().join("test")).arg("list.tcl");
    let list = list.run().ok();
    let files: Vec<_> = list.lines().filter_map(|line| line.strip_prefix("file ")).collect();
    assert_same_passes(&[&plain, &ours].map(|built| passes(built, &files)), 500, EXCEPTIONS);

    fixture(&ours, &scratch).arg(plain.folder().join("test/select9.test")).run().ok();
    scratch.assert_outgrew(CACHE);
}

fn fixture(built: &Built, scratch: &Scratch) -> Launch {
    let fixture = Launch::new(built.folder().join("testfixture"), scratch.path());
    fixture.options(scratch.options(CACHE)).patience(SUITE)
}

/// Each file has a process of its own, so that one which stops the program hides no other.
fn passes(built: &Built, files: &[&str]) -> BTreeSet<String> {
    let (waiting, passed) = (Mutex::new(files.iter()), Mutex::new(BTreeSet::new()));
    let next = || waiting.lock().unwrap().next();
    let work = || {
        while let Some(file) = next() {
            let (scratch, name) = (Scratch::new(), file.rsplit('/').next().unwrap());
            let run = fixture(built, &scratch).args([file, "--verbose=0"]).run();
            if run.status.success() {
                passed.lock().unwrap().insert(name.to_owned());
            } else {
                let failures = run.stdout.lines().find(|line| line.starts_with("!Failures"));
                eprintln!("{name}: {} {}", failures.unwrap_or_default(), run.stderr);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(work);
        }
    });
    passed.into_inner().unwrap()
}
