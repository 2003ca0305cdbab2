//! How the programs of each language are compiled and started.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// The name of a compiled program in its build folder.
const EXECUTABLE: &str = "workload";

#[derive(Clone, Copy, Debug, Hash)]
pub enum Toolchain {
    /// With these flags for the linker.
    C(&'static [&'static str]),
    Go,
    Java,
    Node,
    Python,
    R,
    /// The system's server, driven by [`crate::redis`].
    Redis,
    Sqlite,
}

impl Toolchain {
    /// What the compiler or runtime says its version is.
    pub fn version(self, sh: &Shell) -> Result<Vec<u8>> {
        let ask = match self {
            Self::C(_) => cmd!(sh, "cc --version"),
            Self::Go => cmd!(sh, "go version"),
            Self::Java => cmd!(sh, "java --version"),
            Self::Node => cmd!(sh, "node --version"),
            Self::Python => cmd!(sh, "python3 --version"),
            Self::R => cmd!(sh, "Rscript --version"),
            Self::Redis => cmd!(sh, "redis-server --version"),
            Self::Sqlite => cmd!(sh, "sqlite3 --version"),
        };
        Ok(ask.output().context("`cargo xtask test` installs what the workloads need")?.stdout)
    }

    /// The file or folder that holds all the text of the program in `source`.
    pub fn inputs(self, source: &Path) -> &Path {
        match (self, source.parent()) {
            (Self::C(_), Some(with_headers)) => with_headers,
            _ => source,
        }
    }

    /// Compiles `source` into the folder `built`, if the language needs it.
    pub fn compile(self, sh: &Shell, source: &Path, built: &Path) -> Result<()> {
        let executable = built.join(EXECUTABLE);
        let compile = match self {
            Self::C(link) => cmd!(sh, "cc -std=gnu17 -O2 -o {executable} {source} {link...}"),
            // Without cgo, Go links statically.
            Self::Go => cmd!(sh, "go build -o {executable} {source}").env("CGO_ENABLED", "0"),
            Self::Java => cmd!(sh, "javac -d {built} {source}"),
            // A version manager's shim starts dozens of processes, which are not the workload.
            Self::Python => {
                let interpreter = cmd!(sh, "python3 -c 'import sys; print(sys.executable)'");
                return Ok(symlink(interpreter.read()?, executable)?);
            }
            Self::Node | Self::R | Self::Redis | Self::Sqlite => return Ok(()),
        };
        Ok(compile.quiet().run()?)
    }

    /// The command that starts the program, without the program's own arguments.
    pub fn command(self, source: &Path, built: &Path) -> Vec<OsString> {
        match self {
            Self::C(_) | Self::Go => vec![built.join(EXECUTABLE).into()],
            Self::Java => {
                let class = source.file_stem().unwrap_or_default();
                vec!["java".into(), "-cp".into(), built.into(), class.into()]
            }
            Self::Node => vec!["node".into(), source.into()],
            Self::Python => vec![built.join(EXECUTABLE).into(), source.into()],
            Self::R => vec!["Rscript".into(), "--vanilla".into(), source.into()],
            Self::Redis => vec!["redis-server".into()],
            Self::Sqlite => {
                let script = r#"exec sqlite3 -bail -cmd ".parameter set @percent $1" <"$0""#;
                vec!["sh".into(), "-c".into(), script.into(), source.into()]
            }
        }
    }
}
