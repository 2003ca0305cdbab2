//! `ringfort run`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail, ensure};
use ringfort_pages::{Policy, PolicyError, Route};

use crate::input::name;
use crate::reach::{self, Obstacle};
use crate::{library, text};

/// Run a program natively, with the preload library serving its memory
///
/// The program takes the place of this process, so its status, streams and signals are its own.
/// Freed memory that the library keeps does not fault when it is used by mistake; with
/// --policy edmm, none is kept.
#[derive(clap::Args)]
pub struct Run {
    /// auto or edmm, then +lf=SIZE or +lf=PERCENT% to cap the cache [default: auto]
    #[arg(long, value_name = "POLICY", value_parser = policy)]
    policy: Option<Policy>,
    /// Append each process's counters to this file as lines of JSON, every second and at exit
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// The program and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn policy(text: &str) -> Result<Policy> {
    match text.parse() {
        Err(PolicyError::Base) => bail!("a policy starts with auto or edmm"),
        parsed => Ok(Route::Preload.check(parsed?)?),
    }
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let (library, program) = (library::preload()?, &self.command[0]);
        let mut command = Command::new(program);
        command.args(&self.command[1..]);
        if let Some(policy) = self.policy {
            command.env("RINGFORT_POLICY", policy.to_string());
        }
        if let Some(stats) = &self.stats {
            command.env("RINGFORT_STATS", writable(stats)?);
        }

        let obstacle = reach::obstacle(program);
        if let Some((file, obstacle)) = &obstacle {
            let file = name(file);
            text::say_warning(format_args!("{file} {obstacle}; it is out of the library's reach"));
        }
        // What a static program starts may yet be in reach.
        if !matches!(obstacle, Some((_, Obstacle::OtherPlatform))) {
            preload(&mut command, &library)?;
        }
        Err(command.exec()).with_context(|| format!("cannot run {}", name(program.as_ref())))
    }
}

/// A name for `path` that holds in any folder.
fn writable(path: &Path) -> Result<PathBuf> {
    ensure!(path != "-", "standard output is the program's; give --stats a file");
    let opened = File::options().append(true).create(true).open(path);
    opened
        .and_then(|_| path::absolute(path))
        .with_context(|| format!("cannot write {}", name(path)))
}

/// Puts the library last in `LD_PRELOAD`, so that an allocator which is there already keeps its job.
fn preload(command: &mut Command, library: &Path) -> Result<()> {
    let has = |bytes: &[u8]| library.as_os_str().as_bytes().iter().any(|byte| bytes.contains(byte));
    ensure!(!has(b":;$"), "the loader cannot take a path with :, ; or $ in it: {}", name(library));
    let (mut entry, file) = (library.as_os_str(), OsStr::new(Route::Preload.library()));
    // `LD_PRELOAD` is split at spaces too, and `LD_LIBRARY_PATH` is not.
    if let Some(folder) = library.parent().filter(|_| has(b" ")) {
        let others = env::var_os("LD_LIBRARY_PATH").filter(|others| !others.is_empty());
        let folders: Vec<_> = others.into_iter().chain([folder.into()]).collect();
        command.env("LD_LIBRARY_PATH", folders.join(OsStr::new(":")));
        entry = file;
    }
    let inherited = env::var_os("LD_PRELOAD").unwrap_or_default();
    let others = inherited.as_bytes().split(|byte| b": ".contains(byte)).map(OsStr::from_bytes);
    let others = others.filter(|other| !other.is_empty() && !Path::new(other).ends_with(file));
    command.env("LD_PRELOAD", others.chain([entry]).collect::<Vec<_>>().join(OsStr::new(":")));
    Ok(())
}
