//! Builds what runs on RISC-V, in `target/stage`.

mod cross;
mod firmware;
mod guest;
mod kernel;
mod modules;
mod runtime;
mod sdk;

use std::path::PathBuf;

use anyhow::Result;

use self::cross::Cross;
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
    /// The host library for C
    Sdk,
    /// The virtual machine's files
    Guest,
    /// For tests: the monitor with its guard off, and a host without Linux
    TestFirmware,
    /// For tests: the hostile module
    Hostile,
    /// For benchmarks: Linux without the guard
    PlainKernel,
}

/// Where the parts go, and what builds them.
pub struct Build<'a> {
    workspace: &'a Workspace,
    cross: Cross<'a>,
    /// The folder that `install` ships.
    shipped: PathBuf,
    /// The folder of what only tests and benchmarks use.
    for_tests: PathBuf,
}

impl<'a> Build<'a> {
    pub fn new(workspace: &'a Workspace) -> Result<Self> {
        let (sh, stage) = (&workspace.shell, workspace.target().join("stage"));
        Ok(Self {
            workspace,
            cross: Cross::new(sh)?,
            shipped: sh.create_dir(stage.join("lib/ringfort/riscv"))?,
            for_tests: sh.create_dir(stage.join("riscv-tests"))?,
        })
    }

    pub fn parts(&self, parts: &[Part]) -> Result<()> {
        parts.iter().try_for_each(|part| match part {
            Part::Firmware => firmware::shipped(self),
            Part::Runtime => runtime::build(self),
            Part::Kernel => kernel::guarded(self),
            Part::Driver => modules::driver(self),
            Part::Sdk => sdk::build(self),
            Part::Guest => guest::build(self),
            Part::TestFirmware => firmware::for_tests(self),
            Part::Hostile => modules::hostile(self),
            Part::PlainKernel => kernel::plain(self),
        })
    }
}
