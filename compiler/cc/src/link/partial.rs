//! `-r`, which joins objects into one.
//!
//! Left alone, lld would turn bitcode into machine code that the pass has never seen. So bitcode is
//! joined as bitcode, and waits for the final link.

use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};

use super::inputs::{self, Format};
use super::line::Line;
use crate::cpu::Cpu;
use crate::tree::{Language, Tree};
use crate::{anonymous, process};

pub fn run(tree: &Tree, line: &Line, mut lld: Command) -> Result<ExitCode> {
    let all_exist = line.files.iter().all(|file| file.exists());
    if !all_exist || !inputs::any(line, Format::Bitcode) {
        return process::hand_over(&mut lld);
    }
    ensure!(
        !inputs::any(line, Format::Elf),
        "-r cannot join Ringfort's objects, which are bitcode, with machine code; \
         put them in a static library instead"
    );
    let module = anonymous::create()?;
    lld.args(["--lto=full", "--lto-newpm-passes=verify", "--lto-emit-llvm", "-o", "-"]);
    process::finish(lld.stdout(module.try_clone()?))?;

    // lld writes a bare module. Clang gives it the summary that makes it an object again. The module
    // already says that it is unified, and `-funified-lto` would make it say so twice.
    let mut clang = Command::new(tree.clang(Language::C)?);
    clang.args(["-flto=full", "-w", "-O0", "-c", "-x", "ir"]).args(line.cpu.and_then(Cpu::flag));
    process::hand_over(clang.arg(anonymous::publish(module)).arg("-o").arg(&line.result))
}
