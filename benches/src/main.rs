//! Runs the benchmarks. Results go to standard output as Markdown, and progress to standard error.
//!
//! The exit status is 1 if a target was missed, and 2 if a benchmark could not run.

mod benchmarks {
    pub mod area;
    pub mod build;
    pub mod calls;
    pub mod churn;
    pub mod enclave;
    pub mod faces;
    pub mod fork;
    pub mod guard;
    pub mod heap;
    pub mod kernels;
    pub mod kvtest;
    pub mod locking;
    pub mod miss;
    pub mod mount;
    pub mod oram;
    pub mod papers;
    pub mod policies;
    pub mod preload;
    pub mod recorder;
    pub mod scale;
    pub mod schemes;
    pub mod seal;
    pub mod search;
    pub mod servers;
    pub mod sizing;
    pub mod studies;
    pub mod tree;
}
mod riscv;
mod subject;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use clap::builder::PossibleValuesParser;
use ringfort_bench::report::Target;
use ringfort_vm::Isolation;

struct Benchmark {
    name: &'static str,
    /// Prints the benchmark's tables, and returns its targets.
    run: fn() -> Result<Vec<Target>>,
}

const BENCHMARKS: &[Benchmark] = &[
    // These compare times, and need a quiet machine.
    Benchmark { name: "recorder", run: benchmarks::recorder::run },
    Benchmark { name: "scale", run: benchmarks::scale::run },
    Benchmark { name: "preload-time", run: benchmarks::preload::time },
    Benchmark { name: "kernels", run: benchmarks::kernels::run },
    Benchmark { name: "heap", run: benchmarks::heap::run },
    Benchmark { name: "miss", run: benchmarks::miss::run },
    Benchmark { name: "oram", run: benchmarks::oram::run },
    Benchmark { name: "faces", run: benchmarks::faces::run },
    Benchmark { name: "tree", run: benchmarks::tree::run },
    Benchmark { name: "servers", run: benchmarks::servers::run },
    Benchmark { name: "seal", run: benchmarks::seal::run },
    Benchmark { name: "kvtest", run: benchmarks::kvtest::run },
    Benchmark { name: "build", run: benchmarks::build::run },
    // These mostly count, so other work may start.
    Benchmark { name: "hw-mount", run: benchmarks::mount::run },
    Benchmark { name: "hw-locking", run: benchmarks::locking::run },
    Benchmark { name: "hw-area", run: benchmarks::area::run },
    Benchmark { name: "tree-compare", run: benchmarks::schemes::run },
    Benchmark { name: "riscv-enclave", run: benchmarks::enclave::run },
    Benchmark { name: "riscv-fork", run: || in_both_modes(benchmarks::fork::run) },
    Benchmark { name: "riscv-calls", run: || in_both_modes(benchmarks::calls::run) },
    Benchmark { name: "riscv-pipeline", run: || in_both_modes(benchmarks::studies::pipeline) },
    Benchmark { name: "riscv-mapreduce", run: || in_both_modes(benchmarks::studies::mapreduce) },
    Benchmark { name: "riscv-mapping", run: benchmarks::guard::mapping },
    Benchmark { name: "riscv-redis", run: benchmarks::guard::redis },
    Benchmark { name: "churn", run: benchmarks::churn::run },
    Benchmark { name: "preload-pages", run: benchmarks::preload::pages },
    Benchmark { name: "policies", run: benchmarks::policies::run },
    Benchmark { name: "papers", run: benchmarks::papers::run },
    Benchmark { name: "sizing", run: benchmarks::sizing::run },
    Benchmark { name: "search", run: benchmarks::search::run },
];

/// Runs a benchmark of RISC-V under each kind of isolation. Each has the same targets.
fn in_both_modes(run: fn(Isolation) -> Result<Vec<Target>>) -> Result<Vec<Target>> {
    println!(
        "Instruction counts hide the cost of two-stage walks, which only gstage has. The two modes \
         also run kernels with different options.\n"
    );
    let mut targets = Vec::new();
    for isolation in Isolation::ALL {
        println!("### {isolation}\n");
        targets.extend(run(isolation)?.into_iter().map(|target| target.under(isolation)));
    }
    Ok(targets)
}

/// Runs Ringfort's benchmarks and prints each result beside its target
#[derive(Parser)]
struct Arguments {
    /// Run only this benchmark
    #[arg(value_parser = PossibleValuesParser::new(BENCHMARKS.iter().map(|each| each.name)))]
    name: Option<String>,
}

/// Runs every one of `benchmarks`, since a whole run is long, and lists what went wrong at the end.
/// Returns the exit status.
fn run<'a>(benchmarks: impl Iterator<Item = &'a Benchmark>) -> u8 {
    let (mut missed, mut errors) = (Vec::new(), Vec::new());
    for Benchmark { name, run } in benchmarks {
        println!("## {name}\n");
        match run() {
            Ok(targets) => {
                for target in targets {
                    println!("{target}");
                    missed.extend((!target.is_met()).then(|| format!("{name} {target}")));
                }
            }
            Err(error) => errors.push(format!("error: {name}: {error:#}")),
        }
        println!();
    }
    for line in missed.iter().chain(&errors) {
        eprintln!("{line}");
    }
    if errors.is_empty() { u8::from(!missed.is_empty()) } else { 2 }
}

fn main() -> ExitCode {
    let only = Arguments::parse().name;
    run(BENCHMARKS.iter().filter(|each| only.as_ref().is_none_or(|name| name == each.name))).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_outcome_gives_the_status_wherever_it_comes() {
        let met = Benchmark { name: "met", run: || Ok(vec![Target::at_most("Cost", 1.0, 2.0)]) };
        let missed =
            Benchmark { name: "missed", run: || Ok(vec![Target::below("Cost", 2.0, 2.0)]) };
        let broken = Benchmark { name: "broken", run: || anyhow::bail!("no peer") };
        assert_eq!(run([&met].into_iter()), 0);
        assert_eq!(run([&missed, &met].into_iter()), 1);
        assert_eq!(run([&missed, &broken, &met].into_iter()), 2);
    }

    #[test]
    fn the_docs_list_exactly_these_benchmarks() {
        let (index, _) = include_str!("../../docs/benchmarks.md").split_once("\n## ").unwrap();
        let rows = index.lines().filter_map(|line| line.strip_prefix("| `")?.split_once('`'));
        let mut listed: Vec<_> = rows.map(|(name, _)| name).collect();
        let mut names: Vec<_> = BENCHMARKS.iter().map(|each| each.name).collect();
        listed.sort_unstable();
        names.sort_unstable();
        assert_eq!(listed, names);
    }
}
