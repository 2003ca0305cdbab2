//! SQLite, with the whole heap in `paged`.

use ringfort_tests::programs::{Built, SQLITE, SQLITE_FIXTURE};
use ringfort_tests::{Launch, full};

use crate::suite::{Exception, Suite, whole};
use crate::support::{SUITE, Scratch, WHOLE_HEAP, both};

const CACHE: &str = "4M";
const EXCEPTIONS: &[Exception] = &[];

/// Prints the files of the suite that `make tcltest` runs.
const LIST: &str = "
    set argv0 $env(TESTS)/list.tcl
    source $env(TESTS)/permutations.test
    array set suite $::testspec(veryquick)
    foreach file $suite(-files) { puts \"file [file join $testdir $file]\" }";

/// Shows that the fixture's heap is in the store. The suite's own files seldom outgrow the cache.
const LARGE: &str = "
    sqlite3 db :memory:
    db eval {create table t as select randomblob(20000000) as b}
    puts [db eval {select length(b) from t}]";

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
    let (builds, scratch) = (both(SQLITE_FIXTURE, WHOLE_HEAP), Scratch::new());
    let tests = builds[0].folder().join("test");
    std::fs::write(scratch.path().join("list.tcl"), LIST).unwrap();
    let list = fixture(&builds[0], &scratch).env("TESTS", &tests).arg("list.tcl").run().ok();
    let prefix = format!("file {}/", tests.display());
    let parts = list.lines().filter_map(|line| Some(line.strip_prefix(&prefix)?.into())).collect();
    let run = |built: &Built, part: &str| {
        let scratch = Scratch::new();
        whole(part, &fixture(built, &scratch).arg(tests.join(part)).arg("--verbose=0").run())
    };
    Suite { parts, at_least: 500, at_once: 3, timed: true, run: &run, exceptions: EXCEPTIONS }
        .assert_passes(&builds);

    std::fs::write(scratch.path().join("large.tcl"), LARGE).unwrap();
    assert_eq!(fixture(&builds[1], &scratch).arg("large.tcl").run().ok(), "20000000\n");
    scratch.assert_outgrew(CACHE);
}

fn fixture(built: &Built, scratch: &Scratch) -> Launch {
    let fixture = Launch::new(built.folder().join("testfixture"), scratch.path());
    fixture.options(scratch.options(CACHE)).patience(SUITE)
}
