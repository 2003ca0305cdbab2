//! The user's stores in C. They are machine code by the time of the link, so the pass never sees them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::inputs::{self, Format};
use crate::compile::joined;
use crate::cpu::Cpu;
use crate::settings::Code;
use crate::tree::{Language, Tree};
use crate::{anonymous, process};

/// The linker's arguments for one store.
pub fn inputs(tree: &Tree, code: &Code, cpu: Cpu, hosted: bool) -> Result<Vec<OsString>> {
    // Only the pass's output refers to the store, and by then archives have been searched.
    let mut arguments = vec![joined("--undefined=", &code.symbol)];
    for source in &code.sources {
        arguments.push(compile(tree, code, source, cpu, hosted)?.into());
    }
    for object in code.objects.iter().map(|object| code.folder.join(object)) {
        let name = object.display();
        let is_bitcode = inputs::holds(&object, Format::Bitcode);
        ensure!(
            !is_bitcode.with_context(|| format!("cannot read {name}"))?,
            "{name} is bitcode, which would be instrumented; compile it with plain clang or gcc, \
             without -flto"
        );
        arguments.push(object.into());
    }
    arguments.extend(code.libraries.iter().map(|name| joined("-l", name)));
    Ok(arguments)
}

fn compile(tree: &Tree, code: &Code, source: &Path, cpu: Cpu, hosted: bool) -> Result<PathBuf> {
    let path = code.folder.join(source);
    ensure!(path.exists(), "there is no file {}", path.display());
    let object = anonymous::create()?;
    let mut clang = Command::new(tree.clang(Language::C)?);
    clang.current_dir(&code.folder).args(["-O2", "-fPIC", "-isystem"]).arg(tree.headers());
    clang.args(cpu.flag());
    if !hosted {
        clang.args(["-ffreestanding", "-fno-stack-protector"]);
    }
    clang.args(&code.cflags).args(["-fno-lto", "-c", "-o", "-"]).arg(Path::new(".").join(source));
    let compiled = process::finish(clang.stdout(object.try_clone()?));
    compiled.with_context(|| format!("cannot compile {}", path.display()))?;
    Ok(anonymous::publish(object))
}
