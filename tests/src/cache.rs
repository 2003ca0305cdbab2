//! Folders of results that are slow to make, each stamped with a key of what it was made from.
//!
//! The stamp is written last, so a folder whose making failed or was cut short is stale. Folders are
//! filled in place, because a Python environment or a configured source tree cannot be moved.

#![expect(clippy::missing_errors_doc, reason = "each fails as the files or the callback do")]

use std::env;
use std::fmt;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// The user's cache, which every checkout shares. It is safe to delete.
pub fn root() -> Result<PathBuf> {
    let configured =
        env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let cache = configured.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(cache.context("there is no home folder; set XDG_CACHE_HOME")?.join("ringfort"))
}

/// The folder in the user's cache that `build` filled for this key. It never changes afterwards.
pub fn get_or_build(
    name: &str,
    key: &Key,
    build: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let folder = root()?.join(format!("{name}-{key}"));
    Slot::lock(&folder, key)?.fill_if_stale(|| {
        eprintln!("Installing {name} into {}", folder.display());
        build(&folder).with_context(|| format!("cannot install {name}"))
    })?;
    Ok(folder)
}

/// A digest of everything that a result depends on.
#[derive(Clone, Debug, Default)]
pub struct Key(DefaultHasher);

impl Key {
    /// Adds a value.
    pub fn with(mut self, input: impl Hash) -> Self {
        input.hash(&mut self.0);
        self
    }

    /// Adds the contents of a file, or of every file below a folder.
    pub fn with_files(mut self, path: &Path) -> Result<Self> {
        for entry in WalkDir::new(path).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                self = self.with(fs::read(entry.path())?);
            }
        }
        Ok(self)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0.finish())
    }
}

/// A folder in the cache, locked against other threads and processes while this value lives.
pub struct Slot {
    folder: PathBuf,
    stamp: String,
    _lock: File,
}

impl Slot {
    /// Waits for its turn at `folder`, whose contents should be those made from `key`.
    pub fn lock(folder: &Path, key: &Key) -> Result<Self> {
        let lock = fs::create_dir_all(folder)
            .and_then(|()| File::create(folder.with_added_extension("lock")))
            .and_then(|file| file.lock().map(|()| file))
            .with_context(|| format!("cannot lock {}", folder.display()))?;
        Ok(Self { folder: folder.into(), stamp: format!("{key}\n"), _lock: lock })
    }

    /// Whether the folder was filled for the key.
    pub fn is_fresh(&self) -> bool {
        fs::read_to_string(self.stamp_path()).is_ok_and(|stamp| stamp == self.stamp)
    }

    /// Empties the folder and has `make` fill it.
    pub fn fill(&self, make: impl FnOnce() -> Result<()>) -> Result<()> {
        fs::write(self.stamp_path(), "")?;
        fs::remove_dir_all(&self.folder)?;
        // Whoever comes to wait for the lock may have made it again.
        fs::create_dir_all(&self.folder)?;
        make()?;
        Ok(fs::write(self.stamp_path(), &self.stamp)?)
    }

    /// As [`Self::fill`], unless the folder is fresh.
    pub fn fill_if_stale(&self, make: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.is_fresh() { Ok(()) } else { self.fill(make) }
    }

    fn stamp_path(&self) -> PathBuf {
        self.folder.join("stamp")
    }
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn a_slot_is_fresh_until_an_input_changes() -> Result<()> {
        let (inputs, cache) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let slot = |text: &str| {
            fs::write(inputs.path().join("source"), text)?;
            Slot::lock(&cache.path().join("slot"), &Key::default().with_files(inputs.path())?)
        };
        assert!(!slot("one")?.is_fresh());
        slot("one")?.fill(|| Ok(()))?;
        assert!(slot("one")?.is_fresh());
        slot("one")?.fill_if_stale(|| bail!("it was made again"))?;
        assert!(!slot("two")?.is_fresh());
        Ok(())
    }

    #[test]
    fn a_failed_filling_leaves_the_slot_stale() -> Result<()> {
        let cache = tempfile::tempdir()?;
        let slot = Slot::lock(&cache.path().join("slot"), &Key::default())?;
        slot.fill(|| Ok(()))?;
        assert!(slot.fill(|| bail!("the compiler failed")).is_err());
        assert!(!slot.is_fresh());
        Ok(())
    }
}
