//! `ringfort tree compare` on random accesses and on real programs, beside the paper's slowdowns.

use std::ffi::OsString;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use ringfort_bench::report::{Table, Target};
use ringfort_bench::{Scale, cpu, workload};
use ringfort_tests::prefix;
use serde_json::Value;

/// Each with the share of its full input that it runs.
const PROGRAMS: [(&str, u32); 6] = [
    ("hashjoin", 20),
    ("btree", 20),
    ("pagerank", 10),
    ("bfs", 20),
    ("sqlite", 10),
    ("gcbench", 5),
];

/// Each range, with the paper's slowdowns for the mountable tree and for SGX's.
const RANDOM: [(u32, [&str; 2]); 2] = [(64, ["1.67", "2.18"]), (512, ["1.97", "99"])];
const LARGE_CACHES: [&str; 3] = ["--cache=8M", "--ways=16", "--metadata-cache=64K"];

const SCHEMES: [&str; 3] = ["Mountable", "SGX", "VAULT"];
const PARTS: [&str; 7] =
    ["instructions", "data", "nodes", "tags", "overflows", "mounting", "paging"];

struct Run {
    name: String,
    document: Value,
    cpu_seconds: f64,
}

impl Run {
    fn new(name: String, arguments: impl IntoIterator<Item: Into<OsString>>) -> Result<Self> {
        eprintln!("Comparing {name}");
        let mut command = Command::new(prefix().join("bin/ringfort"));
        command.args(["tree", "compare", "--json=-"]).args(arguments.into_iter().map(Into::into));
        let before = cpu::children()?;
        let output = command.stdin(Stdio::null()).output()?;
        let cpu_seconds = cpu::children()?.saturating_sub(before).as_secs_f64();
        ensure!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        let document: Value = serde_json::from_slice(&output.stdout).context(name.clone())?;
        ensure!(
            document["findings"] == Value::Array(Vec::new()),
            "{name}: {}",
            document["findings"]
        );
        Ok(Self { name, document, cpu_seconds })
    }

    /// A missing figure is not a number, and so meets no target.
    fn figure(&self, pointer: &str) -> f64 {
        self.document.pointer(pointer).and_then(Value::as_f64).unwrap_or(f64::NAN)
    }

    fn slowdowns(&self, of: &[&str]) -> Vec<String> {
        of.iter().map(|it| format!("{:.2}", self.figure(&format!("/{it}/slowdown")))).collect()
    }
}

pub fn run() -> Result<Vec<Target>> {
    let random = |mib, note, flags: &[&str]| {
        let range = format!("--random={mib}M");
        Run::new(format!("Random, {mib} MiB{note}"), [&[range.as_str()], flags].concat())
    };
    let mut runs =
        RANDOM.iter().map(|(mib, _)| random(*mib, "", &[])).collect::<Result<Vec<_>>>()?;
    runs.push(random(512, ", large caches", &LARGE_CACHES)?);
    let mut programs = Table::new([
        "Program",
        "Input",
        "Peak, MiB",
        "Instructions, millions",
        "Misses in 1,000",
        "Native CPU, s",
        "Traced CPU, s",
    ]);
    for (name, percent) in PROGRAMS {
        let program = workload(name)?.build(Scale::percent(percent))?;
        let native = program.run_native()?.as_secs_f64();
        let run = Run::new(name.into(), ["--".into()].into_iter().chain(program.command_line()))?;
        let instructions = run.figure("/counted/instructions");
        programs.row([
            name.into(),
            format!("{percent}%"),
            format!("{:.0}", run.figure("/program/peak_bytes") / f64::from(1 << 20)),
            format!("{:.0}", instructions / 1e6),
            format!("{:.1}", 1e3 * run.figure("/counted/cache_misses") / instructions),
            format!("{native:.2}"),
            format!("{:.1}", run.cpu_seconds),
        ]);
        runs.push(run);
    }

    println!("Predicted slowdowns. Large caches are {}.\n", LARGE_CACHES.join(" "));
    println!("{}\n{}", slowdowns(&runs), beside_the_paper(&runs));
    println!("Predicted cycles for each random access.\n\n{}", breakdown(&runs[..RANDOM.len()]));
    println!("Walks: counted misses, and predicted slowdowns.\n\n{}", walks(&runs));
    println!("The programs: counted, with measured times.\n\n{programs}");

    let large = &runs[1];
    let mounting = large.figure("/results/0/predicted_cycles/mounting");
    let each = mounting / large.figure("/results/0/counted/mounts");
    println!("A mount at 512 MiB is predicted to take {each:.0} cycles.\n");
    let paging = large.figure("/results/1/predicted_cycles/paging");
    Ok(vec![Target::at_least(
        "Paging over mounting at 512 MiB, predicted",
        paging / mounting,
        10.0,
    )])
}

fn slowdowns(runs: &[Run]) -> Table {
    let full_size = ["SGX, full size", "VAULT, full size"];
    let mut table = Table::new([&["Accesses"][..], &SCHEMES, &full_size].concat());
    for run in runs {
        let columns = ["results/0", "results/1", "results/2", "full_size/1", "full_size/2"];
        table.row([vec![run.name.clone()], run.slowdowns(&columns)].concat());
    }
    table
}

fn beside_the_paper(runs: &[Run]) -> Table {
    let mut table = Table::new(["Random accesses", "The paper", "Here", "Low", "High"]);
    for (run, (mib, published)) in runs.iter().zip(RANDOM) {
        for (index, published) in published.into_iter().enumerate() {
            let range =
                [1, 0, 2].map(|at| run.figure(&format!("/results/{index}/slowdown_range/{at}")));
            let names = [format!("{}, {mib} MiB", SCHEMES[index]), published.into()];
            table.row(names.into_iter().chain(range.map(|figure| format!("{figure:.2}"))));
        }
    }
    table
}

fn breakdown(runs: &[Run]) -> Table {
    let headings = PARTS.map(|part| part[..1].to_uppercase() + &part[1..]);
    let mut table = Table::new(["Scheme".into()].into_iter().chain(headings));
    for (run, (mib, _)) in runs.iter().zip(RANDOM) {
        for (index, scheme) in SCHEMES.into_iter().enumerate() {
            let cycles = PARTS.map(|part| {
                let all = run.figure(&format!("/results/{index}/predicted_cycles/{part}"));
                format!("{:.0}", all / run.figure("/random/accesses"))
            });
            table.row([format!("{scheme}, {mib} MiB")].into_iter().chain(cycles));
        }
    }
    table
}

fn walks(runs: &[Run]) -> Table {
    let mut table =
        Table::new(["Accesses", "TLB misses in 1,000", "Two stages, 2 MiB", "Two stages, 4 KiB"]);
    for run in runs {
        let misses = 1e3 * run.figure("/counted/tlb_misses") / run.figure("/counted/instructions");
        let front = vec![run.name.clone(), format!("{misses:.1}")];
        table.row([front, run.slowdowns(&["walks/1", "walks/2"])].concat());
    }
    table
}
