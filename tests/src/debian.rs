//! Fetches sources and RISC-V programs from Debian's archive, without root and without touching
//! apt's state.

#![expect(clippy::missing_errors_doc, reason = "each fails as apt or the cache does")]

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::Launch;
use crate::cache::{self, Key};

/// Fixed, so that every machine tests the same versions whatever it runs itself.
const RELEASE: &str = "bookworm";
/// The first release that has RISC-V.
const RISCV_RELEASE: &str = "trixie";
const USUAL_MIRROR: &str = "http://deb.debian.org/debian/";

/// Apt checks the archive's signature with the system's keys.
const APT: &str = r#"
mkdir -p apt/lists/partial apt/cache/archives/partial apt/parts
echo "$KIND $MIRROR $RELEASE main" > apt/list
apt() {
    apt-get -qq -o Dir::Etc::sourcelist="$PWD/apt/list" -o Dir::Etc::sourceparts="$PWD/apt/parts" \
        -o Dir::State::lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt/cache" "$@"
}
"#;

const FETCH_SOURCE: &str = r#"
apt update
apt source --download-only --only-source "$PACKAGE"
"#;

const FETCH_RISCV: &str = r#"
set -- -o APT::Architecture=riscv64 -o APT::Architectures=riscv64 -o Dir::State::status=/dev/null
apt "$@" update
apt "$@" download $PACKAGE
for package in ./*.deb; do
    dpkg-deb --extract "$package" files
    dpkg-deb --field "$package" >> files/control
    rm "$package"
done
"#;

/// A point release changes the real packages' names, so these come from the ones that never do. Of
/// the image's package, only the image is kept: no module of Debian's is ever loaded.
const FETCH_KERNEL: &str = r#"
set -- -o APT::Architecture=riscv64 -o APT::Architectures=riscv64 -o Dir::State::status=/dev/null
needs() {
    apt "$@" && dpkg-deb --field "$name"_*.deb Depends | tr ',|' '\n\n' | awk '{ print $1 }'
}
apt "$@" update
name=$PACKAGE
image=$(needs "$@" download "$name" | grep '^linux-image-')
name=linux-headers-${image#linux-image-}
rest=$(needs "$@" download "$name" | grep -E '^linux-(headers|kbuild)-')
apt "$@" download "$image" $rest
for package in linux-headers-*.deb linux-kbuild-*.deb; do
    dpkg-deb --extract "$package" files
done
dpkg-deb --field "$image"_*.deb > files/control
dpkg-deb --fsys-tarfile "$image"_*.deb | tar -x -C files ./boot
rm ./*.deb
"#;

/// The archive that the source package's authors released, without Debian's patches.
pub fn upstream_archive(package: &str) -> Result<PathBuf> {
    let key = Key::default().with(RELEASE);
    let folder = cache::get_or_build(&format!("source-{package}"), &key, |folder| {
        fetch(FETCH_SOURCE, ["deb-src", RELEASE, package], folder)
    })?;
    let mut files = fs::read_dir(&folder)?.flatten();
    let found = files.find(|file| file.file_name().to_string_lossy().contains(".orig.tar."));
    Ok(found.with_context(|| format!("{} has no upstream archive", folder.display()))?.path())
}

/// A folder with the files of these packages for RISC-V. Its file `control` gives their versions.
pub fn riscv64_packages(packages: &[&str]) -> Result<PathBuf> {
    let key = Key::default().with((RISCV_RELEASE, packages));
    let name = format!("riscv64-{}", packages.first().context("no package is named")?);
    let folder = cache::get_or_build(&name, &key, |folder| {
        fetch(FETCH_RISCV, ["deb", RISCV_RELEASE, &packages.join(" ")], folder)
    })?;
    Ok(folder.join("files"))
}

/// A folder with Debian's kernel for RISC-V in `boot`, and what modules are built against in `usr`.
/// Its file `control` describes the kernel's package.
pub fn riscv64_kernel() -> Result<PathBuf> {
    let key = Key::default().with((RISCV_RELEASE, FETCH_KERNEL));
    let folder = cache::get_or_build("riscv64-kernel", &key, |folder| {
        fetch(FETCH_KERNEL, ["deb", RISCV_RELEASE, "linux-image-riscv64"], folder)
    })?;
    Ok(folder.join("files"))
}

fn fetch(script: &str, [kind, release, package]: [&str; 3], folder: &Path) -> Result<()> {
    let fetch = Launch::script(&format!("{APT}{script}rm -r apt"), folder).env("MIRROR", mirror());
    let fetch = fetch.env("KIND", kind).env("RELEASE", release).env("PACKAGE", package);
    let fetch = fetch.patience(Duration::from_mins(15)).run();
    ensure!(fetch.status.success(), "apt cannot fetch {package}:\n{}", fetch.stdout);
    Ok(())
}

/// The mirror of Debian's main archive that this machine uses, if it uses one.
fn mirror() -> String {
    let list = "apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Component: main'";
    let mirrors = Launch::script(list, Path::new("/")).run().stdout;
    mirrors.lines().find(|line| line.starts_with("http")).unwrap_or(USUAL_MIRROR).into()
}
