//! Each program calls a family of libc's functions on random buffers at the edges of pages, and
//! must print what it does under plain clang.

use ringfort_tests::{Build, full};

use crate::HEAP;

/// A store whose bytes never have a plain address, so that every loan is a copy.
const DIRECT: &str = "heap = 'flat'
    [stores.flat]
    kind = 'direct'
    sources = 'flat.c'
    cflags = ['-DBYTES=(256<<20)']";

/// Optimised code calls other functions, since glibc's headers then have inline ones.
const VARIANTS: [&[&str]; 3] = [
    &["-O0", HEAP, "-fringfort-page-size=512"],
    &["-O2", HEAP, "-D_FORTIFY_SOURCE=2"],
    &["-O0", "-fringfort-config=direct.toml"],
];

#[track_caller]
fn agrees_with_libc(source: &str, cache: &str) {
    let build = Build::c(source)
        .source("common.h", include_str!("common.h"))
        .file("direct.toml", DIRECT)
        .file("flat.c", include_str!("../driver/flat.c"))
        .flags(["-D_GNU_SOURCE", "-fno-builtin", "-pthread", "-lm"]);
    let plain = build.plain();
    let seeds = if full() { 15 } else { 1 };
    for (variant, flags) in VARIANTS.into_iter().enumerate() {
        let program = build.clone().flags(flags).link();
        assert_eq!(program.messages, "", "with {flags:?}");
        for seed in (variant * seeds..).take(seeds).map(|seed| seed.to_string()) {
            let expected = plain.args([&seed]).run().ok();
            assert!(expected.contains("line "));
            let output = program.options(format!("cache={cache}")).arg(&seed).run().ok();
            let differing = expected.lines().find(|line| !output.contains(line));
            // The direct store prints a line of its own first.
            assert!(output.ends_with(&expected), "{flags:?}, seed {seed}: {differing:?}");
        }
    }
}

#[test]
fn strings_are_searched_copied_and_sorted() {
    agrees_with_libc(include_str!("strings.c"), "256K");
}

#[test]
fn numbers_and_formats_are_printed_and_parsed() {
    agrees_with_libc(include_str!("formats.c"), "256K");
}

#[test]
fn files_are_read_and_written() {
    agrees_with_libc(include_str!("files.c"), "256K");
}

#[test]
fn sockets_carry_messages() {
    agrees_with_libc(include_str!("sockets.c"), "256K");
}

#[test]
fn locks_cancellation_and_jumps_work() {
    agrees_with_libc(include_str!("control.c"), "1M");
}
