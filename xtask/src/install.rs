//! Builds Ringfort and copies it into a prefix. Nothing installed records where the prefix is.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::Message;
use tempfile::NamedTempFile;
use xshell::cmd;

use crate::workspace::Workspace;

const PROGRAM_MODE: u32 = 0o755;
const DOCUMENT_MODE: u32 = 0o644;

/// Where each shell looks for completions, under `share`.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/ringfort"),
    ("fish", "fish/vendor_completions.d/ringfort.fish"),
    ("zsh", "zsh/vendor-completions/_ringfort"),
];

/// Installs into `prefix`, which must be absolute.
pub fn run(workspace: &Workspace, prefix: &Path) -> Result<()> {
    // A prefix that cannot be made should not cost a build first.
    let bin = workspace.shell.create_dir(prefix.join("bin"))?;
    let program = bin.join("ringfort");
    copy(&build(workspace)?, &program, PROGRAM_MODE)?;

    let documents = prefix.join("share/doc/ringfort");
    for name in ["LICENSE", "README.md", "docs", "examples"] {
        copy(&workspace.root().join(name), &documents.join(name), DOCUMENT_MODE)?;
    }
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
    copy(staging.path(), share, DOCUMENT_MODE)
}

/// Returns the program's path as Cargo reports it, which depends on the user's settings.
fn build(workspace: &Workspace) -> Result<PathBuf> {
    let messages = cmd!(workspace.shell, "cargo build --release --locked -p ringfort")
        .arg("--message-format=json-render-diagnostics")
        .read()?;
    let program = Message::parse_stream(messages.as_bytes()).find_map(|message| match message {
        Ok(Message::CompilerArtifact(built)) if built.target.name == "ringfort" => built.executable,
        _ => None,
    });
    Ok(program.context("Cargo built no program named ringfort")?.into())
}

/// Copies a file, or a folder with all that it holds.
fn copy(from: &Path, to: &Path, mode: u32) -> Result<()> {
    if !from.is_dir() {
        return replace(from, to, mode)
            .with_context(|| format!("cannot copy {} to {}", from.display(), to.display()));
    }
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name), mode)?;
    }
    Ok(())
}

/// Replaces `to` in one step: nobody sees half a file, and a running program keeps its old one.
fn replace(from: &Path, to: &Path, mode: u32) -> Result<()> {
    let folder = to.parent().context("the path names no file")?;
    fs::create_dir_all(folder)?;
    let mut staged = NamedTempFile::new_in(folder)?;
    io::copy(&mut File::open(from)?, &mut staged)?;
    staged.as_file().set_permissions(Permissions::from_mode(mode))?;
    staged.as_file().sync_all()?;
    staged.persist(to).map_err(|failure| failure.error)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_in_use_is_replaced_without_changing_under_its_reader() {
        let folder = tempfile::tempdir().unwrap();
        let (from, to) = (folder.path().join("new"), folder.path().join("installed"));
        fs::write(&from, "new").unwrap();
        fs::write(&to, "old").unwrap();
        let in_use = File::open(&to).unwrap();

        copy(&from, &to, PROGRAM_MODE).unwrap();
        assert_eq!(io::read_to_string(in_use).unwrap(), "old");
        assert_eq!(fs::read_to_string(&to).unwrap(), "new");
        assert_eq!(to.metadata().unwrap().permissions().mode() & 0o777, PROGRAM_MODE);
    }

    #[test]
    fn a_failed_copy_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let to = folder.path().join("installed");
        fs::write(&to, "old").unwrap();

        copy(&folder.path().join("absent"), &to, PROGRAM_MODE).unwrap_err();
        assert_eq!(fs::read_to_string(&to).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_folder_is_copied_with_its_subfolders() {
        let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::create_dir(from.path().join("figures")).unwrap();
        fs::write(from.path().join("figures/layers.svg"), "<svg/>").unwrap();

        copy(from.path(), &to.path().join("docs"), DOCUMENT_MODE).unwrap();
        assert_eq!(fs::read(to.path().join("docs/figures/layers.svg")).unwrap(), b"<svg/>");
    }
}
