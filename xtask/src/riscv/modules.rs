//! Builds the kernel modules, with every warning as an error.

use std::path::Path;

use anyhow::Result;
use ringfort_tests::cache::{Key, Slot};
use xshell::cmd;

use super::{Build, kernel};
use crate::files;

pub fn driver(build: &Build) -> Result<()> {
    module(build, "driver", "ringfort.ko", &build.shipped)
}

pub fn hostile(build: &Build) -> Result<()> {
    module(build, "hostile", "hostile.ko", &build.for_tests)
}

/// Kbuild writes beside the sources, so it gets a copy of them.
fn module(build: &Build, folder: &str, file: &str, destination: &Path) -> Result<()> {
    let (sh, tree) = (&build.workspace.shell, kernel::build_tree(build)?);
    let sources = build.workspace.root().join("host/linux").join(folder);
    let copy = build.workspace.target().join("modules").join(folder);
    let key = Key::default().with(&tree).with_files(&tree.join("stamp"))?.with_files(&sources)?;
    let slot = Slot::lock(&copy, &key)?;
    slot.fill_if_stale(|| {
        files::copy(&sources, &copy)?;
        // A warning names its file, which must not name this machine's folders.
        let prefixes = [copy.as_path(), tree.parent().unwrap_or(&tree)]
            .map(|folder| format!("-ffile-prefix-map={}/=", folder.display()));
        let make = cmd!(sh, "make -s -C {tree} M={copy} ARCH=riscv W=1 modules")
            .env("CROSS_COMPILE", "riscv64-linux-gnu-")
            .env("KCFLAGS", format!("-Werror {}", prefixes.join(" ")));
        Ok(make.quiet().run()?)
    })?;
    files::copy(&copy.join(file), &destination.join(file))
}
