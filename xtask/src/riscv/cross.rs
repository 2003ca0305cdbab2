//! Cargo, set up for the RISC-V targets.

use anyhow::Result;
use xshell::{Cmd, cmd};

use crate::workspace::Workspace;

/// What code is compiled for.
#[derive(Clone, Copy)]
pub enum Target {
    /// Machine mode, or an enclave's runtime. Such code never touches the floating-point registers.
    Bare,
    /// A static program under Linux.
    Linux,
}

impl Target {
    const fn triple(self) -> &'static str {
        match self {
            Self::Bare => "riscv64imac-unknown-none-elf",
            Self::Linux => "riscv64gc-unknown-linux-gnu",
        }
    }
}

pub struct Cross<'a> {
    workspace: &'a Workspace,
}

impl<'a> Cross<'a> {
    pub fn new(workspace: &'a Workspace) -> Result<Self> {
        Ok(Self { workspace })
    }

    /// A command of Cargo's, such as `build` or `clippy`, with the target and its profile.
    pub fn cargo(&self, command: &str, target: Target) -> Cmd<'a> {
        let triple = target.triple();
        let cargo = cmd!(self.workspace.shell, "cargo {command} --target {triple}");
        match target {
            Target::Bare => cargo.arg("--profile=bare"),
            Target::Linux => cargo.arg("--release"),
        }
    }
}
