//! Builds and signs the runtime of enclaves.

use std::fs;

use anyhow::{Context, Result};
use ringfort_image::Runtime;

use super::cross::Target;
use super::{Build, firmware};
use crate::cargo::Artifacts;
use crate::files;

/// The runtime's security version. Raise it with each release that closes a hole.
const SECURITY_VERSION: u8 = 1;

pub fn build(build: &Build) -> Result<()> {
    let cargo = build.cross.cargo("build", Target::Bare);
    let artifacts = Artifacts::of(cargo.args(["--package=ringfort-enclave", "--features=image"]))?;
    let code = fs::read(artifacts.file("enclave-runtime")?)?;
    let image = Runtime::sign(&code, &firmware::release_signer()?, SECURITY_VERSION);
    files::write(&build.shipped.join("runtime.img"), &image.context("cannot sign the runtime")?)
}
