//! Which files each linter reads.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

/// Every file that Git tracks or would offer to add, relative to the workspace's root.
pub struct Sources {
    root: PathBuf,
    files: Vec<PathBuf>,
}

impl Sources {
    pub fn list(sh: &Shell) -> Result<Self> {
        let listing = cmd!(sh, "git ls-files -z --cached --others --exclude-standard").read()?;
        let root = sh.current_dir();
        let files = listing.split_terminator('\0').map(PathBuf::from);
        // Git still lists a file whose removal has not been staged.
        let files = files.filter(|file| root.join(file).is_file()).collect();
        Ok(Self { root, files })
    }

    pub fn with_extension(&self, extensions: &[&str]) -> Vec<&Path> {
        self.matching(|file| file.extension().is_some_and(|e| extensions.iter().any(|&x| e == x)))
    }

    pub fn named(&self, name: &str) -> Vec<&Path> {
        self.matching(|file| file.ends_with(name))
    }

    /// Files that end in `.sh`, and those without an extension whose first line names a shell.
    pub fn shell_scripts(&self) -> Vec<&Path> {
        self.matching(|file| match file.extension() {
            Some(extension) => extension == "sh",
            None => fs::read_to_string(self.root.join(file)).is_ok_and(|text| names_a_shell(&text)),
        })
    }

    fn matching(&self, wanted: impl Fn(&Path) -> bool) -> Vec<&Path> {
        self.files.iter().map(PathBuf::as_path).filter(|file| wanted(file)).collect()
    }
}

fn names_a_shell(script: &str) -> bool {
    let interpreter = script.lines().next().and_then(|line| line.strip_prefix("#!"));
    interpreter.is_some_and(|line| line.split(['/', ' ']).any(|word| matches!(word, "sh" | "bash")))
}

/// Whether the file lies in a folder of tests.
pub fn is_test(file: &Path) -> bool {
    file.iter().any(|part| part == "tests")
}

/// Groups files for the tools that take one package, which is a folder, at a time.
pub fn by_folder<'a>(files: &[&'a Path]) -> impl Iterator<Item = Vec<&'a Path>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for &file in files {
        folders.entry(file.parent()).or_default().push(file);
    }
    folders.into_values()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_files_are_listed_but_not_ignored_or_deleted_ones() {
        let (sh, checkout) = (Shell::new().unwrap(), tempfile::tempdir().unwrap());
        sh.change_dir(checkout.path());
        sh.write_file(".gitignore", "ignored.c").unwrap();
        for file in ["tracked.c", "deleted.c", "not added.c", "ignored.c"] {
            sh.write_file(file, "").unwrap();
        }
        cmd!(sh, "git init --quiet").run().unwrap();
        cmd!(sh, "git add tracked.c deleted.c").run().unwrap();
        sh.remove_path("deleted.c").unwrap();

        let sources = Sources::list(&sh).unwrap();
        assert_eq!(sources.with_extension(&["c"]), ["not added.c", "tracked.c"].map(Path::new));
    }

    #[test]
    fn a_script_is_known_by_its_first_line() {
        assert!(names_a_shell("#!/bin/sh -e\n"));
        assert!(names_a_shell("#!/usr/bin/env bash\n"));
        assert!(!names_a_shell("#!/usr/bin/env python3\n# sh\n"));
        assert!(!names_a_shell("Run it with sh\n"));
    }
}
