//! A folder in which a test types commands.

use std::fs;
use std::path::Path;
use std::time::Duration;

use ringfort_tests::{Compiler, Launch};
use tempfile::TempDir;

/// Prints where a block of each size that it is given went, or else one of 100 bytes.
pub const PROBE: &str = include_str!("probe.c");

pub struct Folder(TempDir);

impl Folder {
    /// It starts with `probe.c`.
    pub fn new() -> Self {
        Self(TempDir::new().unwrap()).with("probe.c", PROBE)
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Copies what `from` holds.
    pub fn with_all(self, from: &Path) -> Self {
        self.script(r#"cp -r "$FROM/." ."#).env("FROM", from).run().ok();
        self
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn script(&self, script: &str) -> Launch {
        let launch = Launch::script(script, self.path()).patience(Duration::from_mins(15));
        launch
            .env("PATH", Compiler::Ringfort.search_path())
            .env("LC_ALL", "C")
            .env("XDG_CACHE_HOME", self.path().join(".cache"))
    }

    /// All that a script prints, which must succeed.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        self.script(script).run().ok()
    }

    /// Checks that a script fails with this status, and says each of `words`.
    #[track_caller]
    pub fn fails(&self, script: &str, status: i32, words: &[&str]) {
        let run = self.script(script).run();
        assert_eq!(run.status.code(), Some(status), "{script}\n{}", run.stdout);
        for word in words {
            assert!(run.stdout.contains(word), "{script}\ndid not say {word:?}:\n{}", run.stdout);
        }
    }
}
