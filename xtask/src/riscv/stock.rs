//! Debian's own kernel, unchanged, and the driver for it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ringfort_tests::cache::{Key, Slot};
use ringfort_tests::debian;
use xshell::cmd;

use super::{Build, kernel};
use crate::files;

/// The monitor's calls. The header needs nothing else of the patch.
const HEADER: &str = "overlay/arch/riscv/include/asm/ringfort.h";

/// Debian's builds of these run only on RISC-V. Those of our own kernel are of the same series.
const TOOLS: [&str; 2] = ["scripts/basic/fixdep", "scripts/mod/modpost"];

/// Debian's configuration assumes GCC 14 and `pahole`. None of this changes a structure's layout.
const OVERRIDES: [&str; 3] = [
    "CC=riscv64-linux-gnu-gcc",
    "CONFIG_CC_HAS_MIN_FUNCTION_ALIGNMENT=",
    "CONFIG_DEBUG_INFO_BTF_MODULES=",
];

/// Gives the version of the kernel's package.
pub fn version() -> Result<String> {
    let control = fs::read_to_string(debian::riscv64_kernel()?.join("control"))?;
    let version = control.lines().find_map(|line| line.strip_prefix("Version: "));
    version.map(Into::into).context("Debian's kernel has no version")
}

pub fn build(build: &Build) -> Result<()> {
    let (sh, debian) = (&build.workspace.shell, debian::riscv64_kernel()?);
    let image = find(&debian.join("boot"), "vmlinux-", "")?;
    files::write(&build.shipped.join("Image-gstage"), &fs::read(image)?)?;

    let ours = build.workspace.root().join("host/linux");
    let folder = build.workspace.target().join("modules/stock");
    let (copy, usr) = (folder.join("driver"), folder.join("usr"));
    let key = Key::default().with((&debian, version()?, OVERRIDES));
    let key = key.with_files(&ours.join("driver"))?.with_files(&ours.join(HEADER))?;
    let slot = Slot::lock(&folder, &key)?;
    slot.fill_if_stale(|| {
        files::copy(&ours.join("driver"), &copy)?;
        files::copy(&ours.join(HEADER), &copy.join("include/asm/ringfort.h"))?;
        cmd!(sh, "cp -a {debian}/usr {usr}").quiet().run()?;
        let common = find(&usr.join("src"), "linux-headers-", "-common")?;
        let objects = find(&usr.join("src"), "linux-headers-", "-riscv64")?;
        let tree = kernel::build_tree(build)?;
        TOOLS.iter().try_for_each(|tool| files::copy(&tree.join(tool), &objects.join(tool)))?;
        let make = cmd!(sh, "make -s -C {objects} -f {common}/Makefile M={copy} {OVERRIDES...}")
            .args(["ARCH=riscv", "W=1", "modules"])
            .env("KCFLAGS", format!("-Werror -ffile-prefix-map={}/=", folder.display()));
        make.quiet().run()?;
        Ok(cmd!(sh, "riscv64-linux-gnu-strip --strip-debug {copy}/ringfort.ko").quiet().run()?)
    })?;
    files::copy(&copy.join("ringfort.ko"), &build.shipped.join("ringfort-gstage.ko"))
}

/// What `folder` has under a name with a release in its middle.
fn find(folder: &Path, start: &str, end: &str) -> Result<PathBuf> {
    let fits = |name: &str| name.starts_with(start) && name.ends_with(end);
    let found = fs::read_dir(folder)?.flatten().find(|it| fits(&it.file_name().to_string_lossy()));
    found.map(|it| it.path()).with_context(|| format!("{} has no {start}*{end}", folder.display()))
}
