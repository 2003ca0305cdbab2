//! Builds the libraries that need no compiler of ours: those that put the page manager into an
//! enclave, and the plugin for QEMU.

use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use crate::cargo::Artifacts;
use crate::files::copy;
use crate::stage;
use crate::workspace::Workspace;

/// Cargo's flags for the preload library, as it is shipped.
pub const PRELOAD: [&str; 3] =
    ["--package=ringfort-preload", "--profile=runtime", "--features=standalone"];

/// The same for `libsgx_mm.a`.
pub const MM: [&str; 3] =
    ["--package=ringfort-sgx-mm", "--profile=runtime", "--features=standalone"];

const HOOK: [&str; 2] = ["enclave_alloc", "populate"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Library {
    /// libringfort-preload.so
    Preload,
    /// The enclave's side of the SDK's memory manager
    SgxMm,
    /// The host's hook for it
    SgxMmHost,
    /// The plugin with which `ringfort tree compare` traces a program
    TreePlugin,
}

impl Library {
    /// Builds it into `folder`. `programs` has `ringfort-seal`, if [`Self::is_sealed`].
    pub fn build(self, workspace: &Workspace, programs: &Artifacts, folder: &Path) -> Result<()> {
        let sh = &workspace.shell;
        match self {
            Self::Preload => {
                let built =
                    Artifacts::of(cmd!(sh, "cargo rustc --crate-type cdylib {PRELOAD...}"))?;
                copy(built.file("ringfort_preload")?, &folder.join("libringfort-preload.so"))
            }
            Self::SgxMm => {
                let built = Artifacts::of(cmd!(sh, "cargo rustc --crate-type staticlib {MM...}"))?;
                let sealed = folder.join("libsgx_mm.a");
                stage::seal(workspace, programs, built.file("ringfort_sgx_mm")?, &sealed)
            }
            Self::SgxMmHost => hook(workspace, &folder.join("libsgx_mm_host.a")),
            Self::TreePlugin => {
                let build =
                    cmd!(sh, "cargo build --package=ringfort-tree-plugin --profile=runtime");
                let installed = folder.join("libringfort-tree-plugin.so");
                copy(Artifacts::of(build)?.file("ringfort_tree_plugin")?, &installed)
            }
        }
    }

    pub fn is_sealed(self) -> bool {
        matches!(self, Self::SgxMm)
    }
}

fn hook(workspace: &Workspace, archive: &Path) -> Result<()> {
    let (sh, root, folder) = (&workspace.shell, workspace.root(), tempfile::tempdir()?);
    let sources = HOOK.map(|name| root.join(format!("host/sgx/hook/{name}.c")));
    let objects = HOOK.map(|name| format!("{name}.o"));
    let _inside = sh.push_dir(folder.path());
    cmd!(sh, "cc -c -O2 -fPIC -D_GNU_SOURCE -I{root}/include {sources...}").quiet().run()?;
    cmd!(sh, "ar rcsD hook.a {objects...}").quiet().run()?;
    copy(&folder.path().join("hook.a"), archive)
}
