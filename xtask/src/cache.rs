//! Third-party tools, built once for each user and kept under a hash of their inputs.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::Shell;

/// Returns the folder that `build` filled for these `inputs`, and calls it first if none has.
///
/// Tools are built in place, because a Python environment cannot be moved. A mark made last tells
/// a whole build from an interrupted one, and a lock keeps two checkouts from building at once.
pub fn get_or_build(
    sh: &Shell,
    name: &str,
    inputs: impl Hash,
    build: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    let folder = sh.create_dir(root(sh)?)?.join(format!("{name}-{:016x}", hasher.finish()));

    let lock = folder.with_extension("lock");
    let lock = File::create(&lock).with_context(|| format!("cannot create {}", lock.display()))?;
    lock.lock()?;
    let mark = folder.join("complete");
    if !mark.exists() {
        eprintln!("Installing {name} into {}", folder.display());
        sh.remove_path(&folder)?;
        sh.create_dir(&folder)?;
        build(&folder).with_context(|| format!("cannot install {name}"))?;
        fs::write(mark, "")?;
    }
    Ok(folder)
}

fn root(sh: &Shell) -> Result<PathBuf> {
    let configured = sh.var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let cache = configured.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(cache.context("there is no home folder; set XDG_CACHE_HOME")?.join("ringfort"))
}

#[cfg(test)]
mod tests {
    use anyhow::bail;
    use tempfile::TempDir;

    use super::*;

    fn empty_cache() -> (Shell, TempDir) {
        let (sh, cache) = (Shell::new().unwrap(), TempDir::new().unwrap());
        sh.set_var("XDG_CACHE_HOME", cache.path());
        (sh, cache)
    }

    #[test]
    fn a_tool_is_built_again_only_when_its_inputs_change() {
        let (sh, _cache) = empty_cache();
        let first = get_or_build(&sh, "tool", "1.0", |_| Ok(())).unwrap();
        assert_eq!(get_or_build(&sh, "tool", "1.0", |_| bail!("built twice")).unwrap(), first);
        assert_ne!(get_or_build(&sh, "tool", "1.1", |_| Ok(())).unwrap(), first);
    }

    #[test]
    fn a_failed_build_is_started_afresh() {
        let (sh, _cache) = empty_cache();
        let fail = |folder: &Path| {
            fs::write(folder.join("debris"), "")?;
            bail!("interrupted")
        };
        get_or_build(&sh, "tool", (), fail).unwrap_err();
        let folder = get_or_build(&sh, "tool", (), |_| Ok(())).unwrap();
        assert!(!folder.join("debris").exists());
    }
}
