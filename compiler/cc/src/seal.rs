//! Makes a Rust static library fit to link into any C program.
//!
//! As rustc leaves it, it exports its panic handler, the compiler's helpers and the symbols of the
//! C libraries inside it, any of which the program may also have. Sealed, it is one object that
//! exports only Ringfort's C interface.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use object::read::archive::ArchiveFile;

use crate::compile::joined;
use crate::cpu::Cpu;
use crate::process::finish;

const MEMBER: &str = "ringfort.o";

/// How the names of the interface begin. The last three are those of Intel's memory manager.
const PREFIXES: [&str; 5] = ["__ringfort_", "ringfort_", "sgx_mm_", "mm_", "emalloc_"];

/// Replaces the archive `to`, in one step, with a sealed copy of `from`.
///
/// # Errors
/// If `lld` or a tool of binutils is missing or fails.
pub fn seal(lld: &Path, from: &Path, to: &Path) -> Result<()> {
    let exported = interface(from).with_context(|| format!("cannot read {}", from.display()))?;
    let folder = to.parent().context("the archive is in no folder")?;
    let folder = tempfile::tempdir_in(folder)?;
    let (object, archive) = (folder.path().join(MEMBER), folder.path().join("sealed.a"));

    // A local symbol in a group would vanish if the program had a group of the same name.
    // `--gc-sections` would drop the unwind tables.
    let mut merge = Command::new(lld);
    merge.args(["-r", "--force-group-allocation", "--strip-debug"]);
    merge.args(exported.iter().map(|name| joined("--undefined=", name)));
    finish(merge.arg(from).arg("-o").arg(&object))?;
    let cpu = Cpu::of_object(&fs::read(&object)?).context("the archive is for an unknown CPU")?;

    // The address-significance table counts symbols, and both tools renumber them.
    let mut hide = Command::new(cpu.tool("objcopy"));
    hide.args(["-R", ".llvmbc", "-R", ".llvmcmd", "-R", ".llvm_addrsig"]);
    hide.args(exported.iter().map(|name| joined("--keep-global-symbol=", name)));
    finish(hide.arg(&object))?;

    finish(Command::new(cpu.tool("ar")).arg("rcsD").arg(&archive).arg(&object))?;
    Ok(fs::rename(archive, to)?)
}

/// The names in the archive's index that belong to Ringfort's C interface.
fn interface(archive: &Path) -> Result<Vec<String>> {
    let bytes = fs::read(archive)?;
    let index = ArchiveFile::parse(&*bytes)?.symbols()?.context("the archive has no index")?;
    let names = index.flatten().filter_map(|symbol| str::from_utf8(symbol.name()).ok());
    let is_ours = |name: &&str| PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    Ok(names.filter(is_ours).map(String::from).collect())
}
