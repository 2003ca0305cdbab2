//! The machine that the RISC-V benchmarks compare with.

use std::path::PathBuf;

use ringfort_vm::{Firmware, Isolation, Job};

fn for_tests() -> PathBuf {
    ringfort_tests::library("riscv").join("../../../riscv-tests")
}

/// The job on the same kernel, with no driver, and on a monitor with its guard off.
pub fn unguarded(job: Job, isolation: Isolation) -> Job {
    job.firmware(Firmware::unguarded(&for_tests(), isolation)).without_driver()
}

/// The same, on the kernel without our patch.
pub fn unpatched(job: Job) -> Job {
    unguarded(job, Isolation::Gpt).kernel(for_tests().join("Image-plain"))
}
