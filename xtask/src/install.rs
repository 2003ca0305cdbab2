//! Builds Ringfort and copies it into a prefix. Nothing installed records where the prefix is.

use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use crate::cargo::Artifacts;
use crate::files::{copy, mirror};
use crate::workspace::Workspace;
use crate::{packages, riscv, stage};

/// Where each shell looks for completions, under `share`.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/ringfort"),
    ("fish", "fish/vendor_completions.d/ringfort.fish"),
    ("zsh", "zsh/vendor-completions/_ringfort"),
];

/// Installs into `prefix`, which must be absolute.
pub fn run(workspace: &Workspace, prefix: &Path, with_vm: bool) -> Result<()> {
    // A prefix that cannot be made should not cost a build first.
    workspace.shell.create_dir(prefix.join("bin"))?;
    packages::ensure(&workspace.shell, &[packages::TRACER])?;
    if with_vm {
        riscv::build(workspace, &[riscv::SHIPPED])?;
    }
    with(workspace, &Artifacts::commands(workspace)?, prefix)
}

/// Installs `programs`, which have been built, and all the other parts.
pub fn with(workspace: &Workspace, programs: &Artifacts, prefix: &Path) -> Result<()> {
    let staged = stage::with(workspace, programs)?;
    mirror(&staged.join("lib/ringfort"), &prefix.join("lib/ringfort"))?;
    for shared in ["include", "bin"] {
        copy(&staged.join(shared), &prefix.join(shared))?;
    }
    let program = prefix.join("bin/ringfort");

    let documents = prefix.join("share/doc/ringfort");
    for name in ["LICENSE", "README.md", "docs", "examples"] {
        copy(&workspace.root().join(name), &documents.join(name))?;
    }
    mirror(&workspace.root().join("hw/rtl"), &prefix.join("share/ringfort/rtl"))?;
    install_help(workspace, &program, &prefix.join("share"))
}

/// Has the program write its own completions and manual pages.
fn install_help(workspace: &Workspace, program: &Path, share: &Path) -> Result<()> {
    let (sh, staging) = (&workspace.shell, tempfile::tempdir()?);
    for (shell, path) in COMPLETIONS {
        let script = cmd!(sh, "{program} completions {shell}").quiet().output()?.stdout;
        sh.write_file(staging.path().join(path), script)?;
    }
    let pages = staging.path().join("man/man1");
    cmd!(sh, "{program} manual {pages}").quiet().run()?;
    copy(staging.path(), share)
}
