//! Shadow fork beside the creation of a RISC-V enclave. The count has every instruction of the
//! machine: the host library's, the driver's and the monitor's.

use std::time::Duration;

use anyhow::Result;
use ringfort_bench::report::{Table, Target};
use ringfort_vm::{Installed, Isolation, Job};

use crate::riscv;

/// The KiB of constants and of writable data in each program.
const SIZES: [[u64; 2]; 6] = [[16, 0], [128, 0], [1024, 0], [8192, 0], LARGEST, WRITING];
const LARGEST: [u64; 2] = [32 << 10, 0];
const WRITING: [u64; 2] = [16, 64];

/// The instructions of a creation, and the median and the mean of 101 forks.
fn count(installed: &Installed, [read_only, writable]: [u64; 2]) -> Result<[u64; 3]> {
    let read_only = format!("-DREAD_ONLY={}", read_only << 10);
    let writable = format!("-DWRITABLE={}", writable << 10);
    let program = riscv::compile("sized", &["-nostdlib", &read_only, &writable])?;
    let job = Job::script(installed, "ringfort-run --time-creation --copies 101 /sized");
    riscv::counts(job.file("/sized", program).counting().limit(Duration::from_mins(15)))
}

pub fn run(isolation: Isolation) -> Result<Vec<Target>> {
    let installed = riscv::installed(isolation)?;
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
