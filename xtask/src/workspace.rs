//! The checkout that the tasks work on.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::{Metadata, MetadataCommand};
use xshell::Shell;

/// Cargo's description of the workspace, and a shell at its root.
pub struct Workspace {
    pub metadata: Metadata,
    pub shell: Shell,
}

impl Workspace {
    /// Finds the workspace that holds the current folder.
    pub fn locate() -> Result<Self> {
        let metadata =
            MetadataCommand::new().no_deps().exec().context("cannot read the workspace")?;
        let shell = Shell::new()?;
        shell.change_dir(&metadata.workspace_root);
        // Made absolute, a relative setting keeps its meaning at the root. It also lets the
        // fuzzers' own workspace reuse what this one has compiled.
        shell.set_var("CARGO_TARGET_DIR", &metadata.target_directory);
        Ok(Self { metadata, shell })
    }

    pub fn root(&self) -> &Path {
        self.metadata.workspace_root.as_std_path()
    }

    pub fn target(&self) -> &Path {
        self.metadata.target_directory.as_std_path()
    }

    /// The tree that tasks build, laid out as an installed one.
    pub fn stage(&self) -> PathBuf {
        self.target().join("stage")
    }
}
