//! The case studies in `examples`. A count has every instruction of the machine, in every mode.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ringfort_bench::report::{Table, Target};
use ringfort_tests::Launch;
use ringfort_tests::examples::{self, pixels, prose};
use ringfort_vm::{Installed, Isolation, Job};

use crate::riscv::{self, millions};

/// The pixels on a side, and how many frames are counted.
const FRAMES: [[usize; 2]; 7] =
    [[32, 256], [64, 256], [128, 128], [256, 64], [512, 32], [1024, 8], [2048, 4]];
const TARGET_SIDE: usize = 512;

/// The KiB of text that the mappers divide among them.
const TEXTS: [usize; 3] = [64, 1024, 8192];

/// Boots machines that have `/elapsed`, and run scripts in a folder with an example's programs.
struct Bench {
    installed: Installed,
    programs: Vec<(String, Vec<u8>)>,
}

impl Bench {
    fn new(built: &Path, names: &[&str], isolation: Isolation) -> Result<Self> {
        let mut programs = vec![("/elapsed".into(), riscv::compile("elapsed", &["-O2"])?)];
        for name in names {
            programs.push((format!("/{name}"), fs::read(built.join(name))?));
        }
        Ok(Self { installed: riscv::installed(isolation)?, programs })
    }

    fn guarded(&self, script: &str) -> Job {
        let job = Job::script(&self.installed, script).counting().limit(Duration::from_mins(15));
        self.programs.iter().fold(job, |job, (path, bytes)| job.file(path, bytes.clone()))
    }

    fn unguarded(&self, script: &str) -> Job {
        riscv::unguarded(self.guarded(script), self.installed.machine().firmware.isolation)
    }
}

/// Runs a job that prints `N` lines which start with a figure, and then a digest of its results.
fn figures<const N: usize>(job: Job) -> Result<([f64; N], String)> {
    let output = job.output(b"")?.ok();
    let mut lines = output.lines().filter_map(|line| line.split(' ').next());
    let figures: Vec<_> = lines.by_ref().take(N).filter_map(|word| word.parse().ok()).collect();
    let both = figures.try_into().ok().zip(lines.next().map(Into::into));
    both.with_context(|| format!("the guest printed {output}"))
}

pub fn pipeline(isolation: Isolation) -> Result<Vec<Target>> {
    let names = ["pipeline", "entry", "resize", "rotate", "erode", "whole", "plain"];
    let bench = Bench::new(&examples::build("pipeline", "")?, &names, isolation)?;
    let mut table =
        Table::new(["Side", "Four processes", "Four enclaves", "Change", "One enclave", "Change"]);
    let (mut targets, mut starts) = (Vec::new(), String::new());
    for [side, frames] in FRAMES {
        let frame = [format!("P6\n{side} {side}\n255\n").into(), pixels(side * side, 1)].concat();
        // The first run only warms the machine. Each has a new file, so none frees another's.
        let count = |machine: fn(&Bench, &str) -> Job, command: &str| {
            let script = format!(
                "for n in $(seq 0 {frames}); do cat /frame; done > frames
                {command} < /frame > warm
                /elapsed {command} 2>&1 < /frame > first
                /elapsed {command} 2>&1 < frames > all
                md5sum all"
            );
            let ([first, all], digest) = figures(machine(&bench, &script).file("/frame", &*frame))?;
            let each = (all - first) / frames as f64;
            anyhow::Ok((each, first - each, digest))
        };
        let plain = count(Bench::unguarded, "/plain")?;
        let four = count(Bench::guarded, "/pipeline /entry /resize /rotate /erode")?;
        let one = count(Bench::guarded, "/pipeline /whole")?;
        ensure!(four.2 == plain.2 && one.2 == plain.2, "the images differ at {side} pixels a side");

        let whole = |each: f64| format!("{each:.0}");
        let change = |each: f64| format!("{:+.2}%", (each / plain.0 - 1.0) * 100.0);
        let [first, second] = [four.0, one.0].map(|each| [whole(each), change(each)]);
        table.row([[side.to_string(), whole(plain.0)], first, second].concat());
        if side == TARGET_SIDE {
            let what = "Four enclaves beside four processes, at 512 x 512";
            targets.push(Target::at_most(what, four.0 / plain.0, 1.0));
            starts = [plain.1, four.1, one.1].map(millions).join(", ");
        }
    }
    println!(
        "Counted: instructions for each frame after the first, from reading it to writing its \
         result. The processes run on the same kernel with the guard off. Penglai reports 7 to 9% \
         less time on an FPGA.\n\n{table}\nStarting and ending, in millions, at 512 x 512: {starts}\n"
    );
    Ok(targets)
}

pub fn mapreduce(isolation: Isolation) -> Result<Vec<Target>> {
    let built = examples::build("mapreduce", "")?;
    let bench = Bench::new(&built, &["wordcount", "worker", "plain"], isolation)?;
    let mut table = Table::new([
        "Workers",
        "Text, KiB",
        "Created",
        "Forked",
        "Times cheaper",
        "Created, in all",
        "Forked, in all",
        "Times cheaper",
        "Processes, in all",
    ]);
    for (workers, kib) in [1, 4].into_iter().flat_map(|workers| TEXTS.map(|kib| (workers, kib))) {
        let with_texts = |job: Job| {
            let text = |index: usize| prose((kib << 10) / workers, index as u64);
            (0..workers).fold(job, |job, index| job.file(format!("/text{index}"), text(index)))
        };
        let script = |command: &str| {
            format!(
                "/elapsed {command} {workers} /text* > said 2>&1; cat said; cat part-* | md5sum"
            )
        };
        let enclosed = |command: &str| {
            let ([job, all], digest) = figures(with_texts(bench.guarded(&script(command))))?;
            anyhow::Ok((job * 1e6, all, digest))
        };
        let created = enclosed("/wordcount --create /worker")?;
        let forked = enclosed("/wordcount /worker")?;
        let ([plain], digest) = figures(with_texts(bench.unguarded(&script("/plain"))))?;
        ensure!(created.2 == digest && forked.2 == digest, "the counts of {kib} KiB differ");

        let mut row = vec![format!("{workers} + {workers}"), kib.to_string()];
        for (created, forked) in [(created.0, forked.0), (created.1, forked.1)] {
            row.extend([millions(created), millions(forked), format!("{:.2}", created / forked)]);
        }
        row.push(millions(plain));
        table.row(row);
    }
    let sizes = Launch::new("riscv64-linux-gnu-size", &built).arg("worker").run().ok();
    println!(
        "Counted: millions of instructions for a job, and then in all, with the host's start and \
         the template. Penglai reports 2.0 and 3.6 times, the second on four cores.\n\n{table}\n\
         The worker's bytes:\n\n```text\n{sizes}```"
    );
    Ok(Vec::new())
}
