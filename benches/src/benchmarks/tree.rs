//! The trusted memory and the miss time of a huge `paged` store, with the tree and without.

use anyhow::{Result, bail};
use ringfort_bench::report::{Table, Target};
use ringfort_tests::{Build, Program};

const CACHE_MIB: f64 = 16.0;

/// The trusted MiB beside the frames, and the microseconds of a clean and of a dirty miss.
fn measure(program: &Program, stride_kib: &str, options: &str) -> Result<[f64; 3]> {
    let launch = program.options(format!("cache={CACHE_MIB}M{options}"));
    let output = launch.args(["512", stride_kib, "100000"]).run().ok();
    let figures: Vec<f64> = output.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let [_, resident, clean, dirty] = figures[..] else { bail!("the program printed {output}") };
    Ok([resident / 1024.0 - CACHE_MIB, clean / 1000.0, dirty / 1000.0])
}

pub fn run() -> Result<Vec<Target>> {
    let program = Build::c(include_str!("../../../tests/tests/runtime/tree.c"))
        .source("check.h", include_str!("../../../tests/tests/runtime/check.h"))
        .flags(["-O2"])
        .link();
    let cases = [
        ("Tree, a page in every 2 MiB", measure(&program, "2048", "")?),
        ("Tree, a page in every 512 KiB", measure(&program, "512", "")?),
        ("Flat table, a page in every 2 MiB", measure(&program, "2048", ",versions=2G")?),
    ];
    let mut table = Table::new(["Counters", "Trusted MiB", "µs a miss", "With a write-back"]);
    for (name, figures) in cases {
        table.row([name.into()].into_iter().chain(figures.map(|figure| format!("{figure:.2}"))));
    }
    println!(
        "Measured: a store of 512 GiB. Trusted memory is all the process's resident anonymous \
         memory but the backing and {CACHE_MIB} MiB of frames.\n\n{table}"
    );
    let [few, many, _] = cases.map(|(_, [trusted, ..])| trusted);
    Ok(vec![
        Target::below("Trusted MiB", few, 16.0),
        Target::below("More MiB for four times the pages", many - few, 1.0),
    ])
}
