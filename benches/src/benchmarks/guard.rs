//! What the Guarded Page Table costs the RISC-V host: the guarded kernel on the monitor, beside the
//! same kernel without the guard on the firmware without it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ringfort_bench::report::{Table, Target};
use ringfort_tests::debian;
use ringfort_vm::{Installed, Isolation, Job};

use crate::riscv;

const CAVEAT: &str = "The paper's figures are times on an FPGA, which include costs of traps and \
                      TLB misses that a count hides.";

/// Where a mapping lies decides how many tables it needs, so both machines must choose alike.
const MAPPING_SCRIPT: &str = "echo 0 > /proc/sys/kernel/randomize_va_space; /mapping";

/// Redis, and the packages of the libraries that it loads.
const PACKAGES: [&str; 12] = [
    "redis-tools",
    "libatomic1",
    "libc6",
    "libcap2",
    "libgcc-s1",
    "libjemalloc2",
    "liblzf1",
    "libssl3t64",
    "libstdc++6",
    "libsystemd0",
    "libzstd1",
    "zlib1g",
];

/// Debian's server is the same file as its checker, and chooses by its name.
const REDIS: [(&str, &str); 3] = [
    ("/bin/redis-server", "usr/bin/redis-check-rdb"),
    ("/bin/redis-benchmark", "usr/bin/redis-benchmark"),
    ("/bin/redis-cli", "usr/bin/redis-cli"),
];
const LIBRARIES: &str = "usr/lib/riscv64-linux-gnu";

/// Each request names one of many keys, so that the server's memory grows.
const REDIS_SCRIPT: &str = r#"
ifconfig lo up
redis-server --bind 127.0.0.1 --save '' > /dev/null &
until redis-cli ping > /dev/null 2>&1; do kill -0 $!; sleep 0.1; done
for clients in 50 1; do
    redis-cli flushall > /dev/null
    redis-benchmark --csv --seed 1 -t set,get -n 20000 -r 100000 -d 256 -c $clients > /rates
    awk -F '"' -v clients=$clients 'NR > 1 { printf "%.0f %s, -c %d\n", 1e9 / $4, $2, clients }' /rates
    test "$(redis-cli dbsize)" -gt 15000
done
"#;

/// Runs a job whose lines are a count and a name on both machines. Prints their table, and gives
/// each name with its ratio.
fn compare(job: impl Fn(&Installed) -> Job) -> Result<Vec<(String, f64)>> {
    let guarded = job(&riscv::installed(Isolation::Gpt)?).counting().without_driver();
    let guarded = guarded.limit(Duration::from_mins(15));
    let plain = riscv::unpatched(guarded.clone());
    let (plain, guarded) = (counts(plain)?, counts(guarded)?);
    ensure!(!plain.is_empty() && plain.len() == guarded.len(), "the machines did different work");

    let mut table = Table::new(["Work", "Plain", "Guarded", "Change"]);
    let mut ratios = Vec::new();
    for ((name, plain), (_, guarded)) in plain.into_iter().zip(guarded) {
        let change = format!("{:+.1}%", (guarded / plain - 1.0) * 100.0);
        table.row([name.clone(), plain.to_string(), guarded.to_string(), change]);
        ratios.push((name, guarded / plain));
    }
    println!("{table}");
    Ok(ratios)
}

fn counts(job: Job) -> Result<Vec<(String, f64)>> {
    let output = job.output(b"")?.ok();
    let parse = |line: &str| {
        let (count, name) = line.split_once(' ')?;
        Some((name.into(), count.parse().ok()?))
    };
    let counts = output.lines().map(parse).collect::<Option<_>>();
    counts.with_context(|| format!("the guest printed {output}"))
}

pub fn mapping() -> Result<Vec<Target>> {
    let program = riscv::compile("mapping", &["-O2", "-D_GNU_SOURCE"])?;
    println!("Counted: instructions each time. Penglai's mapping costs +26 to 46%. {CAVEAT}\n");
    let ratios = compare(|it| Job::script(it, MAPPING_SCRIPT).file("/mapping", program.clone()))?;
    let promised = ratios.into_iter().filter(|(name, _)| name.starts_with("Map, touch, unmap"));
    Ok(promised.map(|(name, ratio)| Target::at_most(name, ratio, 1.15)).collect())
}

pub fn redis() -> Result<Vec<Target>> {
    let root = debian::riscv64_packages(&PACKAGES)?;
    let mut files = Vec::from(REDIS.map(|(path, from)| (path.into(), root.join(from))));
    for entry in root.join(LIBRARIES).read_dir()? {
        let entry = entry?;
        if entry.path().is_file() {
            files.push((Path::new("/lib").join(entry.file_name()), entry.path()));
        }
    }

    println!(
        "Counted: instructions a request, the client's included. Penglai's Redis costs +5 to 6%. \
         {CAVEAT}\n"
    );
    let ratios = compare(|installed| {
        let job = Job::script(installed, REDIS_SCRIPT);
        files.iter().fold(job, |job, (path, from)| job.copy(path, from))
    })?;
    Ok(ratios.into_iter().map(|(name, ratio)| Target::at_most(name, ratio, 1.02)).collect())
}
