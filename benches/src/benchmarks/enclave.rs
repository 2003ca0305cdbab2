//! Programs that only compute, in a RISC-V enclave and as plain processes of a kernel without the
//! guard. The count has every instruction of the machine: the program's, the runtime's, the
//! monitor's and the host's.

use std::fmt::Write;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ringfort_bench::report::{Table, Target};
use ringfort_bench::stats::geometric_mean;
use ringfort_tests::Compiler;
use ringfort_tests::programs::{RISCV_LUA, RISCV_ZLIB};
use ringfort_vm::{Isolation, Job};

use crate::riscv::{self, millions};

/// A name, a command, and the same program with nothing to do.
const PROGRAMS: [[&str; 3]; 8] = [
    ["primes", "/compute primes", "/compute"],
    ["qsort", "/compute qsort", "/compute"],
    ["bigint", "/compute bigint", "/compute"],
    ["records", "/compute records", "/compute"],
    ["mixed", "/compute mixed", "/compute"],
    ["BusyBox's sha512sum", "/bin/sha512sum /large", "/bin/sha512sum /dev/null"],
    ["zlib's minigzip", "/minigzip < /small", "/minigzip < /dev/null"],
    ["Lua", "/lua /work.lua", "/lua /dev/null"],
];

const PREPARE: &str = "seq 250000 > /small; cat /small /small /small > /large\n";

/// What one program cost.
struct Count {
    /// With nothing to do: starting and ending.
    fixed: f64,
    /// What its work added to that.
    work: f64,
    digest: String,
}

fn files() -> Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    for name in ["compute", "elapsed"] {
        files.push((format!("/{name}"), riscv::compile(name, &["-O2"])?));
    }
    for (path, recipe, file) in
        [("/lua", RISCV_LUA, "src/lua"), ("/minigzip", RISCV_ZLIB, "minigzip")]
    {
        files.push((
            path.into(),
            fs::read(recipe.build(Compiler::Plain, &[])?.folder().join(file))?,
        ));
    }
    files.push(("/work.lua".into(), include_bytes!("../../stores/work.lua").into()));
    Ok(files)
}

fn count(runner: &str, job: impl FnOnce(&str) -> Job) -> Result<Vec<Count>> {
    let mut script = String::from(PREPARE);
    for [_, busy, idle] in PROGRAMS {
        for command in [idle, busy] {
            writeln!(script, "/elapsed {runner} {command} > /output 2>> /figures")?;
        }
        script += "md5sum < /output >> /figures\n";
    }
    let job = job(&(script + "cat /figures")).counting().limit(Duration::from_mins(15));
    let output = job.output(b"")?.ok();
    let lines: Vec<_> = output.lines().collect();
    let parse = |&[fixed, whole, digest]: &[&str; 3]| {
        let (fixed, whole): (f64, f64) = (fixed.parse()?, whole.parse()?);
        Ok(Count { fixed, work: whole - fixed, digest: digest.into() })
    };
    let counts = lines.as_chunks().0.iter().map(parse).collect::<Result<_>>();
    counts.with_context(|| format!("the guest printed {output}"))
}

pub fn run() -> Result<Vec<Target>> {
    let (installed, files) = (riscv::installed(Isolation::Gpt)?, files()?);
    let job = |script: &str| {
        let add = |job: Job, (path, bytes): &(String, Vec<u8>)| job.file(path, bytes.clone());
        files.iter().fold(Job::script(&installed, script), add)
    };
    let plain = count("", |script| riscv::unpatched(job(script)))?;
    let enclosed = count("ringfort-run", job)?;

    let mut table = Table::new([
        "Program",
        "Work, plain",
        "In an enclave",
        "Change",
        "Start and end, plain",
        "In an enclave",
        "Change in all",
    ]);
    let percent = |ratio: f64| format!("{:+.2}%", (ratio - 1.0) * 100.0);
    let (mut of_work, mut of_all) = (Vec::new(), Vec::new());
    for (([name, ..], plain), enclosed) in PROGRAMS.into_iter().zip(plain).zip(enclosed) {
        ensure!(plain.digest == enclosed.digest, "{name} has another output in an enclave");
        let work = enclosed.work / plain.work;
        let all = (enclosed.fixed + enclosed.work) / (plain.fixed + plain.work);
        table.row([
            name.into(),
            millions(plain.work),
            millions(enclosed.work),
            percent(work),
            millions(plain.fixed),
            millions(enclosed.fixed),
            percent(all),
        ]);
        of_work.push(work);
        of_all.push(all);
    }
    let [work, all] = [of_work, of_all].map(|ratios| geometric_mean(&ratios));
    table.row(["Geometric mean", "", "", &percent(work), "", "", &percent(all)]);
    println!(
        "Counted: millions of instructions. Start and end is the program with nothing to do, and \
         includes creating the enclave; work is the rest. Penglai's +1.7% is time on an FPGA, which \
         includes costs of traps and TLB misses that a count hides.\n\n{table}"
    );
    Ok(vec![Target::at_most(
        "Work in an enclave beside a plain process, without creation",
        work,
        1.01,
    )])
}
