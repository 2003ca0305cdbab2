//! Copies that are safe to make over a tree that is in use.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

const PROGRAM_MODE: u32 = 0o755;
const DOCUMENT_MODE: u32 = 0o644;

/// Copies a file, or a folder with all that it holds but Cargo's output. Programs stay programs.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    if !from.is_dir() {
        let copy = || {
            let is_program = from.metadata()?.permissions().mode() & 0o100 != 0;
            replace(to, &fs::read(from)?, if is_program { PROGRAM_MODE } else { DOCUMENT_MODE })
        };
        return copy()
            .with_context(|| format!("cannot copy {} to {}", from.display(), to.display()));
    }
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if name != "target" {
            copy(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}

/// Copies a folder over one that is wholly ours, and removes whatever else was there.
pub fn mirror(from: &Path, to: &Path) -> Result<()> {
    copy(from, to)?;
    prune(from, to).with_context(|| format!("cannot remove old files from {}", to.display()))
}

/// Gives a file these contents.
pub fn write(to: &Path, contents: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    replace(to, contents.as_ref(), DOCUMENT_MODE)
        .with_context(|| format!("cannot write {}", to.display()))
}

/// Gives a file this text, and lets everyone run it.
pub fn write_script(to: &Path, text: &str) -> Result<()> {
    replace(to, text.as_bytes(), PROGRAM_MODE)
        .with_context(|| format!("cannot write {}", to.display()))
}

fn prune(model: &Path, folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (original, path) = (model.join(entry.file_name()), entry.path());
        match (entry.file_type()?.is_dir(), original.exists()) {
            (true, true) => prune(&original, &path)?,
            (true, false) => fs::remove_dir_all(path)?,
            (false, true) => {}
            (false, false) => fs::remove_file(path)?,
        }
    }
    Ok(())
}

/// Replaces `to` in one step: nobody sees half a file, and a running program keeps its old one.
/// A file that is already right keeps its date, so that nothing is rebuilt because of it.
fn replace(to: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let has_mode = to.metadata().is_ok_and(|old| old.permissions().mode() & 0o777 == mode);
    if has_mode && fs::read(to).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    let folder = to.parent().context("the path names no file")?;
    fs::create_dir_all(folder)?;
    let mut staged = NamedTempFile::new_in(folder)?;
    staged.write_all(bytes)?;
    staged.as_file().set_permissions(Permissions::from_mode(mode))?;
    staged.as_file().sync_all()?;
    staged.persist(to).map_err(|failure| failure.error)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io;

    use super::*;

    #[test]
    fn a_file_in_use_is_replaced_without_changing_under_its_reader() {
        let folder = tempfile::tempdir().unwrap();
        let (from, to) = (folder.path().join("new"), folder.path().join("installed"));
        fs::write(&from, "new").unwrap();
        fs::set_permissions(&from, Permissions::from_mode(0o700)).unwrap();
        fs::write(&to, "old").unwrap();
        let in_use = File::open(&to).unwrap();

        copy(&from, &to).unwrap();
        assert_eq!(io::read_to_string(in_use).unwrap(), "old");
        assert_eq!(fs::read_to_string(&to).unwrap(), "new");
        assert_eq!(to.metadata().unwrap().permissions().mode() & 0o777, PROGRAM_MODE);
    }

    #[test]
    fn a_failed_copy_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let to = folder.path().join("installed");
        fs::write(&to, "old").unwrap();

        copy(&folder.path().join("absent"), &to).unwrap_err();
        assert_eq!(fs::read_to_string(&to).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_folder_is_copied_with_its_subfolders() {
        let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::create_dir(from.path().join("figures")).unwrap();
        fs::write(from.path().join("figures/layers.svg"), "<svg/>").unwrap();

        copy(from.path(), &to.path().join("docs")).unwrap();
        assert_eq!(fs::read(to.path().join("docs/figures/layers.svg")).unwrap(), b"<svg/>");
    }

    #[test]
    fn a_mirror_drops_old_files_and_leaves_unchanged_ones_alone() {
        use std::os::unix::fs::MetadataExt;

        let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        for name in ["src/kept.rs", "src/old.rs"] {
            write(&from.path().join(name), name).unwrap();
        }
        mirror(from.path(), to.path()).unwrap();
        let kept = File::open(to.path().join("src/kept.rs")).unwrap();

        fs::remove_file(from.path().join("src/old.rs")).unwrap();
        mirror(from.path(), to.path()).unwrap();
        assert!(!to.path().join("src/old.rs").exists());
        assert_eq!(kept.metadata().unwrap().nlink(), 1);
    }
}
