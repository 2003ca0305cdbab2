//! The linters of every language in the tree. All of them run, so one pass shows every problem.

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Result, ensure};
use ringfort_tests::cache::{self, Key};
use xshell::{Cmd, Shell, cmd};

use crate::riscv::{Cross, Target};
use crate::sources::{self, Sources};
use crate::workspace::Workspace;
use crate::{architecture, libraries, packages, riscv, stage, tidy};

/// Pinned, so that a new release cannot fail a tree that has not changed.
const PYTHON_LINTERS: [&str; 2] = ["ruff==0.17.8", "mypy==2.5.0"];

/// Runs the architecture check and every linter, and then `next` unless one has failed.
///
/// clang-tidy runs beside all that, on the cores that links and tests leave idle, and reports last.
pub fn run(workspace: &Workspace, next: impl FnOnce() -> Result<()>) -> Result<()> {
    let (root, sources) = (workspace.root(), Sources::list(&workspace.shell)?);
    let units = tidy::unchecked(workspace, &sources)?;
    thread::scope(|scope| {
        let tidy = scope.spawn(|| tidy::check(root, &units));
        let rest = all_but_tidy(workspace, &sources).and_then(|()| next());
        eprintln!("Lint: clang-tidy");
        rest.and(tidy.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

/// The lints for which the quick run has no time: rustdoc checks every crate a second time, and the
/// compiler's runtime for RISC-V has ciphers of its own to compile.
pub fn slow(sh: &Shell) -> Result<()> {
    eprintln!("Lint: rustdoc");
    let doc = cmd!(sh, "cargo doc --workspace --release --locked --no-deps");
    doc.arg("--document-private-items").env("RUSTDOCFLAGS", "-D warnings").quiet().run()?;
    riscv::stores::lint(sh)
}

/// Names those that failed.
fn all_but_tidy(workspace: &Workspace, sources: &Sources) -> Result<()> {
    let sh = &workspace.shell;
    packages::ensure_rust_linters(sh)?;
    let python_bin = python_linters(sh)?;

    let mut lints = Lints { sh, sources, failed: Vec::new() };
    lints.check("architecture", || architecture::check(&workspace.metadata));
    lints.c_and_cxx();
    lints.python(&python_bin);
    lints.shell();
    lints.go();
    lints.system_verilog();
    lints.rust();
    lints.shipped_features();
    lints.riscv(&Cross::new(sh)?);
    lints.example_crates();

    lints.failed.dedup();
    ensure!(lints.failed.is_empty(), "these lints failed: {}", lints.failed.join(", "));
    Ok(())
}

/// Returns the folder that holds ruff and mypy.
fn python_linters(sh: &Shell) -> Result<PathBuf> {
    let python = cmd!(sh, "python3 -c 'import sys; print(sys.executable, sys.version)'").read()?;
    let key = Key::default().with((python, PYTHON_LINTERS));
    let venv = cache::get_or_build("python-linters", &key, |venv| {
        cmd!(sh, "python3 -m venv {venv}").run()?;
        let install = cmd!(sh, "{venv}/bin/pip install --quiet --disable-pip-version-check");
        Ok(install.args(PYTHON_LINTERS).run()?)
    })?;
    Ok(venv.join("bin"))
}

struct Lints<'a> {
    sh: &'a Shell,
    sources: &'a Sources,
    failed: Vec<&'static str>,
}

impl Lints<'_> {
    fn c_and_cxx(&mut self) {
        let (sources, format) = (self.sources, cmd!(self.sh, "clang-format-19 --dry-run --Werror"));
        self.on_files("clang-format", format, &sources.with_extension(&["c", "cpp", "h"]));
    }

    fn python(&mut self, bin: &Path) {
        let mut files = self.sources.with_extension(&["py"]);
        self.on_files("ruff check", cmd!(self.sh, "{bin}/ruff check --quiet"), &files);
        self.on_files("ruff format", cmd!(self.sh, "{bin}/ruff format --quiet --diff"), &files);

        files.retain(|file| !sources::is_test(file));
        for package in sources::by_folder(&files) {
            self.on_files("mypy", cmd!(self.sh, "{bin}/mypy --no-error-summary"), &package);
        }
    }

    fn shell(&mut self) {
        self.on_files("shellcheck", cmd!(self.sh, "shellcheck"), &self.sources.shell_scripts());
    }

    fn go(&mut self) {
        let sh = self.sh;
        for package in sources::by_folder(&self.sources.with_extension(&["go"])) {
            let files = &package;
            self.check("gofmt", || {
                let unformatted = cmd!(sh, "gofmt -l {files...}").read()?;
                ensure!(unformatted.is_empty(), "not formatted:\n{unformatted}");
                Ok(())
            });
            self.on_files("go vet", cmd!(sh, "go vet"), files);
        }
    }

    /// A folder is a block with one top module, so a module that nothing uses is a warning too.
    fn system_verilog(&mut self) {
        for mut block in sources::by_folder(&self.sources.with_extension(&["sv"])) {
            block.sort_by_key(|file| !file.to_string_lossy().ends_with("_pkg.sv"));
            let verilator = cmd!(self.sh, "verilator --lint-only -Wall --assert");
            self.on_files("verilator", verilator, &block);
        }
    }

    /// Uses the tests' profile, so that build scripts and macros are compiled only once.
    fn rust(&mut self) {
        let sh = self.sh;
        let build = ["--workspace", "--release", "--locked"];
        let clippy = ["--all-targets", "--keep-going", "--", "-D", "warnings"];
        let guest = "--features=ringfort-guest/image";
        // Without its default feature, the fuzzers' package does not compile libFuzzer.
        let fuzzers = ["--manifest-path=fuzz/Cargo.toml", "--no-default-features"];

        self.command("rustfmt", cmd!(sh, "cargo fmt --all --check"));
        // Clippy does not read the second, because it would have to fetch the ORAM's peers.
        for outside in ["fuzz/Cargo.toml", "benches/oram/Cargo.toml"] {
            self.command("rustfmt", cmd!(sh, "cargo fmt --check --manifest-path {outside}"));
        }
        self.command("clippy", cmd!(sh, "cargo clippy {build...} {guest} {clippy...}"));
        self.command("clippy", cmd!(sh, "cargo clippy {build...} {fuzzers...} {clippy...}"));
    }

    /// As they are shipped, the libraries have code that the workspace's own features leave out.
    fn shipped_features(&mut self) {
        let runtimes = stage::RUNTIMES.map(|(_, flags)| (stage::RUNTIME, flags));
        let managers = [libraries::PRELOAD, libraries::MM].map(|build| (build, &[][..]));
        for (build, flags) in runtimes.into_iter().chain(managers) {
            let clippy = cmd!(self.sh, "cargo clippy --locked {build...} {flags...}");
            self.command("clippy", clippy.args(["--", "-D", "warnings"]));
        }
    }

    /// These programs build only for RISC-V.
    fn riscv(&mut self, cross: &Cross) {
        let bare = ["ringfort-boot", "ringfort-firmware", "ringfort-bare-host", "ringfort-enclave"];
        let clippy = cross.cargo("clippy", Target::Bare).args(["--locked", "--features=image"]);
        let clippy = clippy.args(bare.map(|package| format!("--package={package}")));
        self.command("clippy", clippy.args(["--", "-D", "warnings"]));
    }

    /// These stand outside the workspace, as users' stores do.
    fn example_crates(&mut self) {
        let (sh, manifests) = (self.sh, self.sources.named("Cargo.toml"));
        let patch = "--config=patch.crates-io.ringfort-stores.path='trusted/stores'";
        // With these, the cipher's C is not compiled once more, never to be linked.
        let no_c = ["--features=ringfort-stores/fixed-cpu", stage::ASSUME_AES];
        for manifest in manifests.into_iter().filter(|file| file.starts_with("examples")) {
            self.command("rustfmt", cmd!(sh, "cargo fmt --check --manifest-path {manifest}"));
            let clippy = cmd!(sh, "cargo clippy {patch} --release --manifest-path {manifest}");
            self.command("clippy", clippy.args(no_c).args(["--", "-D", "warnings"]));
        }
    }

    /// Skips a linter that has no files to read.
    fn on_files(&mut self, name: &'static str, linter: Cmd, files: &[&Path]) {
        if !files.is_empty() {
            self.command(name, linter.args(files));
        }
    }

    fn command(&mut self, name: &'static str, linter: Cmd) {
        self.check(name, || Ok(linter.quiet().run()?));
    }

    fn check(&mut self, name: &'static str, lint: impl FnOnce() -> Result<()>) {
        eprintln!("Lint: {name}");
        if let Err(error) = lint() {
            eprintln!("error: {error:#}");
            self.failed.push(name);
        }
    }
}
