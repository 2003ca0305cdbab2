//! The preload library: what it costs in CPU time, and the fresh pages that it and its peers save.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};
use ringfort_bench::report::{Table, Target, mib};
use ringfort_bench::{Observed, Scale, preloading, stats, workload};

/// Plain and preloaded runs take turns, so that a drift in the machine's speed affects both.
const PAIRS: usize = 7;

const JEMALLOC: &str = "/usr/lib/x86_64-linux-gnu/libjemalloc.so.2";
const MIMALLOC: &str = "/usr/lib/x86_64-linux-gnu/libmimalloc.so.2";

type Variables = Vec<(&'static str, OsString)>;

/// Compares the least times, since other load only ever adds to one.
pub fn time() -> Result<Vec<Target>> {
    let mut table = Table::new([
        "Workload",
        "Plain CPU, s",
        "Preloaded CPU, s",
        "Ratio",
        "Plain peak, MiB",
        "Preloaded peak, MiB",
    ]);
    let mut ratios = Vec::new();
    for name in ["gcbench", "rbench", "redis", "node", "java", "sqlite"] {
        // Most of a run of Redis is spent idle.
        let program =
            workload(name)?.build(Scale::percent(if name == "redis" { 50 } else { 100 }))?;
        let (mut plain, mut ours) = (Vec::new(), Vec::new());
        for _ in 0..PAIRS {
            plain.push(program.observe(&[])?);
            ours.push(program.observe(&[preloading()])?);
        }
        // Redis prints a log. Its client checks every answer.
        let agrees = |run: &Observed| name == "redis" || run.printed == plain[0].printed;
        ensure!(ours.iter().all(agrees), "{name} gave another result");
        let [plain, ours] = [plain, ours].map(|mut runs| {
            runs.sort_by_key(|run| run.cpu_time);
            runs.swap_remove(0)
        });
        let ratio = ours.cpu_time.div_duration_f64(plain.cpu_time);
        ratios.push(ratio);
        table.row([
            name.into(),
            seconds(&plain),
            seconds(&ours),
            format!("{ratio:.2}"),
            mib(plain.peak),
            mib(ours.peak),
        ]);
    }
    println!("{table}");
    Ok(vec![Target::at_most("Preloaded over plain CPU time, worst", stats::max(&ratios), 1.05)])
}

pub fn pages() -> Result<Vec<Target>> {
    // The loader would only warn, and glibc's figures would stand under another name.
    for library in [JEMALLOC, MIMALLOC] {
        ensure!(
            Path::new(library).exists(),
            "{library} is missing; `cargo xtask bench` installs it"
        );
    }
    let mut targets = Vec::new();
    for (name, least) in [("gcbench-original", 4.0), ("gcbench", 4.0), ("rbench", 2.0)] {
        let program = workload(name)?.build(Scale::FULL)?;
        let (plain, ours) = (program.observe(&[])?, program.observe(&[preloading()])?);
        let fall = |run: &Observed| plain.faults as f64 / run.faults as f64;
        let mut table = Table::new([name, "Fresh pages", "Fall", "Peak, MiB", "CPU, s"]);
        let mut show = |label: &str, run: &Observed| {
            let (faults, fall) = (run.faults.to_string(), format!("{:.2}", fall(run)));
            table.row([label.into(), faults, fall, mib(run.peak), seconds(run)]);
        };
        show("glibc", &plain);
        show("Ringfort", &ours);
        for (peer, mut variables) in peers() {
            // Python maps its own arenas, which an allocator sees only if Python's is turned off.
            variables.push(("PYTHONMALLOC", "malloc".into()));
            show(peer, &program.observe(&variables)?);
        }
        println!("{table}");
        targets.push(Target::at_least(format!("Fall in fresh pages, {name}"), fall(&ours), least));
    }
    Ok(targets)
}

/// Each is told never to give memory back.
fn peers() -> [(&'static str, Variables); 3] {
    let set = |pairs: &[(&'static str, &str)]| {
        pairs.iter().map(|&(name, value)| (name, value.into())).collect()
    };
    let glibc = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0xffffffffff:glibc.malloc.top_pad=0x400000";
    let jemalloc = "dirty_decay_ms:-1,muzzy_decay_ms:-1,oversize_threshold:0";
    let mimalloc = [
        ("LD_PRELOAD", MIMALLOC),
        ("MIMALLOC_RESERVE_OS_MEMORY", "2GiB"),
        ("MIMALLOC_ALLOW_DECOMMIT", "0"),
        ("MIMALLOC_PURGE_DELAY", "-1"),
    ];
    [
        ("glibc, tuned", set(&[("GLIBC_TUNABLES", glibc)])),
        ("jemalloc, tuned", set(&[("LD_PRELOAD", JEMALLOC), ("MALLOC_CONF", jemalloc)])),
        ("mimalloc, tuned", set(&mimalloc)),
    ]
}

fn seconds(run: &Observed) -> String {
    format!("{:.2}", run.cpu_time.as_secs_f64())
}
