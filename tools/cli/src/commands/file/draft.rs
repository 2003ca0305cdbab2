//! A long output. It has no name until it is whole, so nothing is left however the command ends.

use std::fs::File;
use std::io::{self, Seek};
use std::num::NonZeroU64;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{SigSet, SigmaskHow};
use rustix::fs::{Advice, AtFlags, CWD, OFlags};

use super::{disk, output_name};
use crate::output::{self, Output};

/// The disk is set to work whenever so much more has been written.
const STRIDE: u64 = 8 << 20;

/// Where `seal` and `open` write.
#[derive(clap::Args)]
pub struct Destination {
    /// The file to write; - for standard output
    #[arg(value_name = "OUT")]
    pub output: Output,
    /// Replace OUT if it exists
    #[arg(long, short)]
    force: bool,
}

impl Destination {
    /// Checks the outputs, and starts the file. There is none for a stream.
    pub fn start(
        &self,
        access: Access,
        json: Option<&Output>,
        inputs: [&PathBuf; 2],
    ) -> Result<Option<Draft>> {
        let Self { output, force } = self;
        output::prepare(&[output].into_iter().chain(json).collect::<Vec<_>>(), inputs)?;
        if output.is_stream() {
            return Ok(None);
        }
        ensure!(
            *force || !output.exists(),
            "{} already exists; --force replaces it",
            output.name()
        );
        if let Ok(old) = File::open(output.path()) {
            disk::exclude_writers(&old).with_context(|| self.failure())?;
        }
        Draft::new(output.path(), access, *force).map(Some).with_context(|| self.failure())
    }

    /// The start of a message.
    pub fn failure(&self) -> String {
        format!("cannot write {}", output_name(&self.output))
    }
}

/// Who may read a new file. One that is replaced keeps its mode.
#[derive(Clone, Copy)]
pub enum Access {
    Private = 0o600,
    /// As the umask says.
    Usual = 0o666,
}

pub struct Draft {
    file: File,
    path: PathBuf,
    access: Access,
    replace: bool,
    /// The disk has been given all that comes before.
    started: u64,
}

impl Draft {
    pub fn new(path: &Path, access: Access, replace: bool) -> io::Result<Self> {
        let path = output::resolve(path)?;
        let mut options = File::options();
        options.read(true).write(true).mode(access as u32);
        let linkable = options.custom_flags(OFlags::TMPFILE.bits().cast_signed());
        let folder = folder_of(&path);
        let file = linkable.open(folder).or_else(|_| tempfile::tempfile_in(folder))?;
        Ok(Self { file, path, access, replace, started: 0 })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Lets the disk work on the first `written` bytes meanwhile, and the system reuse the memory of
    /// those that it has finished. Otherwise the last sync would do it all.
    pub fn advance(&mut self, written: u64) {
        if written >= self.started + STRIDE {
            let start = self.started.saturating_sub(8 * STRIDE);
            let length = NonZeroU64::new(written - start);
            _ = rustix::fs::fadvise(&self.file, start, length, Advice::DontNeed);
            self.started = written;
        }
    }

    /// Gives the file its name, so that it survives a crash. No other thread may be running.
    pub fn publish(self) -> io::Result<()> {
        self.file.sync_all()?;
        // For a moment the file has a temporary name, which Ctrl-C would leave behind.
        let signals = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let named = self.name();
        signals.thread_set_mask()?;
        named?;
        // A folder that cannot be listed cannot be synced.
        File::open(folder_of(&self.path)).map_or(Ok(()), |folder| folder.sync_all())
    }

    fn name(&self) -> io::Result<()> {
        let own = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let make = |path: &Path| {
            let linked = rustix::fs::linkat(CWD, &own, CWD, path, AtFlags::SYMLINK_FOLLOW);
            linked.or_else(|_| self.copy_to(path))
        };
        let named =
            tempfile::Builder::new().prefix(".ringfort").make_in(folder_of(&self.path), make)?;
        if !self.replace {
            return Ok(named.persist_noclobber(&self.path)?);
        }
        if let Ok(old) = self.path.metadata() {
            std::fs::set_permissions(&named, old.permissions())?;
        }
        Ok(named.persist(&self.path)?)
    }

    /// For a file system that cannot name a file afterwards, such as NFS.
    fn copy_to(&self, path: &Path) -> io::Result<()> {
        let mut copy =
            File::options().write(true).create_new(true).mode(self.access as u32).open(path)?;
        let mut file = &self.file;
        let copied = file.rewind().and_then(|()| io::copy(&mut file, &mut copy));
        copied.and_then(|_| copy.sync_all()).inspect_err(|_| _ = std::fs::remove_file(path))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn names_in(folder: &Path) -> usize {
        folder.read_dir().unwrap().count()
    }

    #[test]
    fn a_file_that_cannot_be_linked_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let mut draft = Draft::new(&path, Access::Private, false).unwrap();
        let unlinked = tempfile::NamedTempFile::new_in(&folder).unwrap().into_file();
        draft.file = unlinked;
        draft.file().write_all(b"whole").unwrap();
        draft.publish().unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"whole");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(names_in(folder.path()), 1);
    }

    #[test]
    fn a_file_that_appears_meanwhile_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let draft = Draft::new(&path, Access::Usual, false).unwrap();
        std::fs::write(&path, "theirs").unwrap();
        assert_eq!(draft.publish().unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(std::fs::read(&path).unwrap(), b"theirs");
        assert_eq!(names_in(folder.path()), 1);
    }
}
