//! Cargo, set up for the RISC-V targets.
//!
//! Their standard libraries come from rustup. Where it has none to give, Cargo builds them from
//! conda-forge's copy of their source, and the installed toolchain is left alone.

use std::env;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ringfort_tests::cache::{self, Key};
use xshell::{Cmd, Shell, cmd};

use crate::files;

/// What code is compiled for.
#[derive(Clone, Copy)]
pub enum Target {
    /// Machine mode, or an enclave's runtime. Such code never touches the floating-point registers.
    Bare,
    /// A static program under Linux.
    Linux,
    /// A library without `std`, for such a program in C.
    Library,
}

impl Target {
    const fn triple(self) -> &'static str {
        match self {
            Self::Bare => "riscv64imac-unknown-none-elf",
            Self::Linux | Self::Library => "riscv64gc-unknown-linux-gnu",
        }
    }

    fn is_installed(self, sh: &Shell) -> bool {
        let folder = cmd!(sh, "rustc --print target-libdir --target").arg(self.triple()).read();
        folder.is_ok_and(|folder| Path::new(&folder).is_dir())
    }

    fn install(self, sh: &Shell) -> bool {
        eprintln!("Installing the missing Rust target {}", self.triple());
        cmd!(sh, "rustup target add").arg(self.triple()).quiet().run().is_ok()
    }
}

pub struct Cross<'a> {
    sh: &'a Shell,
    /// The sysroot with the libraries' source, if they must be built.
    from_source: Option<PathBuf>,
    /// Flags for the compiler, as an array in TOML.
    flags: String,
}

impl<'a> Cross<'a> {
    pub fn new(sh: &'a Shell) -> Result<Self> {
        let targets = [Target::Bare, Target::Linux];
        let ready = targets.into_iter().all(|target| target.is_installed(sh) || target.install(sh));
        let from_source = (!ready).then(|| sysroot_with_source(sh)).transpose();
        let from_source = from_source.with_context(|| {
            let triples = targets.map(Target::triple).join(" and ");
            format!("Rust lacks the targets {triples}; install them, or else micromamba")
        })?;
        // A panic names its file, and a measurement must not depend on the builder's folders.
        let cargo_home = sh.var_os("CARGO_HOME").map(PathBuf::from);
        let cargo_home = cargo_home.or_else(|| Some(env::home_dir()?.join(".cargo")));
        let homes = [cache::root()?, sysroot(sh)?].into_iter().chain(cargo_home);
        let flags = homes.map(|home| format!("--remap-path-prefix={}=", home.display()));
        Ok(Self { sh, from_source, flags: flags.collect::<serde_json::Value>().to_string() })
    }

    /// A command of Cargo's, such as `build` or `clippy`, with the target and its profile.
    pub fn cargo(&self, command: &str, target: Target) -> Cmd<'a> {
        let (profile, libraries) = match target {
            Target::Bare => ("--profile=bare", "-Zbuild-std=core"),
            Target::Linux => ("--release", "-Zbuild-std=std"),
            Target::Library => ("--profile=runtime", "-Zbuild-std=core,alloc"),
        };
        let (triple, flags) = (target.triple(), &self.flags);
        let cargo = cmd!(self.sh, "cargo {command} {profile} --target {triple}");
        let cargo = cargo.arg(format!("--config=target.{triple}.rustflags={flags}"));
        match &self.from_source {
            // Clippy is its own compiler, and reads `SYSROOT`.
            Some(root) => (cargo.arg(libraries).env("RUSTC_BOOTSTRAP", "1"))
                .env("RUSTC", root.join("rustc"))
                .env("SYSROOT", root),
            None => cargo,
        }
    }
}

fn sysroot(sh: &Shell) -> Result<PathBuf> {
    Ok(cmd!(sh, "rustc --print sysroot").read()?.into())
}

/// The installed sysroot with the libraries' source added, and with a script `rustc` that uses it.
fn sysroot_with_source(sh: &Shell) -> Result<PathBuf> {
    const SCRIPT: &str = r#"#!/bin/sh
root=$(dirname "$0")
exec "$root/toolchain/bin/rustc" --sysroot "$root" "$@"
"#;
    let toolchain = sysroot(sh)?;
    let host = format!("lib/rustlib/{}", cmd!(sh, "rustc --print host-tuple").read()?);
    let banner = cmd!(sh, "rustc --version").read()?;
    let version = banner.split(' ').nth(1).context("rustc gives no version")?;

    let key = Key::default().with((&toolchain, &banner, SCRIPT));
    let root = cache::get_or_build("rust-src", &key, |root| {
        let create = cmd!(sh, "micromamba create --yes --quiet --no-deps --channel conda-forge");
        create
            .arg("--prefix")
            .arg(root.join("sysroot"))
            .arg(format!("rust-src={version}"))
            .run()?;
        symlink(&toolchain, root.join("sysroot/toolchain"))?;
        symlink(toolchain.join(&host), root.join("sysroot").join(&host))?;
        files::write_script(&root.join("sysroot/rustc"), SCRIPT)
    })?;
    Ok(root.join("sysroot"))
}
