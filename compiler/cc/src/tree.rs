//! The installed tree, and the LLVM that goes with it. Nothing records where either is.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Access, access};

/// The wrapper's name in `lib/ringfort`. By it, clang and build systems know that they have lld.
const LINKER: &str = "ld.lld";

#[derive(Clone, Copy)]
pub enum Language {
    C,
    Cxx,
}

/// What the wrapper was started as.
pub enum Role {
    Compiler(Language),
    Linker,
}

pub struct Tree {
    /// `lib/ringfort`.
    library: PathBuf,
    /// LLVM's major version.
    llvm: u32,
}

impl Tree {
    /// Finds the tree from the program's real path, whatever link it was `called` through.
    pub fn locate(called: &OsStr) -> Result<(Self, Role)> {
        let program = env::current_exe().context("cannot find this program; is /proc mounted?")?;
        let folder = program.parent().context("this program is in no folder")?;
        let (library, role) = if program.ends_with(LINKER) {
            (folder.to_owned(), Role::Linker)
        } else {
            let names = [called, program.as_os_str()];
            let is_cxx = names.iter().any(|name| name.as_encoded_bytes().ends_with(b"++"));
            let language = if is_cxx { Language::Cxx } else { Language::C };
            (folder.with_file_name("lib/ringfort"), Role::Compiler(language))
        };
        Ok((Self { llvm: llvm_version(&library)?, library }, role))
    }

    pub fn clang(&self, language: Language) -> Result<PathBuf> {
        match language {
            Language::C => self.tool("clang", "clang"),
            Language::Cxx => self.tool("clang++", "clang"),
        }
    }

    pub fn lld(&self) -> Result<PathBuf> {
        self.tool("ld.lld", "lld")
    }

    /// The wrapper, as clang's linker.
    pub fn linker(&self) -> Result<PathBuf> {
        self.part(LINKER)
    }

    pub fn pass(&self) -> PathBuf {
        self.library.join(format!("pass-{}.so", self.llvm))
    }

    /// A folder with Ringfort's headers and no others. The prefix's own `include` may be
    /// `/usr/include`, whose place in the search order must not change.
    pub fn headers(&self) -> PathBuf {
        self.library.join("include")
    }

    /// The headers that adjust those of libstdc++.
    pub fn cxx_headers(&self) -> PathBuf {
        self.library.join("cxx/include")
    }

    /// A file or folder in `lib/ringfort`.
    pub fn part(&self, name: &str) -> Result<PathBuf> {
        let path = self.library.join(name);
        ensure!(path.exists(), "{} is missing; install Ringfort again", path.display());
        Ok(path)
    }

    fn tool(&self, name: &str, package: &str) -> Result<PathBuf> {
        let llvm = self.llvm;
        on_path(&format!("{name}-{llvm}")).with_context(|| {
            format!("{name}-{llvm} is not on PATH; install it with `apt install {package}-{llvm}`")
        })
    }
}

/// The newest version that has a plugin and a clang, or failing that a plugin.
fn llvm_version(library: &Path) -> Result<u32> {
    let version = |entry: fs::DirEntry| {
        entry.file_name().to_str()?.strip_prefix("pass-")?.strip_suffix(".so")?.parse::<u32>().ok()
    };
    let versions = fs::read_dir(library).into_iter().flatten().flatten().filter_map(version);
    let best = versions.max_by_key(|llvm| (on_path(&format!("clang-{llvm}")).is_some(), *llvm));
    best.with_context(|| {
        format!(
            "there is no pass in {}; keep `bin` and `lib` together as `cargo xtask install` made \
             them, and reach the compiler through PATH or a symbolic link",
            library.display()
        )
    })
}

/// Looks for a program as `execvp` would.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    let runs = |file: &PathBuf| file.is_file() && access(file, Access::EXEC_OK).is_ok();
    env::split_paths(&path).map(|folder| Path::new(".").join(folder).join(name)).find(runs)
}
