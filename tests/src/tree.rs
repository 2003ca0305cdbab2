//! Where the compilers and the libraries are.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

/// The root of the repository.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in a workspace")
}

/// The installed tree under test.
pub fn prefix() -> PathBuf {
    tree_with("bin/ringfort-cc", "stage")
}

/// A file or folder in `lib/ringfort` of the tree under test, which need not have the compiler.
pub fn library(name: &str) -> PathBuf {
    let part = format!("lib/ringfort/{name}");
    let task = if name.starts_with("riscv") { "riscv" } else { "libraries" };
    tree_with(&part, task).join(part)
}

fn tree_with(part: &str, task: &str) -> PathBuf {
    let staged = || checkout().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let prefix = env::var_os("RINGFORT_PREFIX").map_or_else(|| staged().join("stage"), Into::into);
    assert!(
        prefix.join(part).exists(),
        "there is no {part} in {}: run `cargo xtask {task}`, or set RINGFORT_PREFIX",
        prefix.display()
    );
    path::absolute(prefix).expect("the current folder exists")
}

/// What a program is built with.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Compiler {
    /// The clang that Ringfort wraps.
    Plain,
    /// The wrapper in [`prefix`].
    Ringfort,
}

impl Compiler {
    /// The command for C.
    pub fn cc(self) -> PathBuf {
        match self {
            Self::Plain => "clang-19".into(),
            Self::Ringfort => prefix().join("bin/ringfort-cc"),
        }
    }

    /// A `PATH` on which the commands' bare names are found, for builds that cannot quote a path.
    pub fn search_path(self) -> OsString {
        let ours = (self == Self::Ringfort).then(|| prefix().join("bin"));
        let inherited = env::var_os("PATH").unwrap_or_default();
        env::join_paths(ours.into_iter().chain(env::split_paths(&inherited))).unwrap()
    }

    /// The command for C++.
    pub fn cxx(self) -> PathBuf {
        match self {
            Self::Plain => "clang++-19".into(),
            Self::Ringfort => prefix().join("bin/ringfort-c++"),
        }
    }
}
