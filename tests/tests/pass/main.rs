//! The pass: programs give the same results with and without it, and it says what it cannot do.

mod accesses;
mod analysis;
mod ir;
mod placement;
mod refusals;

use ringfort_tests::Build;

/// Checks that the program prints the same under plain clang and under each set of flags, with a
/// cache so small that its pages keep moving.
#[track_caller]
fn agrees_with_clang(build: &Build, variants: &[&[&str]]) {
    let expected = build.clone().flags(["-O1"]).plain().run().ok();
    assert!(!expected.is_empty());
    for &flags in variants {
        let program = build.clone().flags(flags).link();
        let output = program.options("cache=1M,stats=stats.json").run().ok();
        assert_eq!(output, expected, "with {flags:?}");
        let stats = std::fs::read_to_string(program.folder().join("stats.json")).unwrap();
        assert!(stats.contains("misses") && !stats.contains("\"misses\":0"), "{flags:?}: {stats}");
    }
}
