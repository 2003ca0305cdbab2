//! Builds the commands, the compiler and the libraries in `target/stage`. Only what has changed is
//! built or copied again.

use std::fs::File;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::SystemTime;

use anyhow::Result;
use clap::ValueEnum;
use ringfort_tests::cache::{Key, Slot};
use xshell::{Cmd, cmd};

use crate::cargo::Artifacts;
use crate::files::{self, copy, mirror};
use crate::libraries::Library;
use crate::riscv;
use crate::workspace::Workspace;

/// The major version of LLVM that the plugin is built for.
pub const LLVM: &str = "19";

const LIBRARIES: &str = "lib/ringfort";

/// The wrapper tells by its own name what to be. Copies, unlike links, survive any way of moving.
const WRAPPERS: [&str; 3] = ["bin/ringfort-cc", "bin/ringfort-c++", "lib/ringfort/ld.lld"];

/// Cargo's flags for every build of the runtime.
pub const RUNTIME: [&str; 3] =
    ["--package=ringfort-runtime", "--profile=runtime", "--features=standalone"];

/// Each build of the runtime, and its further flags.
pub const RUNTIMES: [(&str, &[&str]); 2] =
    [("libringfort.a", &[]), ("libringfort-freestanding.a", &FREESTANDING)];

/// CPUID faults in an SDK enclave, so this build assumes AES-NI, which every CPU with SGX has.
const FREESTANDING: [&str; 3] = ["--no-default-features", "--features=fixed-cpu", ASSUME_AES];

/// What the feature `fixed-cpu` needs.
pub const ASSUME_AES: &str = "--config=build.rustflags=['-Ctarget-feature=+aes']";

/// Returns the tree.
pub fn run(workspace: &Workspace) -> Result<PathBuf> {
    with(workspace, &Artifacts::commands(workspace)?)
}

/// Stages only `wanted`, and the headers. Returns the tree.
pub fn libraries(workspace: &Workspace, wanted: &[Library]) -> Result<PathBuf> {
    let programs = if wanted.iter().any(|library| library.is_sealed()) {
        Artifacts::programs(workspace, &["-p", "ringfort-cc", "--bin", "ringfort-seal"])?
    } else {
        Artifacts::default()
    };
    let (tree, _lock) = open(workspace)?;
    mirror(&workspace.root().join("include"), &tree.join("include"))?;
    for library in wanted {
        library.build(workspace, &programs, &tree.join(LIBRARIES))?;
    }
    Ok(tree)
}

/// Stages the commands in `programs`, which have been built, and builds the other parts.
pub fn with(workspace: &Workspace, programs: &Artifacts) -> Result<PathBuf> {
    let (tree, _lock) = open(workspace)?;
    let (root, library) = (workspace.root(), tree.join(LIBRARIES));

    for name in WRAPPERS {
        copy(programs.file("ringfort-cc")?, &tree.join(name))?;
    }
    // Tests and examples make their keys with it.
    copy(programs.file("ringfort")?, &tree.join("bin/ringfort"))?;
    let archiver = workspace.shell.read_file("compiler/cc/archiver.sh")?.replace("@LLVM@", LLVM);
    for name in ["bin/ringfort-llvm-ar", "bin/ringfort-llvm-ranlib"] {
        files::write_script(&tree.join(name), &archiver)?;
    }
    // The first is for other compilers, and the second for the wrapper.
    for headers in [tree.join("include"), library.join("include")] {
        mirror(&root.join("include"), &headers)?;
    }
    mirror(&root.join("trusted"), &library.join("rust/trusted"))?;
    for name in ["Cargo.toml", "Cargo.lock"] {
        copy(&root.join(name), &library.join("rust").join(name))?;
    }

    let jobs = thread::available_parallelism().map_or(1, NonZero::get);
    make_pass(workspace)?.arg(format!("--jobs={jobs}")).run()?;
    let plugin = format!("pass-{LLVM}.so");
    copy(&pass_folder(workspace).join(&plugin), &library.join(&plugin))?;
    let plugin = library.join(plugin);
    mirror(&root.join("compiler/cxx/include"), &library.join("cxx/include"))?;
    stand_ins(workspace, &tree, &plugin, "cxx/stand-ins.o", None)?;
    if library.join("riscv").join(riscv::stores::LIBRARY).exists() {
        let target = Some("--target=riscv64-linux-gnu");
        stand_ins(workspace, &tree, &plugin, "riscv/cxx/stand-ins.o", target)?;
    }

    for (name, flags) in RUNTIMES {
        let rustc = cmd!(workspace.shell, "cargo rustc --crate-type staticlib {RUNTIME...}");
        let built = Artifacts::of(rustc.args(flags))?;
        seal(workspace, programs, built.file("ringfort_runtime")?, &library.join(name))?;
    }
    for each in Library::value_variants() {
        each.build(workspace, programs, &library)?;
    }
    Ok(tree)
}

/// The tree, and the lock that keeps other tasks out of it.
fn open(workspace: &Workspace) -> Result<(PathBuf, File)> {
    let tree = workspace.stage();
    workspace.shell.create_dir(tree.join(LIBRARIES))?;
    let lock = File::create(tree.with_extension("lock"))?;
    lock.lock()?;
    Ok((tree, lock))
}

/// The command that runs the plugin's Makefile, once the header that it needs is there.
pub fn make_pass(workspace: &Workspace) -> Result<Cmd<'_>> {
    let out = pass_folder(workspace);
    files::write(&out.join("abi.h"), &ringfort_abi::header().to_string())?;
    let make = cmd!(workspace.shell, "make --silent -C compiler/pass OUT={out} LLVM={LLVM}");
    Ok(make.arg("--no-print-directory").quiet())
}

fn pass_folder(workspace: &Workspace) -> PathBuf {
    workspace.target().join(format!("pass-{LLVM}"))
}

/// Makes a Rust static library fit to link into any C program, unless `sealed` is up to date.
pub fn seal(
    workspace: &Workspace,
    programs: &Artifacts,
    built: &Path,
    sealed: &Path,
) -> Result<()> {
    let (sh, seal) = (&workspace.shell, programs.file("ringfort-seal")?);
    if modified(sealed) <= modified(built).max(modified(seal)) {
        cmd!(sh, "{seal} ld.lld-{LLVM} {built} {sealed}").quiet().run()?;
    }
    Ok(())
}

/// Compiles `compiler/cxx` with the staged compiler, into one object of bitcode.
fn stand_ins(
    workspace: &Workspace,
    tree: &Path,
    plugin: &Path,
    name: &str,
    target: Option<&str>,
) -> Result<()> {
    let sh = &workspace.shell;
    let from = workspace.root().join("compiler/cxx");
    let folder = workspace.target().join(name.replace('/', "-")).with_extension("");
    let built = folder.join("stand-ins.o");
    let key = Key::default().with_files(&from)?.with_files(plugin)?;
    let slot = Slot::lock(&folder, &key)?;
    slot.fill_if_stale(|| {
        let mut inputs = sh.read_dir(&from)?;
        inputs.retain(|file| file.extension().is_some_and(|extension| extension == "cpp"));
        let compiler = tree.join("bin/ringfort-c++");
        let flags = ["-std=gnu++20", "-O2", "-fPIC", "-r"];
        Ok(cmd!(sh, "{compiler} {target...} {flags...} {inputs...} -o {built}").quiet().run()?)
    })?;
    copy(&built, &tree.join(LIBRARIES).join(name))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|data| data.modified()).ok()
}
