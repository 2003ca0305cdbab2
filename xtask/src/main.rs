//! Tests, measures and installs Ringfort. Each task first installs the packages that it lacks, so
//! a fresh machine needs only Rust.

mod architecture;
mod cargo;
mod dist;
mod files;
mod fuzz;
mod install;
mod libraries;
mod lint;
mod packages;
mod riscv;
mod sources;
mod stage;
mod tidy;
mod workspace;

use std::num::NonZeroU32;
use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use xshell::cmd;

use crate::cargo::Artifacts;
use crate::libraries::Library;
use crate::workspace::Workspace;

/// Tests, measures and installs Ringfort, after installing any missing packages.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the lints, the architecture check and the tests
    Test {
        /// Add the long runs: more random cases, the slow tests and fuzzing
        #[arg(long)]
        full: bool,
    },
    /// Run only the lints and the architecture check
    Lint,
    /// Run only the fuzzers
    Fuzz {
        /// How long to run each target
        #[arg(long, default_value_t = fuzz::SECONDS)]
        seconds: NonZeroU32,
    },
    /// Run the benchmarks and print each result beside its target
    Bench {
        /// Run only this benchmark
        name: Option<String>,
    },
    /// Build all but the RISC-V virtual machine into `target/stage`, where tests look
    Stage,
    /// Build only the page manager's libraries and QEMU's plugin, into `target/stage`
    Libraries {
        /// Build only this one
        name: Option<Library>,
    },
    /// Build only the RISC-V virtual machine, into `target/stage`
    Riscv {
        /// Build only these parts [default: all that are installed]
        parts: Vec<riscv::Part>,
    },
    /// Build Ringfort and copy it into a folder, which can be moved afterwards
    Install {
        /// The folder that receives `bin`, `include`, `lib` and `share`
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
        /// Do not build the RISC-V virtual machine, whose Linux takes minutes the first time
        #[arg(long)]
        without_vm: bool,
    },
    /// Build a tarball and a Debian package of what `install` installs, in `target/dist`
    Dist,
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    use packages::{
        BROWSER, BUILD, COMPILER, DIST, FUZZ, KERNEL, LIBRARIES, LINT, MANAGER, PEERS, PROJECTS,
        RISCV, SIMULATION, SUITES, SYNTHESIS, WORKLOADS,
    };

    let workspace = Workspace::locate()?;
    let sh = &workspace.shell;
    let quick = [BUILD, COMPILER, LINT, WORKLOADS, MANAGER, PROJECTS, BROWSER, RISCV, SIMULATION];
    match task {
        Task::Test { full: false } => {
            packages::ensure(sh, &quick)?;
            lint::run(&workspace, || {
                riscv::build(&workspace, &[riscv::WITHOUT_LINUX])?;
                test(&workspace, &[])
            })
        }
        Task::Test { full: true } => {
            packages::ensure(sh, &[&quick[..], &[SUITES, KERNEL, SYNTHESIS, FUZZ]].concat())?;
            lint::run(&workspace, || lint::slow(sh))?;
            riscv::build(&workspace, &[riscv::SHIPPED, riscv::FOR_TESTS])?;
            test(&workspace, &[("PROPTEST_CASES", "5000"), ("RINGFORT_FULL_TESTS", "1")])?;
            fuzz::run(&workspace, fuzz::SECONDS)
        }
        Task::Lint => {
            packages::ensure(sh, &[BUILD, COMPILER, LINT, RISCV])?;
            lint::run(&workspace, || lint::slow(sh))
        }
        Task::Fuzz { seconds } => {
            packages::ensure(sh, &[BUILD, FUZZ])?;
            fuzz::run(&workspace, seconds)
        }
        Task::Bench { name } => {
            packages::ensure(sh, &[BUILD, COMPILER, WORKLOADS, MANAGER, PROJECTS, SUITES, PEERS])?;
            if name.as_ref().is_none_or(|name| name.starts_with("hw")) {
                packages::ensure(sh, &[SIMULATION, SYNTHESIS])?;
            }
            if name.as_ref().is_none_or(|name| name.starts_with("riscv")) {
                riscv::build(&workspace, &[riscv::SHIPPED, riscv::FOR_BENCHMARKS])?;
            }
            stage::run(&workspace)?;
            Ok(cmd!(sh, "cargo run --release --locked -p ringfort-bench -- {name...}").run()?)
        }
        Task::Stage => {
            packages::ensure(sh, &[BUILD, COMPILER])?;
            eprintln!("Staged {}", stage::run(&workspace)?.display());
            Ok(())
        }
        Task::Libraries { name } => {
            packages::ensure(sh, &[BUILD, LIBRARIES])?;
            let wanted = if name.is_some() { name.as_slice() } else { Library::value_variants() };
            eprintln!("Staged {}", stage::libraries(&workspace, wanted)?.display());
            Ok(())
        }
        Task::Riscv { parts } => {
            riscv::build(&workspace, &[if parts.is_empty() { riscv::SHIPPED } else { &parts }])
        }
        Task::Install { prefix, without_vm } => {
            let prefix = path::absolute(prefix)?;
            packages::ensure(sh, &[BUILD, COMPILER])?;
            install::run(&workspace, &prefix, !without_vm)?;
            eprintln!(
                "Installed ringfort, ringfort-cc and ringfort-c++ in {}",
                prefix.join("bin").display()
            );
            Ok(())
        }
        Task::Dist => {
            packages::ensure(sh, &[BUILD, COMPILER, DIST])?;
            dist::run(&workspace)
        }
    }
}

/// Tests the release build, because that is the one whose security checks must hold. The
/// compiler is tested as users get it: installed, and then moved.
fn test(workspace: &Workspace, env: &[(&str, &str)]) -> Result<()> {
    // This selection gives the libraries the features that they have in tests, so none is built twice.
    let programs = Artifacts::programs(workspace, &["--workspace", "--bins", "--tests"])?;
    let folder = tempfile::tempdir()?;
    let (installed, moved) = (folder.path().join("installed"), folder.path().join("moved"));
    install::with(workspace, &programs, &installed)?;
    std::fs::rename(installed, &moved)?;
    let for_tests = workspace.stage().join(riscv::TESTS_FOLDER);
    files::copy(&for_tests, &moved.join(riscv::TESTS_FOLDER))?;

    let tests = cmd!(workspace.shell, "cargo test --workspace --release --locked --no-fail-fast");
    Ok(tests.env("RINGFORT_PREFIX", moved).envs(env.iter().copied()).run()?)
}
