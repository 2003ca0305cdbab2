//! The wrapper as clang's linker: it adds the pass and the runtime, and becomes lld.

mod inputs;
mod line;
mod partial;
mod rust;
mod stores;

use std::ffi::OsString;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use self::inputs::Format;
use self::line::Line;
use crate::compile::joined;
use crate::cpu::Cpu;
use crate::process;
use crate::request::{self, Output, Request};
use crate::settings::{Report, Settings};
use crate::tree::Tree;

/// The environment variable that names the file in which the compiler left its [`Settings`].
pub const SETTINGS: &str = "RINGFORT_LINK_SETTINGS";

pub fn run(tree: &Tree, arguments: &[OsString]) -> Result<ExitCode> {
    let line = Line::read(arguments)?;
    let mut lld = Command::new(tree.lld()?);
    // As with GNU ld, a version script may name absent symbols. zlib's configure script needs that.
    lld.arg("--undefined-version").args(arguments);
    if line.is_query {
        return process::hand_over(&mut lld);
    }
    if line.is_partial {
        return partial::run(tree, &line, lld);
    }
    let settings = settings()?;
    let output = line.output(settings.freestanding);
    let cpu = line.cpu.context("Ringfort builds programs for x86-64 and 64-bit RISC-V only")?;
    if cpu == Cpu::Riscv64 {
        check_riscv(&line, &settings, output)?;
    }

    lld.args(["--lto=full", "--lto-newpm-passes=ringfort"]);
    lld.arg(joined("--load-pass-plugin=", tree.pass()));
    // Autoconf before 2.60 looks for a function by keeping its address in a global variable. If that
    // were optimised away, every function would seem to exist.
    if line.result.as_os_str() == "conftest" {
        lld.arg("--export-dynamic-symbol=f");
    }
    let request = Request::for_linking(&settings, cpu, output, line.is_static, line.level)?;
    lld.env(request::VARIABLE, request.publish()?);

    if !inputs::any(&line, Format::Bitcode) {
        ensure!(
            settings.policy.is_none(),
            "the pass cannot run, so nothing would go in a store: no object of this link was \
             compiled by ringfort-cc or ringfort-c++"
        );
        return process::hand_over(&mut lld);
    }
    if output != Output::Freestanding && line.has_library("stdc++") {
        lld.arg(cpu.part(tree, "cxx/stand-ins.o")?);
    }
    if output != Output::Library {
        if let Some(name) = line.allocator().filter(|_| settings.report != Report::None) {
            eprintln!(
                "ringfort-cc: warning: what the program allocates through {name}'s own functions \
                 goes in no store; build it with the C library's malloc (for Redis, MALLOC=libc)"
            );
        }
        add_runtime(tree, &settings, cpu, output, &mut lld)?;
    }
    process::hand_over(&mut lld)
}

fn settings() -> Result<Settings> {
    let path = env::var_os(SETTINGS).context("link with ringfort-cc, which runs this linker")?;
    Ok(serde_json::from_slice(&fs::read(path).context("cannot read the compiler's settings")?)?)
}

/// Refuses what an enclave could not load, and what has no runtime for RISC-V.
fn check_riscv(line: &Line, settings: &Settings, output: Output) -> Result<()> {
    ensure!(
        output != Output::Library,
        "a RISC-V enclave loads no shared library; make a static one"
    );
    ensure!(output != Output::Freestanding, "a program for RISC-V needs the C library");
    ensure!(line.is_static, "a RISC-V enclave runs only static programs; link with -static");
    for code in &settings.code {
        let name = &code.store;
        ensure!(
            code.rust_crate.is_none(),
            "the store `{name}` is in Rust, which is for x86-64 only"
        );
    }
    Ok(())
}

fn add_runtime(
    tree: &Tree,
    settings: &Settings,
    cpu: Cpu,
    output: Output,
    lld: &mut Command,
) -> Result<()> {
    let hosted = output == Output::Program;
    let runtime = match rust::runtime(tree, &settings.code, hosted)? {
        Some(with_stores) => with_stores,
        None if hosted => cpu.part(tree, "libringfort.a")?,
        None => tree.part("libringfort-freestanding.a")?,
    };
    // Nothing refers to the runtime until the pass has run, which is too late for what the runtime
    // itself needs from other libraries.
    lld.args(["--no-whole-archive", "--undefined=__ringfort_start"]).arg(runtime);
    if hosted {
        lld.arg("--export-dynamic-symbol=__ringfort_*");
    }
    for code in &settings.code {
        let inputs = stores::inputs(tree, code, cpu, hosted);
        lld.args(inputs.with_context(|| format!("the store `{}`", code.store))?);
    }
    Ok(())
}
