//! Compiles a design into a shared library, which is kept in the user's cache.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use ringfort_tests::cache::{self, Key};

use crate::Design;
use crate::design::{self, run};

/// State that no reset reaches starts as noise, and the RTL's assertions are checked.
const VERILATE: &[&str] =
    &["--cc", "--prefix", "Vtop", "--assert", "--x-assign", "unique", "--x-initial", "unique"];

/// Every model's classes have the same names, so they are hidden from each other.
const COMPILE: &[&str] = &["-std=c++17", "-fPIC", "-fvisibility=hidden", "-w"];

/// The functions that [`crate::Sim`] calls. `PORTS` stands for the address of each port.
const GLUE: &str = r#"
#define EXPORT extern "C" __attribute__((visibility("default")))
EXPORT Vtop *model_new(void **ports) {
    auto *context = new VerilatedContext;
    context->threads(1);
    context->fatalOnError(false);
    context->randReset(2);
    context->randSeed(1);
    auto *top = new Vtop(context);
    for (void *port : std::initializer_list<void *>{PORTS}) *ports++ = port;
    return top;
}
EXPORT bool model_eval(Vtop *top) {
    Verilated::threadContextp(top->contextp());
    top->eval();
    return !top->contextp()->gotError();
}
EXPORT void model_free(Vtop *top) {
    VerilatedContext *context = top->contextp();
    Verilated::threadContextp(context);
    delete top;
    delete context;
}
"#;

/// A port of the top module.
#[derive(Debug, PartialEq, Eq)]
pub struct Declaration {
    pub name: String,
    pub bits: usize,
    pub is_input: bool,
}

/// The library, and its ports in the order in which `model_new` lists them.
pub fn build(design: &Design) -> Result<(PathBuf, Vec<Declaration>)> {
    let (sources, parameters) = if design.through_yosys {
        (vec![design.netlist()?], &[][..])
    } else {
        (design.sources()?, &design.parameters[..])
    };
    // A planted bug may leave a signal unused. It soon shows, so it is worth no optimising.
    let warnings = if design.has_bugs() || design.through_yosys { "-Wno-fatal" } else { "-Wall" };
    let level = if design.has_bugs() { "-O0" } else { "-O1" };
    let overrides = parameters.iter().map(|(name, value)| format!("-G{name}={value}"));
    let overrides: Vec<_> = overrides.collect();
    let mut flags = [VERILATE, &[warnings, "--top-module", design.top, "--Mdir", "."]].concat();
    flags.extend(overrides.iter().map(String::as_str));

    let runtime = Runtime::get()?;
    let key = runtime.key.clone().with((&sources, &flags, level, GLUE));
    let folder = cache::get_or_build(&format!("verilated/{}", design.top), &key, |folder| {
        let scratch = tempfile::tempdir()?;
        let scratch = scratch.path();
        run("verilator", &[flags, design::write(&sources, scratch)?].concat(), scratch)?;
        fs::copy(scratch.join("Vtop.h"), folder.join("Vtop.h"))?;
        fs::write(scratch.join("model.cpp"), single_unit(scratch)?)?;
        let object = runtime.object.to_string_lossy();
        let link = [level, "-shared", "-pthread", "model.cpp", &object, "-o", "model.so"];
        compile(&runtime.root, &link, scratch)?;
        Ok(fs::copy(scratch.join("model.so"), folder.join("model.so")).map(drop)?)
    })?;
    Ok((folder.join("model.so"), declarations(&folder)?))
}

/// Verilator's own library, which is compiled once for all models.
struct Runtime {
    root: String,
    key: Key,
    object: PathBuf,
}

impl Runtime {
    fn get() -> Result<&'static Self> {
        static RUNTIME: OnceLock<Runtime> = OnceLock::new();
        if let Some(runtime) = RUNTIME.get() {
            return Ok(runtime);
        }
        let ask = |tool, arguments| run(tool, arguments, Path::new("/"));
        let root = ask("verilator", &["--getenv", "VERILATOR_ROOT"])?.trim().to_owned();
        let versions = [ask("verilator", &["--version"])?, ask("c++", &["--version"])?];
        let key = Key::default().with((versions, COMPILE));
        let folder = cache::get_or_build("verilated/runtime", &key, |folder| {
            let unit = "#include <verilated.cpp>\n#include <verilated_threads.cpp>\n";
            fs::write(folder.join("runtime.cpp"), unit)?;
            compile(&root, &["-c", "runtime.cpp"], folder)
        })?;
        Ok(RUNTIME.get_or_init(|| Self { root, key, object: folder.join("runtime.o") }))
    }
}

fn compile(root: &str, arguments: &[&str], folder: &Path) -> Result<()> {
    let includes = [format!("-I{root}/include"), format!("-I{root}/include/vltstd")];
    run("c++", &[COMPILE, &[&includes[0], &includes[1]], arguments].concat(), folder).map(drop)
}

/// All that Verilator wrote, and the glue. Its headers cost more than a small model, so they are
/// read once.
fn single_unit(folder: &Path) -> Result<String> {
    let mut unit = String::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "cpp") {
            writeln!(unit, "#include \"{}\"", path.display())?;
        }
    }
    let ports = declarations(folder)?.into_iter().map(|port| format!("&top->{}", port.name));
    Ok(unit + &GLUE.replace("PORTS", &ports.collect::<Vec<_>>().join(", ")))
}

fn declarations(folder: &Path) -> Result<Vec<Declaration>> {
    let header = fs::read_to_string(folder.join("Vtop.h"))?;
    let is_port = |line: &&str| line.starts_with("VL_IN") || line.starts_with("VL_OUT");
    let ports = header.lines().map(str::trim).filter(is_port);
    ports.map(|line| declaration(line).with_context(|| format!("cannot read `{line}`"))).collect()
}

/// Reads a line such as `VL_OUTW(&data_o,511,0,16);`.
fn declaration(line: &str) -> Option<Declaration> {
    let (kind, fields) = line.split_once("(&")?;
    let mut fields = fields.split([',', ')']);
    let name = fields.next()?.into();
    let (high, low): (usize, usize) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    Some(Declaration { name, bits: high.abs_diff(low) + 1, is_input: kind.starts_with("VL_IN") })
}
