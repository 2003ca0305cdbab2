//! Builds the runtime that `ringfort-cc` links into programs for RISC-V.

use anyhow::Result;
use xshell::Shell;

use super::Build;
use super::cross::{Cross, Target};
use crate::cargo::Artifacts;
use crate::packages::{self, RISCV_CXX};
use crate::stage;

/// Its name among the shipped parts.
pub const LIBRARY: &str = "libringfort.a";

/// Cargo's flags for it.
const FLAGS: [&str; 2] = ["--package=ringfort-runtime", "--features=standalone"];

pub(super) fn build(build: &Build) -> Result<()> {
    let workspace = build.workspace;
    // The compiler's stand-ins for C++ are built for RISC-V once this library is there.
    packages::ensure(&workspace.shell, &[RISCV_CXX])?;
    let cargo = build.cross.cargo("rustc", Target::Library);
    let archive = Artifacts::of(cargo.args(FLAGS).arg("--crate-type=staticlib"))?;
    let programs = Artifacts::commands(workspace)?;
    stage::seal(
        workspace,
        &programs,
        archive.file("ringfort_runtime")?,
        &build.shipped.join(LIBRARY),
    )
}

/// Runs Clippy on the code that only this build has.
pub fn lint(sh: &Shell) -> Result<()> {
    let clippy = Cross::new(sh)?.cargo("clippy", Target::Library).args(FLAGS);
    Ok(clippy.args(["--locked", "--", "-D", "warnings"]).run()?)
}
