//! Replaces a file atomically.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::{Error, config};

/// Makes `path` hold `new`, if it still holds `old`.
pub fn replace(path: &Path, old: &str, new: &str) -> Result<(), Error> {
    let target = fs::canonicalize(path).map_err(Error::Write)?;
    let folder = target.parent().unwrap_or(&target);
    let staged = stage(&target, folder, new).map_err(Error::Write)?;
    // Compared after the slow part, which leaves another writer the shortest time to slip in.
    if config::read(&target).map_err(Error::Write)? != old.as_bytes() {
        return Err(Error::Changed);
    }
    staged.persist(&target).map_err(|failure| Error::Write(failure.error))?;
    // The file is whole either way, and not every file system can sync a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Puts `text` on disk in `folder`, with the owner and mode of `target`.
fn stage(target: &Path, folder: &Path, text: &str) -> io::Result<NamedTempFile> {
    let metadata = fs::metadata(target)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // A rename needs only the folder's permission, and would override the file's.
    File::options().write(true).open(target)?;
    // The temporary file's name, which an error would hold, means nothing to the user.
    let mut staged = NamedTempFile::with_prefix_in(".ringfort-", folder).map_err(|error| {
        io::Error::other(format!("no file can be made beside it: {}", error.kind()))
    })?;
    staged.write_all(text.as_bytes())?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, but a member of its group may keep that.
        let _ = fchown(&staged, Some(metadata.uid()), Some(metadata.gid()))
            .or_else(|_| fchown(&staged, None, Some(metadata.gid())));
    }
    staged.as_file().set_permissions(metadata.permissions())?;
    staged.as_file().sync_all()?;
    Ok(staged)
}
