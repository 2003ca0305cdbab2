//! Builds and signs the first stage and the monitor.
//!
//! `RINGFORT_DEVICE_SECRET` and `RINGFORT_SIGNER_SEED` may each name a file of 32 random bytes, to
//! use in place of a development key. The test build always has development keys.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use ringfort_attest::{Secret, Signer, development};
use ringfort_boot::layout::{KEYS, RAM};

use super::Build;
use super::cross::Target;
use crate::cargo::Artifacts;
use crate::files;

/// The monitor's security version. Raise it with each release that closes a hole.
const SECURITY_VERSION: u8 = 1;

pub fn shipped(build: &Build) -> Result<()> {
    let artifacts = compile(build, &["first-stage", "monitor", "monitor-gstage"])?;
    let device = own_key("RINGFORT_DEVICE_SECRET")?.unwrap_or(development::DEVICE_SECRET);
    let signer = release_signer()?;
    files::write(&build.shipped.join("boot.bin"), &first_stage(&artifacts, &device, &signer)?)?;
    sign(&artifacts, ["monitor", "monitor-gstage"], &signer, &build.shipped)
}

pub fn for_tests(build: &Build) -> Result<()> {
    let monitors = ["monitor-unguarded", "monitor-gstage-unguarded"];
    let artifacts = compile(build, &[["first-stage", "bare-host"], monitors].concat())?;
    let (folder, signer) = (&build.for_tests, development::test_signer());
    let first_stage = first_stage(&artifacts, &development::DEVICE_SECRET, &signer)?;
    files::write(&folder.join("bare-host.bin"), &fs::read(artifacts.file("bare-host")?)?)?;
    files::write(&folder.join("boot-unguarded.bin"), &first_stage)?;
    sign(&artifacts, monitors, &signer, folder)
}

/// Who signs what is installed.
pub fn release_signer() -> Result<Signer> {
    let own = own_key("RINGFORT_SIGNER_SEED")?;
    Ok(own.map_or_else(development::release_signer, |seed| Signer::new(&Secret::new(seed))))
}

fn own_key(variable: &str) -> Result<Option<[u8; 32]>> {
    let Some(path) = env::var_os(variable) else { return Ok(None) };
    let read = || fs::read(&path)?.try_into().map_err(|_| anyhow!("it must hold exactly 32 bytes"));
    read().map(Some).with_context(|| format!("cannot use {variable}, {}", path.display()))
}

/// Every call selects the same packages, so that their libraries are compiled once.
fn compile(build: &Build, programs: &[&str]) -> Result<Artifacts> {
    let packages = ["ringfort-boot", "ringfort-firmware", "ringfort-bare-host"];
    let cargo = (build.cross.cargo("build", Target::Bare).arg("--features=image"))
        .args(packages.map(|package| format!("--package={package}")))
        .args(programs.iter().map(|program| format!("--bin={program}")));
    Artifacts::of(cargo)
}

/// The first stage of the machine that has `secret`, which starts only what `signer` signs.
fn first_stage(artifacts: &Artifacts, secret: &[u8; 32], signer: &Signer) -> Result<Vec<u8>> {
    let mut image = fs::read(artifacts.file("first-stage")?)?;
    let keys = (KEYS.start - RAM) as usize..(KEYS.end - RAM) as usize;
    image[keys].copy_from_slice([*secret, signer.public_key().0].as_flattened());
    Ok(image)
}

/// Writes the signed image of each monitor into `folder`.
fn sign(artifacts: &Artifacts, monitors: [&str; 2], signer: &Signer, folder: &Path) -> Result<()> {
    monitors.into_iter().try_for_each(|monitor| {
        let code = fs::read(artifacts.file(monitor)?)?;
        let image = [&signer.sign_monitor(SECURITY_VERSION, &code)?[..], &code].concat();
        files::write(&folder.join(monitor).with_extension("img"), &image)
    })
}
