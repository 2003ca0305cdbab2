//! An access of `oram` from a C program, beside the `rostl-oram` and `oram` crates.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::MetadataCommand;
use ringfort_bench::report::{Table, Target};
use ringfort_tests::{Build, Program};
use xshell::{Shell, cmd};

/// Each with the size of a block, and their number.
const CASES: [(&str, usize, usize); 3] = [
    ("4 KiB blocks, 16 MiB", 4096, 1 << 12),
    ("4 KiB blocks, 256 MiB", 4096, 1 << 16),
    ("2^20 blocks of 64 bytes", 64, 1 << 20),
];
const SUBJECTS: [&str; 4] =
    ["Ringfort, Circuit", "`rostl-oram`, Circuit", "Ringfort, Path", "Meta's `oram`, Path"];

#[derive(Clone, Copy)]
struct Figures {
    micros: f64,
    mib: f64,
}

impl Figures {
    fn parse(output: &str) -> Result<Self> {
        let (nanos, kib) = output.trim().split_once(' ').context("two figures are expected")?;
        Ok(Self { micros: nanos.parse::<f64>()? / 1000.0, mib: kib.parse::<f64>()? / 1024.0 })
    }

    fn best(self, other: Self) -> Self {
        if other.micros < self.micros { other } else { self }
    }
}

/// The peers choose their vectors when they are compiled, so they are compiled for this CPU.
fn build_peers(sh: &Shell) -> Result<PathBuf> {
    let here = env!("CARGO_MANIFEST_DIR");
    let workspace = MetadataCommand::new().current_dir(here).no_deps().exec()?;
    let target = workspace.target_directory.into_std_path_buf().join("oram-peers");
    let build = cmd!(sh, "cargo build --release --locked --manifest-path {here}/oram/Cargo.toml");
    build.env("CARGO_TARGET_DIR", &target).env("RUSTFLAGS", "-Ctarget-cpu=native").quiet().run()?;
    Ok(target.join("release/oram-peers"))
}

fn build_ours(algorithm: &str, size: usize) -> Program {
    let config = format!("[stores.oram]\nalgorithm = \"{algorithm}\"\npage_size = \"{size}\"\n");
    Build::c(include_str!("../../stores/oram.c"))
        .file("ringfort.toml", &config)
        .flags(["-O2", "-fringfort-config=ringfort.toml", &format!("-DSIZE={size}")])
        .link()
}

/// In the order of [`SUBJECTS`]. The two that the targets compare run twice, by turns.
fn measure(sh: &Shell, peers: &Path, size: usize, blocks: usize) -> Result<[Figures; 4]> {
    let [circuit, path] = ["circuit", "path"].map(|algorithm| build_ours(algorithm, size));
    let [size, blocks] = [size, blocks].map(|number| number.to_string());
    let ours = |program: &Program| Figures::parse(&program.args([&blocks]).run().ok());
    let theirs = |name: &str| {
        // `oram` asks for huge pages, so they are given them too.
        let peer = cmd!(sh, "{peers} {name} {size} {blocks}");
        Figures::parse(&peer.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1").read()?)
    };
    let first = (ours(&circuit)?, theirs("rostl")?);
    let second = (ours(&circuit)?, theirs("rostl")?);
    Ok([first.0.best(second.0), first.1.best(second.1), ours(&path)?, theirs("meta")?])
}

pub fn run() -> Result<Vec<Target>> {
    let sh = Shell::new()?;
    let peers = build_peers(&sh)?;
    let results = CASES.iter().map(|&(_, size, blocks)| measure(&sh, &peers, size, blocks));
    let results: Vec<_> = results.collect::<Result<_>>()?;

    let mut table = Table::new(["ORAM"].into_iter().chain(CASES.map(|(name, ..)| name)));
    for (index, subject) in SUBJECTS.into_iter().enumerate() {
        let cell = |Figures { micros, mib }| format!("{micros:.1} ({mib:.0})");
        table.row([subject.into()].into_iter().chain(results.iter().map(|case| cell(case[index]))));
    }
    println!("Measured: µs an access, with the process's resident MiB in brackets.\n\n{table}");
    let targets = CASES.iter().zip(results).map(|(&(name, size, _), [ours, rostl, ..])| {
        let ratio = ours.micros / rostl.micros;
        match size {
            64 => Target::at_most(format!("{name}: our time over `rostl-oram`'s"), ratio, 1.2),
            _ => Target::at_least(
                format!("{name}: `rostl-oram`'s time over ours"),
                ratio.recip(),
                1.3,
            ),
        }
    });
    Ok(targets.collect())
}
