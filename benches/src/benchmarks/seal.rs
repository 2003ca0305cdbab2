//! `ringfort file seal` and `open` beside `age`, from one file to another.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use ringfort_bench::cpu;
use ringfort_bench::report::{Table, Target};
use ringfort_bench::stats::median;
use ringfort_tests::{Compiler, Launch, checkout, prefix};

const SIZE: u64 = 1 << 30;
/// The programs take turns this often, and the median of each counts.
const ROUNDS: usize = 5;

/// A program's name, and its commands from `plain` to `sealed` and from there to `opened`.
const PROGRAMS: [(&str, [&str; 2]); 3] = [
    ("age", ["age -e -i age.key -o sealed plain", "age -d -i age.key -o opened sealed"]),
    ("Ringfort", ["ringfort file seal --key-file key plain sealed", OPEN]),
    (
        "Ringfort, AES-GCM",
        ["ringfort file seal --key-file key --cipher aes-gcm plain sealed", OPEN],
    ),
];
const OPEN: &str = "ringfort file open --key-file key sealed opened";

/// Seconds until the command ends, seconds until its output is on the disk, and CPU seconds.
type Times = [f64; 3];

fn run_in(folder: &Path, script: &str) {
    let path = Compiler::Ringfort.search_path();
    Launch::script(script, folder).env("PATH", path).run().ok();
}

/// Every input is in the page cache, and nothing else is waiting for the disk.
fn measure(folder: &Path, command: &str, [input, output]: [&str; 2]) -> Result<Times> {
    io::copy(&mut File::open(folder.join(input))?, &mut io::sink())?;
    run_in(folder, "sync -f .");
    let mut words = command.split(' ');
    let program = match words.next() {
        Some("ringfort") => prefix().join("bin/ringfort"),
        other => other.unwrap_or_default().into(),
    };
    let (start, used) = (Instant::now(), cpu::family()?);
    let status = Command::new(program).args(words).current_dir(folder).output()?;
    let ended = start.elapsed();
    ensure!(status.status.success(), "`{command}` failed: {status:?}");
    File::open(folder.join(output))?.sync_all()?;
    Ok([ended, start.elapsed(), cpu::family()?.saturating_sub(used)].map(|it| it.as_secs_f64()))
}

pub fn run() -> Result<Vec<Target>> {
    // The usual temporary folder may be in memory.
    let scratch = tempfile::tempdir_in(prefix().parent().unwrap_or(checkout()))?;
    let folder = scratch.path();
    let setup =
        "age-keygen -o age.key; ringfort file keygen key; head -c $SIZE /dev/urandom > plain";
    run_in(folder, &setup.replace("$SIZE", &SIZE.to_string()));

    let mut runs: [[Vec<Times>; 2]; 3] = Default::default();
    for _ in 0..ROUNDS {
        for ((_, [seal, open]), [sealing, opening]) in PROGRAMS.iter().zip(&mut runs) {
            sealing.push(measure(folder, seal, ["plain", "sealed"])?);
            opening.push(measure(folder, open, ["sealed", "opened"])?);
            run_in(folder, "cmp plain opened");
            ["sealed", "opened"].iter().try_for_each(|name| fs::remove_file(folder.join(name)))?;
        }
    }
    let medians = runs.map(|both| {
        both.map(|runs| {
            [0, 1, 2].map(|at| median(&runs.iter().map(|it| it[at]).collect::<Vec<_>>()))
        })
    });

    let mut table = Table::new(["Program", "Until it ends, s", "Until synced, s", "CPU, s"]);
    let mut targets = Vec::new();
    for (step, verb) in ["seal", "open"].into_iter().enumerate() {
        for ((name, _), times) in PROGRAMS.iter().zip(medians) {
            let figures = times[step].map(|time| format!("{time:.2}"));
            table.row([format!("{name}: {verb}")].into_iter().chain(figures));
        }
        let ([age_ends, age_synced, _], [_, ours, _]) = (medians[0][step], medians[1][step]);
        targets.push(Target::at_most(
            format!("`{verb}` over age, both synced"),
            ours / age_synced,
            1.0,
        ));
        targets.push(Target::at_most(
            format!("`{verb}`, synced, over age, unsynced"),
            ours / age_ends,
            1.0,
        ));
    }
    println!(
        "Measured: 1 GiB from the page cache to a file. Only Ringfort syncs before it ends.\n\n{table}"
    );
    Ok(targets)
}
