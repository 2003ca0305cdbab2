//! File-backed stores in whole programs.

mod agreement;
mod processes;
mod secrecy;

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use ringfort_tests::{Build, Launch, Program, Run};
use tempfile::TempDir;

const SECRET: &str = "a secret that the disk must not see";

static CASES: LazyLock<Program> = LazyLock::new(|| build(include_str!("cases.c")).link());

fn build(source: &str) -> Build {
    Build::c(source).source("check.h", include_str!("check.h")).flags([
        "-O2",
        "-pthread",
        "-D_GNU_SOURCE",
        "-fringfort-files=*.db",
        "-fringfort-files=*/private/*",
    ])
}

/// A folder with a key in it.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("key", "11".repeat(16) + "\r\n");
        folder
    }

    /// One with `data.db`, which holds the secret.
    fn with_file() -> Self {
        let folder = Self::new();
        folder.case("append").ok();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn launch(&self, program: &Program, options: &str) -> Launch {
        Launch::new(program.path(), self.0.path()).options(format!("key_file=key,{options}"))
    }

    fn case(&self, name: &str) -> Run {
        self.launch(&CASES, "cache=1M").arg(name).run()
    }
}

#[track_caller]
fn assert_fails(run: &Run, message: &str) {
    assert!(!run.status.success() && run.stderr.contains(message), "{run:?}");
}
