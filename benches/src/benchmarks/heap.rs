//! Whole programs beside plain clang: with all their heap in `paged`, and with none of it.

use std::path::Path;

use anyhow::{Result, ensure};
use ringfort_bench::cpu;
use ringfort_bench::report::{Table, Target};
use ringfort_tests::programs::{LUA, Recipe, SQLITE};
use ringfort_tests::{Compiler, Launch, checkout};

/// The builds take turns this often, and the least time of each counts.
const ROUNDS: usize = 15;
const HEAP: &str = "-fringfort-heap=paged";

struct Subject {
    name: &'static str,
    recipe: Recipe,
    /// Runs the program that was built in this folder, and returns its result.
    run: fn(&Path) -> String,
}

fn resident(program: &Path) -> Launch {
    Launch::new(program, checkout()).options("cache=256M")
}

const SUBJECTS: [Subject; 2] = [
    Subject {
        name: "Lua",
        recipe: LUA,
        run: |folder| resident(&folder.join("src/lua")).arg("benches/stores/work.lua").run().ok(),
    },
    Subject {
        name: "SQLite",
        recipe: SQLITE,
        run: |folder| {
            let speedtest = resident(&folder.join("speedtest1"));
            let output = speedtest.args(["--size", "20", "--memdb", "--verify"]).run().ok();
            output.lines().filter(|line| line.contains("Verification Hash")).collect()
        },
    },
];

pub fn run() -> Result<Vec<Target>> {
    let elsewhere = format!("-include{}", checkout().join("benches/stores/elsewhere.h").display());
    let variants: [&[&str]; 3] = [&[HEAP], &[HEAP, "-fringfort-disable=sharing"], &[&elsewhere]];
    let mut table = Table::new([
        "Program",
        "Plain, s",
        "Whole heap",
        "Without shared checks",
        "A store elsewhere",
    ]);
    let mut targets = Vec::new();
    for Subject { name, recipe, run } in SUBJECTS {
        eprintln!("Building and measuring {name}");
        let mut builds = vec![recipe.build(Compiler::Plain, &[])?];
        for flags in variants {
            builds.push(recipe.build(Compiler::Ringfort, flags)?);
        }
        let expected = run(builds[0].folder());
        ensure!(!expected.is_empty(), "{name} printed no result");
        let mut times = [f64::INFINITY; 4];
        for _ in 0..ROUNDS {
            for (built, least) in builds.iter().zip(&mut times) {
                let start = cpu::family()?;
                ensure!(run(built.folder()) == expected, "{name} gave a wrong result");
                *least = least.min(cpu::family()?.saturating_sub(start).as_secs_f64());
            }
        }
        let [plain, heap, unshared, elsewhere] = times;
        let figures = [plain, heap / plain, unshared / plain, elsewhere / plain];
        table.row([name.into()].into_iter().chain(figures.map(|figure| format!("{figure:.2}"))));
        targets.push(Target::at_most(format!("{name}, whole heap resident"), heap / plain, 2.3));
        targets.push(Target::at_most(
            format!("{name}, a store elsewhere"),
            elsewhere / plain,
            1.03,
        ));
    }
    println!("Measured: CPU time over that of plain clang, both at -O2.\n\n{table}");
    Ok(targets)
}
