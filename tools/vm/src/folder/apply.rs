//! Makes the changes in the real folder.
//!
//! - Every new file is on the disk before anything is replaced or removed, and gets its name in one
//!   step. If the disk is full, nothing changes.
//! - No link is ever followed, and none is made that leads out of the folder.
//! - What someone else has changed since it was copied in stays as it is. The guest's version of
//!   such a file gets another name.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, renameat, unlinkat};

use super::changes::{Changes, New};
use super::{Folder, PERMISSIONS};
use crate::error::quoted;
use crate::{Error, signals};

/// A change that could not be made as it was.
#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    /// The guest's version of the first path is at the second, for this reason.
    #[error("{}: {}, so the machine's version is {}", quoted(.0), .2, quoted(.1))]
    Renamed(PathBuf, PathBuf, io::Error),
    /// The path stays as it is, for this reason.
    #[error("{}: {}, so it is left as it is", quoted(.0), .1)]
    Left(PathBuf, io::Error),
    /// The guest made a link to this target.
    #[error("{} is not copied out: it is a link that may leave the folder, to {}", quoted(.0), quoted(.1))]
    Outward(PathBuf, PathBuf),
    /// The guest made something that holds no data.
    #[error("{} is not copied out: it is a pipe, a socket or a device", quoted(.0))]
    Special(PathBuf),
}

/// What is at a path now.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    Nothing,
    AsCopied,
    Other,
}

/// A change that is ready to be made.
struct Step<'a> {
    path: &'a Path,
    new: &'a New,
    /// Where a new file or link waits.
    staged: PathBuf,
    found: Found,
}

impl Changes {
    /// Makes the changes. Signals wait until that is done.
    ///
    /// # Errors
    ///
    /// If the new files cannot be written. Then the folder is as it was.
    pub fn apply(self) -> Result<Vec<Trouble>, Error> {
        if self.entries.is_empty() {
            return Ok(Vec::new());
        }
        let applied = self.check_whole().map_err(io::Error::other);
        let applied = applied.and_then(|()| signals::undisturbed(|| self.apply_now())?);
        applied.map_err(|error| Error::Write(self.folder.root, error))
    }

    fn apply_now(&self) -> io::Result<Vec<Trouble>> {
        let (folder, mut steps, mut troubles) = (&self.folder, Vec::new(), Vec::new());
        let staging = tempfile::Builder::new().prefix(".ringfort").tempdir_in(&folder.root)?;
        for (path, new) in &self.entries {
            match new {
                New::Special => troubles.push(Trouble::Special(path.clone())),
                New::Link { target } if !stays_inside(path, target) => {
                    troubles.push(Trouble::Outward(path.clone(), target.clone()));
                }
                _ => {
                    let staged = staging.path().join(steps.len().to_string());
                    stage(new, folder.entries.get(path), &staged)?;
                    steps.push(Step { path, new, staged, found: Found::Other });
                }
            }
        }
        // All are judged first, since replacing a file changes the inode of its other hard links.
        for step in &mut steps {
            step.found = folder.find(step.path);
        }
        let left = |step: &Step, error| Trouble::Left(step.path.into(), error);
        for step in steps.iter().rev() {
            troubles.extend(folder.clear(step).err().map(|error| left(step, error)));
        }
        for step in &steps {
            troubles.extend(folder.place(step).unwrap_or_else(|error| Some(left(step, error))));
        }
        for step in steps.iter().rev() {
            if let (New::Folder { mode }, true) = (step.new, step.found != Found::Other) {
                // Whatever prevents this was reported when the folder was placed.
                _ = folder.set_mode(step.path, *mode);
            }
        }
        Ok(troubles)
    }
}

fn stage(new: &New, old: Option<&Metadata>, at: &Path) -> io::Result<()> {
    match new {
        New::Link { target } => symlink(target, at),
        New::File { mode, modified, contents } => {
            let mut file = File::create_new(at)?;
            file.write_all(contents)?;
            // Only root can keep another user's file theirs.
            _ = old.map(|old| fchown(&file, Some(old.uid()), Some(old.gid())));
            file.set_permissions(Permissions::from_mode(*mode))?;
            file.set_modified(
                UNIX_EPOCH + UNIX_EPOCH.elapsed().unwrap_or_default().min(*modified),
            )?;
            file.sync_all()
        }
        _ => Ok(()),
    }
}

/// Whether a link at `path` climbs only at its start, and no higher than the folder. After a name,
/// which may be a link itself, there is no telling where `..` leads.
fn stays_inside(path: &Path, target: &Path) -> bool {
    let parts = target.components().filter(|part| *part != Component::CurDir);
    let climbs = parts.clone().take_while(|part| *part == Component::ParentDir).count();
    climbs < path.components().count()
        && parts.skip(climbs).all(|part| matches!(part, Component::Normal(_)))
}

impl Folder {
    fn find(&self, path: &Path) -> Found {
        let stamp = |it: &Metadata| {
            let contents = (it.len(), it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec());
            (it.dev(), it.ino(), it.mode(), (!it.is_dir()).then_some(contents))
        };
        match self.look(path) {
            Ok(now) if self.entries.get(path).map(stamp) == Some(stamp(&now)) => Found::AsCopied,
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                Found::Nothing
            }
            _ => Found::Other,
        }
    }

    /// Removes what is to go, or cannot be replaced in one step. A folder goes only if it is empty.
    fn clear(&self, step: &Step) -> io::Result<()> {
        let Some(old) = self.entries.get(step.path) else { return Ok(()) };
        let goes = match step.new {
            New::Nothing => true,
            new => matches!(new, New::Folder { .. }) != old.is_dir(),
        };
        match step.found {
            Found::AsCopied if goes => {
                let (parent, name) = self.parent(step.path)?;
                let flags = if old.is_dir() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
                Ok(unlinkat(parent, name, flags)?)
            }
            Found::Other if matches!(step.new, New::Nothing) => Err(changed_meanwhile()),
            _ => Ok(()),
        }
    }

    fn place(&self, step: &Step) -> io::Result<Option<Trouble>> {
        let put = || match step.found {
            Found::Other => Err(changed_meanwhile()),
            _ => self.rename(&step.staged, step.path),
        };
        match step.new {
            New::Nothing | New::Special => Ok(None),
            New::Folder { .. } if step.found == Found::Other => self.open(step.path).map(|_| None),
            New::Folder { mode } => {
                let (parent, name) = self.parent(step.path)?;
                match mkdirat(parent, name, Mode::RWXU) {
                    Ok(()) | Err(rustix::io::Errno::EXIST) => {}
                    Err(error) => return Err(error.into()),
                }
                self.set_mode(step.path, mode | Mode::RWXU.bits()).map(|()| None)
            }
            New::Link { .. } => put().map(|()| None),
            New::File { .. } => put().map(|()| None).or_else(|error| {
                let beside = step.path.parent().unwrap_or("".as_ref());
                let other =
                    self.rescue(step, beside).or_else(|_| self.rescue(step, "".as_ref()))?;
                Ok(Some(Trouble::Renamed(step.path.into(), other, error)))
            }),
        }
    }

    /// Puts a staged file in the folder `within`, under a name that is free.
    fn rescue(&self, step: &Step, within: &Path) -> io::Result<PathBuf> {
        let name = step.path.file_name().unwrap_or_default().as_bytes();
        let mut number = 1;
        loop {
            let mut other = OsString::from(OsStr::from_bytes(&name[..name.len().min(200)]));
            other.push(format!(".from-vm-{number}"));
            let other = within.join(other);
            if self.look(&other).is_err() {
                return self.rename(&step.staged, &other).map(|()| other);
            }
            number += 1;
        }
    }

    fn rename(&self, staged: &Path, to: &Path) -> io::Result<()> {
        let (parent, name) = self.parent(to)?;
        Ok(renameat(CWD, staged, parent, name)?)
    }

    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = File::from(openat(self.open(path)?, ".", flags, Mode::empty())?);
        let kept = folder.metadata()?.mode() & !PERMISSIONS;
        folder.set_permissions(Permissions::from_mode(kept | mode))
    }

    fn look(&self, path: &Path) -> io::Result<Metadata> {
        let (parent, name) = self.parent(path)?;
        File::from(openat(parent, name, PLACE, Mode::empty())?).metadata()
    }

    fn parent<'a>(&self, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        let (parent, name) =
            path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        Ok((self.open(parent)?, name))
    }

    /// Opens a folder below the root, through nothing but real folders.
    fn open(&self, path: &Path) -> io::Result<OwnedFd> {
        let flags = PLACE | OFlags::DIRECTORY;
        let root = openat(CWD, &self.root, flags, Mode::empty())?;
        Ok(path.iter().try_fold(root, |above, name| openat(above, name, flags, Mode::empty()))?)
    }
}

/// Opens a name only to stand on it. A link is opened itself.
const PLACE: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

fn changed_meanwhile() -> io::Error {
    io::Error::other("it changed while the machine ran")
}
