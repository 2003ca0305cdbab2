//! How long Redis takes to build, beside a plain link-time-optimised build.

use anyhow::Result;
use ringfort_bench::cpu;
use ringfort_bench::report::{Table, Target};
use ringfort_tests::Compiler;
use ringfort_tests::programs::REDIS;

use super::servers::REDIS_FLAGS;

pub fn run() -> Result<Vec<Target>> {
    let mut table = Table::new(["Build", "CPU, s", "Wall, s", "Server's code, MiB"]);
    let mut times = Vec::new();
    for (name, compiler, flags) in [
        ("clang -flto", Compiler::Plain, &["-flto", "-fuse-ld=lld"][..]),
        ("ringfort-cc", Compiler::Ringfort, REDIS_FLAGS),
    ] {
        eprintln!("Building Redis with {name}");
        let start = cpu::family()?;
        let built = REDIS.rebuild(compiler, flags)?;
        let used = cpu::family()?.saturating_sub(start).as_secs_f64();
        let wall = built.took.unwrap_or_default().as_secs_f64();
        let sizes =
            ringfort_tests::Launch::new("size", built.folder()).arg("src/redis-server").run().ok();
        let code: f64 =
            sizes.split_whitespace().find_map(|word| word.parse().ok()).unwrap_or(f64::NAN);
        let figures = [used, wall, code / f64::from(1 << 20)].map(|figure| format!("{figure:.1}"));
        table.row([name.into()].into_iter().chain(figures));
        times.push((used, wall));
    }
    println!("Measured.\n\n{table}");
    let ratio = (times[1].0 / times[0].0).max(times[1].1 / times[0].1);
    Ok(vec![Target::at_most("Building Redis, the worse of CPU and wall time", ratio, 3.0)])
}
