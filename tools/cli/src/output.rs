//! Where results go. A file holds either its old contents or all the new ones at every moment.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use crate::input::name;

/// A file, or standard output for `-`.
#[derive(Clone, PartialEq, Eq)]
pub struct Output(PathBuf);

impl From<std::ffi::OsString> for Output {
    fn from(path: std::ffi::OsString) -> Self {
        Self(path.into())
    }
}

impl Output {
    pub fn stdout() -> Self {
        Self("-".into())
    }

    pub fn is_stdout(&self) -> bool {
        self.0 == Path::new("-") || self.0 == Path::new("/dev/stdout")
    }

    /// Whether a person would see what is written, so that it had better be text.
    pub fn is_terminal(&self) -> bool {
        self.is_stdout() && io::stdout().is_terminal()
    }

    pub fn name(&self) -> String {
        name(&self.0)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether the name is taken, if only by a broken link.
    pub fn exists(&self) -> bool {
        self.0.symlink_metadata().is_ok()
    }

    /// Whether what is written cannot be taken back.
    pub fn is_stream(&self) -> bool {
        self.is_stdout() || self.is_special() && !self.0.is_dir()
    }

    /// Opens an output that [`Self::is_stream`], without a buffer.
    pub fn stream(&self) -> io::Result<File> {
        if self.is_stdout() {
            io::stdout().as_fd().try_clone_to_owned().map(File::from)
        } else {
            File::options().write(true).open(&self.0)
        }
    }

    pub fn write(&self, contents: &[u8]) -> Result<()> {
        let written = if self.is_stdout() {
            unless_closed(io::stdout().write_all(contents).and_then(|()| io::stdout().flush()))
        } else if self.is_special() {
            fs::write(&self.0, contents)
        } else {
            self.replace(contents)
        };
        written.with_context(|| format!("cannot write {}", self.name()))
    }

    /// A device or a pipe, which is written in place.
    fn is_special(&self) -> bool {
        self.0.metadata().is_ok_and(|existing| !existing.is_file())
    }

    fn replace(&self, contents: &[u8]) -> io::Result<()> {
        let (path, mut file) = (resolve(&self.0)?, self.stage()?);
        if let Ok(old) = path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }

    /// A new file beside the target. Unlike a usual temporary file, it gets its mode from the umask.
    fn stage(&self) -> io::Result<NamedTempFile> {
        let path = resolve(&self.0)?;
        // A rename needs only the folder's permission, and would override the file's.
        if path.exists() {
            File::options().write(true).open(&path)?;
        }
        let create = |path: &Path| File::create_new(path);
        tempfile::Builder::new().prefix(".ringfort").make_in(path.parent().unwrap_or(&path), create)
    }
}

/// Fails now, before any long work, if an output cannot be written or would destroy something.
pub fn prepare<'a>(
    outputs: &[&Output],
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let mut taken: Vec<_> = inputs.into_iter().filter_map(|path| resolve(path).ok()).collect();
    let to_stdout = outputs.iter().filter(|output| output.is_stdout()).count();
    ensure!(to_stdout <= 1, "only one output can go to standard output");
    for output in outputs.iter().filter(|output| !output.is_stdout()) {
        if output.0.is_dir() {
            bail!("cannot write {}: it is a folder", output.name());
        } else if !output.is_special() {
            let staged = output.stage().and_then(|_| resolve(&output.0));
            let path = staged.with_context(|| format!("cannot write {}", output.name()))?;
            ensure!(
                !taken.contains(&path),
                "will not overwrite {}: it is named twice",
                output.name()
            );
            taken.push(path);
        }
    }
    Ok(())
}

/// Shows a result for people: on standard output, unless one of `outputs` has taken that.
pub fn show(text: &str, outputs: &[&Output]) -> Result<()> {
    let shown = if outputs.iter().any(|output| output.is_stdout()) {
        anstream::stderr().write_all(text.as_bytes())
    } else {
        anstream::stdout().write_all(text.as_bytes())
    };
    unless_closed(shown).context("cannot write the result")
}

/// A reader that has had enough, such as `head`, is no error.
fn unless_closed(result: io::Result<()>) -> io::Result<()> {
    result.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
}

/// The file that `path` names, or would name, through any links.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        Ok(folder.join(path.file_name().ok_or(io::ErrorKind::InvalidFilename)?))
    })
}
