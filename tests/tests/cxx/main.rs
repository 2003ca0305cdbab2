//! C++ programs print the same with their heap in a store as under plain clang, and those that
//! cannot are stopped with a name. The programs check for themselves where their data is.

use ringfort_tests::{Build, full};

const HEAP: &str = "-fringfort-heap=paged";
const INPUT: &str = "a-word-too-long-to-be-inside-its-string and then the rest of a line\n";

/// Each standard at each level, or else one old and one new build. They call different parts of
/// the library.
fn variants() -> Vec<[&'static str; 2]> {
    if !full() {
        return vec![["-std=c++11", "-O0"], ["-std=c++20", "-O2"]];
    }
    let standards = ["-std=c++11", "-std=c++14", "-std=c++17", "-std=c++20"];
    standards.into_iter().flat_map(|standard| [[standard, "-O0"], [standard, "-O2"]]).collect()
}

fn build(text: &str) -> Build {
    Build::cxx(text).source("common.h", include_str!("common.h"))
}

#[track_caller]
fn agrees_with_clang(build: &Build) {
    let expected = build.plain().launch().stdin(INPUT).run().ok();
    assert!(!expected.is_empty());
    for flags in variants() {
        let program = build.clone().flags(flags).link();
        let output = program.options("cache=1M,stats=stats.json").stdin(INPUT).run().ok();
        assert_eq!(output, expected, "with {flags:?}");
        let stats = std::fs::read_to_string(program.folder().join("stats.json")).unwrap();
        assert!(stats.contains("misses") && !stats.contains("\"misses\":0"), "{flags:?}: {stats}");
    }
}

#[test]
fn containers_work() {
    agrees_with_clang(&build(include_str!("containers.cpp")).flags([HEAP]));
}

#[test]
fn strings_work_with_streams() {
    agrees_with_clang(&build(include_str!("strings.cpp")).flags([HEAP]));
}

#[test]
fn threads_and_futures_work() {
    agrees_with_clang(&build(include_str!("threads.cpp")).flags([HEAP]));
}

#[test]
fn new_exceptions_and_casts_work() {
    agrees_with_clang(&build(include_str!("objects.cpp")).flags([HEAP]));
}

#[test]
fn a_programs_own_operators_serve_it_and_the_library() {
    agrees_with_clang(&build(include_str!("replaced.cpp")).flags([HEAP]));
}

#[test]
fn an_annotation_places_only_what_its_expression_allocates() {
    agrees_with_clang(&build(include_str!("annotated.cpp")));
}

#[test]
fn what_cannot_go_on_says_why() {
    let library = "#include <string>
        int last(const std::string &text) { return text.back(); }";
    let build = build(include_str!("stops.cpp")).native("last.cpp", library);
    let program = build.flags([HEAP]).link();
    for (case, message) in [
        ("string", "to `last(std::__cxx11::basic_string<"),
        ("virtual", "runtime_error"),
        (
            "uncaught",
            "an instance of 'Failure'\n  what():  a text too long to be inside its string\n",
        ),
    ] {
        let run = program.args([case]).run();
        assert!(!run.status.success() && run.stderr.contains(message), "{case}: {run:?}");
    }
}

#[test]
fn the_library_may_be_linked_statically() {
    let build = build(include_str!("strings.cpp")).flags([HEAP]);
    let expected = build.plain().launch().stdin(INPUT).run().ok();
    let program = build.flags(["-static-libstdc++"]).link();
    assert_eq!(program.launch().stdin(INPUT).run().ok(), expected);
}
