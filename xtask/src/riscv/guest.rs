//! Packs the files that every boot of the virtual machine starts with, and says whose they are.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use ringfort_guest::{Archive, paths};
use ringfort_tests::debian;
use xshell::cmd;

use super::Build;
use super::cross::Target;
use crate::cargo::Artifacts;
use crate::files;

const FOLDERS: [(&str, u32); 7] = [
    ("/bin", 0o755),
    ("/lib", 0o755),
    ("/lib/ringfort", 0o755),
    ("/root", 0o700),
    ("/run", 0o755),
    ("/tmp", 0o1777),
    (paths::WORK, 0o755),
];

pub fn build(build: &Build) -> Result<()> {
    let cargo = build.cross.cargo("build", Target::Linux);
    let programs = Artifacts::of(cargo.args(["--package=ringfort-guest", "--features=image"]))?;
    let busybox = debian::riscv64_packages(&["busybox-static"])?;

    let mut archive = Archive::new(Vec::new());
    for (folder, mode) in FOLDERS {
        archive.folder(folder.as_ref(), mode, 0)?;
    }
    for (target, path) in [("init", paths::INIT), ("ringfort-run", paths::RUNNER)] {
        archive.file(path.as_ref(), 0o755, 0, &build.stripped(programs.file(target)?)?)?;
    }
    archive.file(paths::BUSYBOX.as_ref(), 0o755, 0, &fs::read(busybox.join("usr/bin/busybox"))?)?;
    files::write(&build.shipped.join("initramfs.cpio"), &archive.finish()?)?;
    notices(build, &busybox)
}

/// The licences of Linux, its shell and glibc ask that their source be offered with them.
fn notices(build: &Build, busybox: &Path) -> Result<()> {
    let control = fs::read_to_string(busybox.join("control"))?;
    let field = |name: &str| {
        let value = control.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.with_context(|| format!("busybox-static has no {name}"))
    };
    let installed = |package: &str| {
        let format = "--showformat=${Version}";
        cmd!(build.workspace.shell, "dpkg-query {format} --show {package}").read()
    };
    let text = format!(
        include_str!("sources.txt"),
        linux = installed("linux-source-6.12")?,
        stock = super::stock::version()?,
        glibc = installed("libc6-dev-riscv64-cross")?,
        busybox = field("Version")?,
        busybox_libraries = field("Built-Using")?,
    );
    files::write(&build.shipped.join("SOURCES"), &text)?;
    for licence in ["GPL-2", "LGPL-2.1"] {
        let from = Path::new("/usr/share/common-licenses").join(licence);
        files::copy(&from, &build.shipped.join(licence))?;
    }
    files::copy(
        &busybox.join("usr/share/doc/busybox-static/copyright"),
        &build.shipped.join("busybox.copyright"),
    )
}
