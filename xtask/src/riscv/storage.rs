//! Builds the file system server.

use anyhow::Result;

use super::Build;
use super::cross::Target;
use crate::cargo::Artifacts;
use crate::files;

const SERVER: &str = "ringfort-storage";

pub fn build(build: &Build) -> Result<()> {
    let cargo = build.cross.cargo("build", Target::Linux);
    let artifacts = Artifacts::of(cargo.args(["--package", SERVER, "--bin", SERVER]))?;
    files::write(&build.shipped.join(SERVER), &build.stripped(artifacts.file(SERVER)?)?)
}
