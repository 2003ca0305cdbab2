//! What the RISC-V benchmarks share: their programs, their machine, and those that it is compared with.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ringfort_tests::{Launch, checkout, library};
use ringfort_vm::{Firmware, Installed, Isolation, Job};

/// The static program of `benches/workloads/riscv/NAME.c`.
pub fn compile(name: &str, flags: &[&str]) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let compiler = Launch::new("riscv64-linux-gnu-gcc", folder.path()).arg("-static").args(flags);
    let source = checkout().join(format!("benches/workloads/riscv/{name}.c"));
    compiler.arg("-I").arg(checkout().join("include")).arg(source).run().ok();
    Ok(fs::read(folder.path().join("a.out"))?)
}

/// The machine that ships.
pub fn installed(isolation: Isolation) -> Result<Installed> {
    Ok(Installed::at(&library("riscv"))?.with(isolation))
}

/// Runs a job that prints `N` lines, each of which is a number.
pub fn counts<const N: usize>(job: Job) -> Result<[u64; N]> {
    let output = job.output(b"")?.ok();
    let counts = output.lines().map(str::parse).collect::<Result<Vec<u64>, _>>();
    let counts = counts.ok().and_then(|counts| counts.try_into().ok());
    counts.with_context(|| format!("the guest printed {output}"))
}

/// A count in millions, for a table's cell.
pub fn millions(count: f64) -> String {
    format!("{:.1}", count / 1e6)
}

fn for_tests() -> PathBuf {
    library("riscv").join("../../../riscv-tests")
}

/// The job on the same kernel, with no driver, and on a monitor with its guard off.
pub fn unguarded(job: Job, isolation: Isolation) -> Job {
    job.firmware(Firmware::unguarded(&for_tests(), isolation)).without_driver()
}

/// The same, on the kernel without our patch.
pub fn unpatched(job: Job) -> Job {
    unguarded(job, Isolation::Gpt).kernel(for_tests().join("Image-plain"))
}
