//! Oblivious stores and stacks, from source to running program.

mod results;
mod secrets;
mod stacks;

use ringfort_tests::Build;

/// A program of this folder, with `config` as its config file.
fn build(source: &str, config: &str) -> Build {
    // A volatile read of each byte would take a whole access.
    let common = include_str!("../pass/common.h").replace("const volatile", "const");
    Build::c(&source.replace("../pass/common.h", "common.h"))
        .source("common.h", &common)
        .file("ringfort.toml", config)
        .flags(["-fringfort-config=ringfort.toml", "-pthread"])
}

/// Checks that the program prints the same as under plain clang, and returns its statistics.
#[track_caller]
fn agrees_with_clang(build: &Build, flags: &[&str]) -> serde_json::Value {
    let expected = build.clone().flags(["-O1"]).plain().run().ok();
    assert!(!expected.is_empty());
    let program = build.clone().flags(flags).link();
    assert_eq!(program.options("stats=stats.json").run().ok(), expected, "with {flags:?}");
    let stats = std::fs::read(program.folder().join("stats.json")).unwrap();
    serde_json::from_slice::<serde_json::Value>(&stats).unwrap()["stores"].take()
}

/// A config for the store `oram`.
fn oram(algorithm: &str, block: usize) -> String {
    format!("[stores.oram]\nalgorithm = '{algorithm}'\npage_size = {block}\n")
}
