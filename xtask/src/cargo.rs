//! Runs Cargo, and learns from it where its results are, which depends on the user's settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::Message;
use xshell::{Cmd, cmd};

use crate::workspace::Workspace;

/// The programs and libraries for C of one build, by the names of their targets.
#[derive(Default)]
pub struct Artifacts(BTreeMap<String, PathBuf>);

impl Artifacts {
    /// Makes a release build of what `selection` selects.
    pub fn programs(workspace: &Workspace, selection: &[&str]) -> Result<Self> {
        Self::of(cmd!(workspace.shell, "cargo build --release {selection...}"))
    }

    /// Builds the tuner and the compiler's commands.
    pub fn commands(workspace: &Workspace) -> Result<Self> {
        Self::programs(workspace, &["-p", "ringfort", "-p", "ringfort-cc"])
    }

    /// Runs `command`, which must be one of Cargo's that build.
    pub fn of(command: Cmd) -> Result<Self> {
        let messages =
            command.args(["--locked", "--message-format=json-render-diagnostics"]).read()?;
        let files =
            Message::parse_stream(messages.as_bytes()).filter_map(|message| match message {
                Ok(Message::CompilerArtifact(built)) if !built.profile.test => {
                    let mut files = built.filenames.into_iter();
                    let library = files.find(|file| matches!(file.extension(), Some("a" | "so")));
                    Some((built.target.name, built.executable.or(library)?.into()))
                }
                _ => None,
            });
        Ok(Self(files.collect()))
    }

    pub fn file(&self, target: &str) -> Result<&Path> {
        Ok(self.0.get(target).with_context(|| format!("Cargo built nothing named {target}"))?)
    }
}
