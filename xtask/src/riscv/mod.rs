//! Builds what runs on RISC-V, in `target/stage`.

mod cross;
mod firmware;
mod guest;
mod kernel;
mod modules;
mod runtime;
mod sdk;
mod stock;
mod storage;
pub mod stores;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::cmd;

pub use self::cross::{Cross, Target};
use crate::packages::{self, BUILD, KERNEL, RISCV};
use crate::workspace::Workspace;

/// In the order in which they must be built.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Part {
    /// The first stage and the monitor
    Firmware,
    /// The runtime of enclaves
    Runtime,
    /// Linux with the guard
    Kernel,
    /// The driver
    Driver,
    /// Debian's own kernel, and the driver for it
    StockKernel,
    /// The host library for C
    Sdk,
    /// The file system server
    Storage,
    /// The compiler's runtime
    Stores,
    /// The virtual machine's files
    Guest,
    /// For tests: the monitor with its guard off, and a host without Linux
    TestFirmware,
    /// For tests: the hostile module
    Hostile,
    /// For benchmarks: Linux without the guard
    PlainKernel,
}

/// Where tests look for what is never installed, at the top of the tree that they test.
pub const TESTS_FOLDER: &str = "riscv-tests";

/// What `install` ships.
pub const SHIPPED: &[Part] = &[
    Part::Firmware,
    Part::Runtime,
    Part::Kernel,
    Part::Driver,
    Part::StockKernel,
    Part::Sdk,
    Part::Storage,
    Part::Stores,
    Part::Guest,
];
/// What the quick tests use. They have no time to build Linux.
pub const WITHOUT_LINUX: &[Part] = &[Part::Firmware, Part::Runtime, Part::TestFirmware];
/// What the long tests use besides [`SHIPPED`].
pub const FOR_TESTS: &[Part] = &[Part::TestFirmware, Part::Hostile];
/// What the benchmarks use besides [`SHIPPED`].
pub const FOR_BENCHMARKS: &[Part] = &[Part::TestFirmware, Part::PlainKernel];

/// Where the parts go, and what builds them.
struct Build<'a> {
    workspace: &'a Workspace,
    cross: Cross<'a>,
    /// The folder that `install` ships.
    shipped: PathBuf,
    /// The folder of what only tests and benchmarks use.
    for_tests: PathBuf,
}

impl Build<'_> {
    /// The bytes of a RISC-V program, without its symbols.
    fn stripped(&self, program: &Path) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        let copy = folder.path().join("stripped");
        cmd!(self.workspace.shell, "riscv64-linux-gnu-strip -o {copy} {program}").quiet().run()?;
        Ok(fs::read(copy)?)
    }
}

/// Builds the parts of `groups`, after installing the packages that they need.
pub fn build(workspace: &Workspace, groups: &[&[Part]]) -> Result<()> {
    let (sh, stage) = (&workspace.shell, workspace.stage());
    let parts: BTreeSet<_> = groups.iter().copied().flatten().collect();
    let linux = if parts.iter().all(|part| WITHOUT_LINUX.contains(part)) { &[] } else { KERNEL };
    packages::ensure(sh, &[BUILD, RISCV, linux])?;

    let build = &Build {
        workspace,
        cross: Cross::new(sh)?,
        shipped: sh.create_dir(stage.join("lib/ringfort/riscv"))?,
        for_tests: sh.create_dir(stage.join(TESTS_FOLDER))?,
    };
    parts.into_iter().try_for_each(|part| match part {
        Part::Firmware => firmware::shipped(build),
        Part::Runtime => runtime::build(build),
        Part::Kernel => kernel::guarded(build),
        Part::Driver => modules::driver(build),
        Part::StockKernel => stock::build(build),
        Part::Sdk => sdk::build(build),
        Part::Storage => storage::build(build),
        Part::Stores => stores::build(build),
        Part::Guest => guest::build(build),
        Part::TestFirmware => firmware::for_tests(build),
        Part::Hostile => modules::hostile(build),
        Part::PlainKernel => kernel::plain(build),
    })
}
