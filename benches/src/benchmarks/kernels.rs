//! Array loops over data that is resident in `paged`, beside plain clang.

use std::fs;

use anyhow::{Context, Result, ensure};
use ringfort_bench::report::{Table, Target};
use ringfort_bench::stats;
use ringfort_tests::{Build, Program, checkout};

const PHOENIX: [&str; 6] =
    ["histogram", "kmeans", "linear_regression", "pca", "string_match", "word_count"];
const LOOPS: [&str; 3] = ["sum", "stencil", "backward"];
const MATRIX: &str = "matrix_multiply";

/// Room for every input.
const CACHE_MIB: &str = "96";
/// The builds of a kernel take turns this often, and the least time of each counts.
const ROUNDS: usize = 5;

struct Variant {
    heading: &'static str,
    flags: &'static [&'static str],
    aged: bool,
}

const fn variant(heading: &'static str, flags: &'static [&'static str]) -> Variant {
    Variant { heading, flags, aged: false }
}

const PLACEMENTS: [Variant; 4] = [
    variant("Inputs", &[]),
    variant("Every allocation", &["-fringfort-heap=paged"]),
    // Every pointer may be to the store, as far as the compiler knows, but none is.
    variant("Empty store", &["-DUNANNOTATED", "-fringfort-heap=paged:1T-"]),
    Variant { heading: "Aged cache", flags: &[], aged: true },
];

const OPTIMISATIONS: [Variant; 4] = [
    variant("No analysis", &["-fringfort-disable=analysis"]),
    variant("No loop splitting", &["-fringfort-disable=loops"]),
    variant("Nor shared checks", &["-fringfort-disable=loops,sharing"]),
    variant("Nor an inline TLB", &["-fringfort-disable=loops,sharing,tlb"]),
];

fn source(kernel: &str) -> Result<Build> {
    let read =
        |name: &str| fs::read_to_string(checkout().join("benches/stores/kernels").join(name));
    let build = Build::c(&read("main.c")?).source("kernel.h", &read("kernel.h")?);
    Ok(build.source("kernel.c", &read(&format!("{kernel}.c"))?).flags(["-O3"]))
}

/// The checksum, and the time.
fn measure(program: &Program, aged: bool) -> Result<(String, f64)> {
    let launch = program.options(format!("cache={CACHE_MIB}M"));
    let output = launch.args(aged.then_some(CACHE_MIB)).run().ok();
    let (checksum, time) = output.trim().split_once(' ').context("a kernel printed no time")?;
    Ok((checksum.into(), time.parse()?))
}

/// Each variant's time over the plain build's.
fn slowdowns(kernel: &str, variants: &[&Variant]) -> Result<Vec<f64>> {
    eprintln!("Measuring {kernel}");
    let source = source(kernel)?;
    let plain = source.plain();
    let programs: Vec<_> = variants.iter().map(|v| source.clone().flags(v.flags).link()).collect();
    let (mut base, mut times) = (f64::INFINITY, vec![f64::INFINITY; variants.len()]);
    for _ in 0..ROUNDS {
        let (expected, time) = measure(&plain, false)?;
        base = base.min(time);
        for ((variant, program), least) in variants.iter().zip(&programs).zip(&mut times) {
            let (checksum, time) = measure(program, variant.aged)?;
            ensure!(checksum == expected, "{kernel} is wrong in `{}`", variant.heading);
            *least = least.min(time);
        }
    }
    Ok(times.iter().map(|time| time / base).collect())
}

pub fn run() -> Result<Vec<Target>> {
    let variants: Vec<_> = PLACEMENTS.iter().chain(&OPTIMISATIONS).collect();
    let mut table = Table::new(["Kernel"].into_iter().chain(variants.iter().map(|v| v.heading)));
    let mut row = |name: &str, figures: &[f64]| {
        table.row([name.into()].into_iter().chain(figures.iter().map(|each| format!("{each:.2}"))));
    };
    let mut rows = Vec::new();
    let mut targets = Vec::new();
    for (group, kernels) in [("Phoenix", &PHOENIX[..]), ("All nine", &LOOPS)] {
        for kernel in kernels {
            rows.push(slowdowns(kernel, &variants)?);
            row(kernel, &rows[rows.len() - 1]);
        }
        let column = |index: usize| rows.iter().map(|row| row[index]).collect::<Vec<_>>();
        let means: Vec<_> =
            (0..variants.len()).map(|i| stats::geometric_mean(&column(i))).collect();
        row(&format!("**{group}, geometric mean**"), &means);
        targets.push(Target::at_most(format!("{group}, inputs in `paged`"), means[0], 1.15));
    }
    let matrix = slowdowns(MATRIX, &variants)?;
    row(MATRIX, &matrix);
    targets.push(Target::at_most("Matrix multiplication, everything in `paged`", matrix[1], 2.5));
    println!("Measured: CPU time over that of plain clang, both at -O3.\n\n{table}");
    Ok(targets)
}
