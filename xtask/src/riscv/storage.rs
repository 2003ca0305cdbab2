//! Builds the file system server.

use std::fs;

use anyhow::Result;
use xshell::cmd;

use super::Build;
use super::cross::Target;
use crate::cargo::Artifacts;
use crate::files;

const SERVER: &str = "ringfort-storage";

pub fn build(build: &Build) -> Result<()> {
    let cargo = build.cross.cargo("build", Target::Linux);
    let artifacts = Artifacts::of(cargo.args(["--package", SERVER, "--bin", SERVER]))?;
    let (program, stripped) = (artifacts.file(SERVER)?, tempfile::NamedTempFile::new()?);
    let stripped = stripped.path();
    cmd!(build.workspace.shell, "riscv64-linux-gnu-strip -o {stripped} {program}").quiet().run()?;
    files::write(&build.shipped.join(SERVER), &fs::read(stripped)?)
}
