//! Builds the host library for C, as one object that exports just what its header declares. As
//! rustc leaves it, it would export Rust's own libraries, which the program may also have.

use anyhow::Result;
use ringfort_tests::cache::{Key, Slot};
use xshell::cmd;

use super::Build;
use super::cross::Target;
use crate::cargo::Artifacts;
use crate::files;
use crate::stage::LLVM;

const LIBRARY: &str = "libringfort_host.a";

pub fn build(build: &Build) -> Result<()> {
    let (sh, root) = (&build.workspace.shell, build.workspace.root());
    let cargo = build.cross.cargo("rustc", Target::Linux);
    let artifacts =
        Artifacts::of(cargo.args(["--package=ringfort-host", "--crate-type=staticlib"]))?;
    let whole = artifacts.file("ringfort_host")?;
    let header = sh.read_file(root.join("include/ringfort_host.h"))?;

    let folder = build.workspace.target().join("riscv-sdk");
    let key = Key::default().with((&header, whole.metadata()?.modified()?));
    let slot = Slot::lock(&folder, &key)?;
    slot.fill_if_stale(|| {
        let flags = |flag: &str| -> Vec<_> {
            functions(&header).map(|name| format!("{flag}={name}")).collect()
        };
        let (needed, kept) = (flags("--undefined"), flags("--keep-global-symbol"));
        let merge = ["-r", "--gc-sections", "--force-group-allocation", "--strip-debug"];
        let dropped = ["-R", ".llvmbc", "-R", ".llvmcmd", "--strip-unneeded"];
        let _inside = sh.push_dir(&folder);
        let steps = [
            // GNU's linker would leave tables for unwinding that it cannot read again.
            cmd!(sh, "ld.lld-{LLVM} {merge...} {needed...} {whole} -o host.o"),
            cmd!(sh, "riscv64-linux-gnu-objcopy {dropped...} {kept...} host.o"),
            cmd!(sh, "riscv64-linux-gnu-ar rcsD {LIBRARY} host.o"),
        ];
        Ok(steps.into_iter().try_for_each(|step| step.quiet().run())?)
    })?;
    files::copy(&folder.join(LIBRARY), &build.shipped.join(LIBRARY))
}

fn functions(header: &str) -> impl Iterator<Item = &str> {
    let before_brackets = header.lines().filter_map(|line| Some(line.split_once('(')?.0));
    let names = before_brackets.filter_map(|text| text.rsplit([' ', '*']).next());
    names.filter(|name| name.starts_with("ringfort_host_"))
}
