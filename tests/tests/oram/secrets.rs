//! No branch and no address depends on a secret, and a block costs one access.
//!
//! Valgrind's memcheck reports both for bits that are marked as undefined. It has no AVX-512, so
//! the ORAM runs its AVX2 code there.

use ringfort_tests::{Launch, Program, full};

use crate::{build, oram};

/// The accesses that each way takes, if that does not depend on the size of a block.
const COUNTS: &[(&str, i64)] = &[
    ("read_byte", 1),
    ("read_word", 1),
    ("write_word", 1),
    ("follow", 2),
    ("copy_in", 1),
    ("copy_out", 1),
    ("copy_across", 2),
    ("copy_unaligned", 2),
    ("copy_record", 1),
    ("fill_record", 1),
    ("clear", 1),
    ("loop_read", 1),
    ("loop_in_callee", 1),
    ("loop_backward", 1),
    ("loop_write", 1),
    ("loop_update", 2),
    ("loop_across", 3),
    ("loop_of_blocks", 20),
    ("loop_sparse", 4),
];

struct Line {
    way: String,
    /// The accesses, or on the last line the digest.
    figure: i64,
    reports: u64,
}

fn lines(launch: Launch, secrets: [&str; 2]) -> Vec<Line> {
    let read = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        let (figure, reports) = (words[1].parse().unwrap(), words[2].parse().unwrap());
        Line { way: words[0].into(), figure, reports }
    };
    launch.args(secrets).run().ok().lines().map(read).collect()
}

fn under_valgrind(program: &Program) -> Vec<Line> {
    let valgrind = Launch::new("valgrind", program.folder()).args(["-q", "--error-limit=no"]);
    lines(valgrind.arg(program.path()), ["3", "6"])
}

/// The program, and its plain build.
fn programs(store: &str, algorithm: &str, block: usize, flag: &str) -> (Program, Program) {
    let build = build(include_str!("secrets.c"), &oram(algorithm, block));
    let build =
        build.flags(["-O2", flag, &format!("-DSTORE={store}"), &format!("-DBLOCK={block}")]);
    (build.link(), build.plain())
}

/// Returns the accesses of each way, which must be the same for any secrets.
#[track_caller]
fn hides(store: &str, algorithm: &str, block: usize, flag: &str) -> Vec<(String, i64)> {
    let (program, plain) = programs(store, algorithm, block, flag);
    let case = format!("{store}, {algorithm}, {block}, {flag}");
    let reported = under_valgrind(&program).into_iter().filter(|line| line.reports > 0);
    assert_eq!(reported.map(|line| line.way).collect::<Vec<_>>(), [""; 0], "{case}");

    let [first, second] = [["0", "0"], ["31", "6"]].map(|secrets| {
        let mut ours = lines(program.launch(), secrets);
        let digests = [ours.pop(), lines(plain.launch(), secrets).pop()];
        let [digest, expected] = digests.map(|line| line.unwrap().figure);
        assert_eq!(digest, expected, "{case}");
        ours.into_iter().map(|line| (line.way, line.figure)).collect::<Vec<_>>()
    });
    assert_eq!(first, second, "{case}");
    first
}

#[track_caller]
fn hides_with_one_access_for_a_block(store: &str, algorithm: &str, block: usize, flag: &str) {
    let counts = hides(store, algorithm, block, flag);
    for &(way, accesses) in COUNTS {
        assert!(counts.contains(&(way.into(), accesses)), "{way}, {block}, {flag}: {counts:?}");
    }
}

#[test]
fn circuit_oram_hides_places_and_data() {
    hides_with_one_access_for_a_block("oram", "circuit", 4096, "-O2");
    hides_with_one_access_for_a_block("oram", "circuit", 64, "-O3");
}

#[test]
fn path_oram_hides_places_and_data() {
    hides_with_one_access_for_a_block("oram", "path", 512, "-O2");
}

#[test]
fn oram_over_paged_hides_places_and_data() {
    hides_with_one_access_for_a_block("oram_paged", "circuit", 4096, "-O2");
}

#[test]
fn other_ways_of_compiling_hide_as_much() {
    let flags: &[_] = if full() { &["-O1", "-Os", "-mavx2", "-O0"] } else { &[] };
    for flag in flags.iter().chain(&["-fringfort-disable=analysis"]) {
        hides("oram", "circuit", 128, flag);
    }
}

#[test]
fn plain_memory_and_paged_fail_the_same_test() {
    let (paged, plain) = programs("paged", "circuit", 4096, "-O2");
    for program in [plain, paged] {
        let mut lines = under_valgrind(&program);
        lines.pop();
        let silent = lines.into_iter().filter(|line| line.reports == 0);
        assert_eq!(silent.map(|line| line.way).collect::<Vec<_>>(), [""; 0]);
    }
}

#[test]
fn a_buffered_loop_is_vectorised() {
    let source = "#include <ringfort.h>
        static int rows[64][1024] RINGFORT_STORE(oram);
        __attribute__((noinline)) void scale(int row, int by) {
            for (int k = 0; k < 1024; k++) rows[row][k] *= by;
        }
        int main(int argc, char **argv) { scale(argc, argc); return rows[argc][5]; }";
    let program = build(source, "").flags(["-O2", "-mavx2"]).link();
    let objdump = Launch::new("objdump", program.folder()).arg("--disassemble=scale");
    let code = objdump.arg(program.path()).run().ok();
    assert!(code.contains("__ringfort_fetch") && code.contains("vpmulld"), "{code}");
}
