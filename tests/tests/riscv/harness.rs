//! The machine under test, and programs for it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ringfort_tests::cache::{self, Key};
use ringfort_tests::{Launch, checkout};
use ringfort_vm::{Installed, Isolation, Job};

/// The time of a job that does not set its own.
pub const PATIENCE: Duration = Duration::from_mins(5);

/// Whether a test that boots Linux must return at once. Building the kernel is too slow for CI.
pub fn skipped() -> bool {
    let is_skipped = !ringfort_tests::full();
    if is_skipped {
        eprintln!("skipped: it boots Linux, which only `cargo xtask test --full` builds");
    }
    is_skipped
}

/// The folder of the firmware, the kernel and the other files that are installed.
pub fn shipped() -> PathBuf {
    ringfort_tests::library("riscv")
}

/// The folder of those that only tests use.
pub fn for_tests() -> PathBuf {
    shipped().ancestors().nth(3).unwrap().join("riscv-tests")
}

pub fn installed() -> Installed {
    Installed::at(&shipped()).unwrap()
}

/// A shell script for the guest, which stops at its first failure.
pub fn script(text: &str) -> Job {
    script_under(Isolation::Gpt, text)
}

pub fn script_under(isolation: Isolation, text: &str) -> Job {
    Job::script(&installed().with(isolation), text).limit(PATIENCE)
}

/// Runs a test that boots Linux under each kind of isolation.
pub fn in_both_modes(test: impl Fn(Isolation)) {
    if skipped() {
        return;
    }
    for isolation in Isolation::ALL {
        eprintln!("under {isolation}");
        test(isolation);
    }
}

/// A static program for RISC-V, built from C with our headers, or found in the user's cache.
pub fn c_program(name: &str, source: &str, flags: &[&str]) -> PathBuf {
    let headers = checkout().join("include");
    let key = Key::default().with((source, flags)).with_files(&headers).unwrap();
    // A flag may name a library of ours, which changes.
    let inputs = flags.iter().map(Path::new).filter(|path| path.is_absolute() && path.is_file());
    let key = inputs.fold(key, |key, input| key.with_files(input).unwrap());
    let folder = cache::get_or_build(&format!("riscv-{name}"), &key, |folder| {
        fs::write(folder.join("main.c"), source)?;
        let cc = Launch::new("riscv64-linux-gnu-gcc", folder).arg("-I").arg(&headers);
        cc.args(["-O2", "-static", "-o", name, "main.c"]).args(flags).patience(PATIENCE).run().ok();
        Ok(())
    });
    folder.unwrap().join(name)
}
