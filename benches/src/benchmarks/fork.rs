//! Shadow fork beside the creation of a RISC-V enclave. The count has every instruction of the
//! machine: the host library's, the driver's and the monitor's.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use ringfort_bench::report::{Table, Target};
use ringfort_tests::{Launch, checkout};
use ringfort_vm::{Installed, Isolation, Job};

/// The KiB of constants and of writable data in each program.
const SIZES: [[u64; 2]; 6] = [[16, 0], [128, 0], [1024, 0], [8192, 0], LARGEST, WRITING];
const LARGEST: [u64; 2] = [32 << 10, 0];
const WRITING: [u64; 2] = [16, 64];

/// The instructions of a creation, and the median and the mean of 101 forks.
fn count(installed: &Installed, [read_only, writable]: [u64; 2]) -> Result<[u64; 3]> {
    let folder = tempfile::tempdir()?;
    let sizes = [("READ_ONLY", read_only), ("WRITABLE", writable)];
    let compiler = Launch::new("riscv64-linux-gnu-gcc", folder.path())
        .args(sizes.map(|(name, kib)| format!("-D{name}={}", kib << 10)))
        .args(["-static", "-nostdlib", "-o", "sized"]);
    compiler.arg(checkout().join("benches/workloads/riscv/sized.c")).run().ok();

    let job = Job::script(installed, "ringfort-run --time-creation --copies 101 /sized");
    let job = job.file("/sized", fs::read(folder.path().join("sized"))?);
    let output = job.counting().limit(Duration::from_mins(15)).output(b"")?.ok();
    let counts = output.lines().map(str::parse).collect::<Result<Vec<_>, _>>();
    let counts = counts.ok().and_then(|counts| counts.try_into().ok());
    counts.with_context(|| format!("the guest printed {output}"))
}

pub fn run(isolation: Isolation) -> Result<Vec<Target>> {
    let installed = Installed::at(&ringfort_tests::library("riscv"))?.with(isolation);
    let mut table = Table::new([
        "Read-only KiB",
        "Writable KiB",
        "Creation",
        "Fork",
        "Times cheaper",
        "Fork, mean",
    ]);
    let mut targets = Vec::new();
    for sizes in SIZES {
        let [creation, fork, mean] = count(&installed, sizes)?;
        table.row(
            [sizes[0], sizes[1], creation, fork, creation / fork, mean].map(|it| it.to_string()),
        );
        if sizes == LARGEST {
            let gain = creation as f64 / fork as f64;
            targets.push(Target::at_least("Creation beside a fork, at 32 MiB", gain, 2000.0));
        } else if sizes == WRITING {
            let what = "Instructions of a fork with 64 KiB of writable data";
            targets.push(Target::at_most(what, fork as f64, 500_000.0));
        }
    }
    println!(
        "Counted: instructions until the enclave can run. A fork is the median of 101, and the mean \
         includes donating their pages. Penglai reports 4 to 989 times.\n\n{table}"
    );
    Ok(targets)
}
