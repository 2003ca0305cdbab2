//! Fetches upstream sources from Debian's archive, without root and without touching apt's state.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::Launch;
use crate::cache::{self, Key};

/// Fixed, so that every machine tests the same versions whatever it runs itself.
const RELEASE: &str = "bookworm";
const USUAL_MIRROR: &str = "http://deb.debian.org/debian/";

/// Apt checks the archive's signature with the system's keys.
const FETCH: &str = r#"
mkdir -p apt/lists/partial apt/cache/archives/partial apt/parts
echo "deb-src $MIRROR $RELEASE main" > apt/list
apt() {
    apt-get -qq -o Dir::Etc::sourcelist="$PWD/apt/list" -o Dir::Etc::sourceparts="$PWD/apt/parts" \
        -o Dir::State::lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt/cache" "$@"
}
apt update
apt source --download-only --only-source "$PACKAGE"
rm -r apt
"#;

/// The archive that the source package's authors released, without Debian's patches.
pub fn upstream_archive(package: &str) -> Result<PathBuf> {
    let key = Key::default().with(RELEASE);
    let folder = cache::get_or_build(&format!("source-{package}"), &key, |folder| {
        let fetch = Launch::script(FETCH, folder).env("MIRROR", mirror()).env("RELEASE", RELEASE);
        let fetch = fetch.env("PACKAGE", package).patience(Duration::from_mins(15)).run();
        ensure!(fetch.status.success(), "apt cannot fetch the source:\n{}", fetch.stdout);
        Ok(())
    })?;
    let mut files = fs::read_dir(&folder)?.flatten();
    let found = files.find(|file| file.file_name().to_string_lossy().contains(".orig.tar."));
    Ok(found.with_context(|| format!("{} has no upstream archive", folder.display()))?.path())
}

/// The mirror of Debian's main archive that this machine uses, if it uses one.
fn mirror() -> String {
    let list = "apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Component: main'";
    let mirrors = Launch::script(list, Path::new("/")).run().stdout;
    mirrors.lines().find(|line| line.starts_with("http")).unwrap_or(USUAL_MIRROR).into()
}
