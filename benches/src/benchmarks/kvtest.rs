//! SQLite's `kvtest` reads random blobs from an encrypted database, as in Table 4 of `CoSMIX`.

use std::path::Path;

use anyhow::{Result, ensure};
use ringfort_bench::cpu;
use ringfort_bench::report::{Table, Target};
use ringfort_tests::programs::{Built, SQLITE_KVTEST};
use ringfort_tests::{Compiler, Launch};

/// The cases take turns this often, and the least time of each counts.
const ROUNDS: usize = 7;
/// So many reads touch every page. A run of only these is taken from a longer one.
const WARM_UP: u32 = 200_000;
/// Three blobs fit in a page, so these make a file of 60 MB.
const INIT: &str = "init --count 44000 --size 1024";

/// A name, `kvtest`'s options, the store's cache, and the reads that count.
///
/// With `read`, the store's cache is small, so that a page which SQLite lacks is decrypted.
const CASES: [(&str, &str, &str, u32); 4] = [
    ("Mapped", "--mmap 100000000", "128M", 2_000_000),
    ("`read`, no cache", "--cache-size 1", "1M", 300_000),
    ("`read`, 1 MB cache", "--cache-size 250", "1M", 300_000),
    ("`read`, 60 MB cache", "--cache-size 15000", "1M", 1_000_000),
];
/// The two ways in which `kvtest` asks for a blob.
const INTERFACES: [(&str, &str); 2] = [("SQL", ""), ("blob API", "--blob-api")];

fn kvtest(built: &Built, folder: &Path, database: &str, arguments: &str, cache: &str) -> String {
    let (verb, options) = arguments.split_once(' ').unwrap_or((arguments, ""));
    let launch = Launch::new(built.folder().join("kvtest"), folder).args([verb, database]);
    launch
        .args(options.split_whitespace())
        .options(format!("key_file=key,cache={cache}"))
        .run()
        .ok()
}

pub fn run() -> Result<Vec<Target>> {
    eprintln!("Building kvtest");
    let plain = SQLITE_KVTEST.build(Compiler::Plain, &[])?;
    let ours = SQLITE_KVTEST.build(Compiler::Ringfort, &["-fringfort-files=*.db"])?;
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    kvtest(&plain, folder, "plain", INIT, "1M");
    let seal = "ringfort file keygen key; ringfort file seal --key-file key plain sealed.db";
    Launch::script(seal, folder).env("PATH", Compiler::Ringfort.search_path()).run().ok();
    let builds = [(&plain, "plain"), (&ours, "sealed.db")];
    let checked = kvtest(&ours, folder, "sealed.db", "run --integrity-check", "1M");
    ensure!(checked.contains("integrity-check: ok"), "the sealed database is damaged:\n{checked}");

    let mut times = [[[[f64::INFINITY; 2]; 2]; CASES.len()]; INTERFACES.len()];
    for round in 0..ROUNDS {
        for ((_, interface), times) in INTERFACES.iter().zip(&mut times) {
            // Only the first case has a target, so the others get fewer rounds.
            let cases = CASES.iter().zip(times).take(if round < 2 { CASES.len() } else { 1 });
            for (&(_, options, cache, reads), times) in cases {
                for (&(built, database), times) in builds.iter().zip(times) {
                    for (count, least) in [WARM_UP, WARM_UP + reads].into_iter().zip(times) {
                        let arguments =
                            format!("run --count {count} --random {options} {interface}");
                        let start = cpu::family()?;
                        let output = kvtest(built, folder, database, &arguments, cache);
                        *least = least.min(cpu::family()?.saturating_sub(start).as_secs_f64());
                        ensure!(!output.contains("misses"), "some blobs are missing:\n{output}");
                    }
                }
            }
        }
    }

    let mut table = Table::new([
        "Access",
        "Plain, µs",
        "Encrypted, µs",
        "Over plain",
        "Over mapped",
        "Warm-up, over plain",
    ]);
    let mut targets = Vec::new();
    for ((interface, _), times) in INTERFACES.iter().zip(times) {
        let micros = |case: usize| {
            times[case].map(|[short, long]| (long - short) * 1e6 / f64::from(CASES[case].3))
        };
        let [plain_mapped, mapped] = micros(0);
        for (case, (name, ..)) in CASES.iter().enumerate() {
            let ([plain, ours], [[plain_start, _], [our_start, _]]) = (micros(case), times[case]);
            let figures = [plain, ours, ours / plain, ours / mapped, our_start / plain_start];
            let figures = figures.map(|figure| format!("{figure:.2}"));
            table.row([format!("{name}, {interface}")].into_iter().chain(figures));
        }
        let what = format!("Mapped and resident over plain, {interface}");
        targets.push(Target::at_most(what, mapped / plain_mapped, 1.2));
    }
    println!(
        "Measured: CPU time for a read, after a start and {WARM_UP} reads to warm up.\n\n{table}"
    );
    Ok(targets)
}
