//! Packs an installed tree as a tarball and as a Debian package, in `target/dist`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use xshell::cmd;

use crate::architecture::CLI;
use crate::install;
use crate::stage::LLVM;
use crate::workspace::Workspace;

const FOLDER_MODE: u32 = 0o755;

pub fn run(workspace: &Workspace) -> Result<()> {
    let sh = &workspace.shell;
    let package = workspace.metadata.packages.iter().find(|package| package.name == CLI);
    let package = package.context("the workspace has no package named ringfort")?;
    let (version, summary) = (&package.version, package.description.as_deref().unwrap_or(CLI));
    let out = sh.create_dir(workspace.metadata.target_directory.join("dist"))?;
    let staging = tempfile::tempdir_in(&out)?;
    let root = staging.path().join("root");
    install::run(workspace, &root.join("usr"), true)?;

    let machine = cmd!(sh, "dpkg --print-architecture").quiet().read()?;
    // The program needs no newer a C library than the one that it was linked against.
    let libc = cmd!(sh, "getconf GNU_LIBC_VERSION").quiet().read()?;
    let libc = libc.trim_start_matches("glibc ");
    let control = format!(
        "Package: {CLI}\nVersion: {version}\nArchitecture: {machine}\nSection: devel\n\
         Priority: optional\nMaintainer: The Ringfort project\n\
         Depends: libc6 (>= {libc}), libgcc-s1, clang-{LLVM}, lld-{LLVM}\n\
         Recommends: qemu-system-misc, qemu-user\nSuggests: cargo, gcc-riscv64-linux-gnu\n\
         Description: memory tuner, compiler and stores for hardware enclaves\n {summary}\n"
    );
    sh.write_file(root.join("DEBIAN/control"), control)?;
    open_folders(&root)?;

    let name = format!("{CLI}-{version}-{}-linux", std::env::consts::ARCH);
    let (tarball, deb) = (format!("{name}.tar.gz"), format!("{CLI}_{version}_{machine}.deb"));
    let _inside = sh.push_dir(staging.path());
    cmd!(sh, "dpkg-deb --root-owner-group --build root {deb}").quiet().ignore_stdout().run()?;
    fs::rename(root.join("usr"), staging.path().join(&name))?;
    cmd!(sh, "tar --sort=name --owner=0 --group=0 --numeric-owner -czf {tarball} {name}")
        .quiet()
        .run()?;
    for file in [tarball, deb] {
        fs::rename(staging.path().join(&file), out.join(&file))?;
        println!("{}", out.join(file).display());
    }
    Ok(())
}

/// Lets everyone into `folder` and those below it, whatever the umask was.
fn open_folders(folder: &Path) -> Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(FOLDER_MODE))?;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            open_folders(&path)?;
        }
    }
    Ok(())
}
