//! Programs from Csmith print the same checksum with their variables in `paged`.

use std::time::Duration;

use ringfort_tests::{Build, Launch, full};

use crate::support::Scratch;

/// Csmith does not promise that a program ends, and ours is slower than the plain one.
const PLAIN_PATIENCE: Duration = Duration::from_secs(2);
const CACHE: &str = "1M";

#[test]
fn random_programs_with_odd_seeds_print_the_same() {
    compare_every_second_from(1);
}

#[test]
fn random_programs_with_even_seeds_print_the_same() {
    compare_every_second_from(2);
}

fn compare_every_second_from(first: u64) {
    let seeds: Vec<_> = (first..=if full() { 400 } else { 8 }).step_by(2).collect();
    let compared = seeds.iter().filter(|&&seed| compare(seed)).count();
    assert!(2 * compared >= seeds.len(), "only {compared} programs were of use");
}

/// False if the program is of no use, because it runs too long or touches nothing in the store.
fn compare(seed: u64) -> bool {
    let scratch = Scratch::new();
    let generate = Launch::new("csmith", scratch.path()).args(["--seed", &seed.to_string()]);
    let source = annotate(&generate.run().ok(), seed);
    // Small pages make more accesses straddle two.
    let page_size =
        format!("-fringfort-page-size={}", if seed.is_multiple_of(3) { 4096 } else { 512 });
    let level = format!("-O{}", seed % 4);
    let build = Build::c(&source).flags(["-w", "-I/usr/include/csmith", &level, &page_size]);

    let plain = build.plain();
    let expected = plain.launch().patience(PLAIN_PATIENCE).run();
    if !expected.status.success() || !source.contains("RINGFORT_STORE") {
        return false;
    }
    let program = build.try_link().unwrap_or_else(|messages| panic!("seed {seed}: {messages}"));
    let found = program.options(scratch.options(CACHE)).patience(PLAIN_PATIENCE * 300).run();
    assert!(found.status.success(), "seed {seed}: {}\n{}", found.status, found.stderr);
    assert_eq!(found.stdout, expected.stdout, "seed {seed}");
    scratch.misses() > 0
}

/// Puts three in four globals and one in four locals in the store, so that most pointers may lead to
/// either kind of memory.
fn annotate(source: &str, seed: u64) -> String {
    let mut annotated = String::from("#include <ringfort.h>\n");
    for (number, line) in (seed..).zip(source.lines()) {
        let declared =
            line.split_once(" = ").and_then(|(left, value)| Some((left, name(left)?, value)));
        match declared {
            Some((left, name, value)) if name.starts_with("g_") == (number % 4 != 0) => {
                annotated.extend([left, " RINGFORT_STORE(paged) = ", value]);
            }
            _ => annotated.push_str(line),
        }
        annotated.push('\n');
    }
    annotated
}

/// The variable, if the text before an `=` is a declaration such as `static int32_t *g_2[3]`.
fn name(left: &str) -> Option<&str> {
    let (kind, declarator) = left.trim().rsplit_once([' ', '*'])?;
    let is_variable = declarator.starts_with("g_") || declarator.starts_with("l_");
    let is_type = kind.starts_with(char::is_alphabetic) && !kind.contains('(');
    (is_variable && is_type).then_some(declarator)
}

#[test]
fn declarations_are_annotated_but_not_assignments() {
    let annotated = |line: &str, seed| annotate(line, seed).contains("RINGFORT_STORE(paged) = ");
    assert!(annotated("static const int32_t * volatile g_2[3] = {&g_1};", 1));
    assert!(annotated("    struct S0 **l_7 = &g_3;", 4));
    for line in ["g_2 = 1;", "(*l_7) = 1;", "for (g_2 = 0; g_2 < 1; ++g_2)", "return (*g_2 = 1);"] {
        assert!(!annotated(line, 1) && !annotated(line, 4), "{line}");
    }
}
