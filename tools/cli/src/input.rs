//! Reads the user's files and runs the user's programs. Every error names the file at fault.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use ringfort_base::Pages;
use ringfort_config::{Config, Quantity, Runtime, Variant};
use ringfort_image::Program;
use ringfort_record::{Options, Recording, Run};

use crate::{options, reach, text};

/// The longest log or profile. Gramine's statistics are a few lines, but may follow a trace.
const MOST_TEXT: u64 = 64 << 20;

/// The longest RISC-V program, with its symbols.
const MOST_PROGRAM: u64 = 1 << 30;

/// Far more than a report takes, even in hexadecimal with spaces.
const MOST_RAW_OR_HEX: u64 = 64 << 10;

/// The starts of the names of variables that change how a program uses memory. A config's other
/// variables, such as `LD_LIBRARY_PATH`, describe the enclave's files and would break a native run.
const MEMORY_VARIABLES: [&str; 12] = [
    "MALLOC_",
    "GLIBC_TUNABLES",
    "PYTHONMALLOC",
    "JAVA_TOOL_OPTIONS",
    "NODE_OPTIONS",
    "GOGC",
    "GOMEMLIMIT",
    "GOMAXPROCS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "TOKIO_WORKER_THREADS",
];

/// A path as one line of text.
pub fn name(path: &Path) -> String {
    text::printable(&path.to_string_lossy())
}

/// Opens a file, or standard input for `-`.
pub fn open_input(path: &Path) -> Result<File> {
    let file = if path == "-" {
        io::stdin().as_fd().try_clone_to_owned().map(Into::into)
    } else {
        File::open(path)
    };
    let file = file.with_context(|| format!("cannot read {}", input_name(path)))?;
    ensure!(!file.metadata()?.is_dir(), "cannot read {}: it is a folder", input_name(path));
    Ok(file)
}

pub fn input_name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { name(path) }
}

/// Reads a static RISC-V program, and gives the bytes of its file too.
pub fn program(path: &Path) -> Result<(Program, Vec<u8>)> {
    let (file, mut bytes) = (open_input(path)?, Vec::new());
    // The start of any other file is enough to say what it is.
    let read = (&file).take(4096).read_to_end(&mut bytes).and_then(|_| {
        let rest = if bytes.starts_with(&object::elf::ELFMAG) { MOST_PROGRAM } else { 0 };
        file.take(rest).read_to_end(&mut bytes)
    });
    read.with_context(|| format!("cannot read {}", input_name(path)))?;
    ensure!(
        bytes.len() as u64 <= MOST_PROGRAM,
        "{}: the file is past the limit of 1 GiB",
        input_name(path)
    );
    Ok((Program::parse(&bytes).with_context(|| input_name(path))?, bytes))
}

/// Reads a report, a manifest or a key, which may be raw or in hexadecimal.
pub fn raw_or_hex(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = open_input(path)?.take(MOST_RAW_OR_HEX).read_to_end(&mut bytes);
    read.with_context(|| format!("cannot read {}", input_name(path)))?;
    Ok(str::from_utf8(&bytes).ok().and_then(options::hex).unwrap_or(bytes))
}

/// The files that a command names: its program, and each argument that is one.
pub fn files_of(command: &[OsString]) -> Vec<PathBuf> {
    let program = command.first().and_then(|name| reach::locate(name));
    program.into_iter().chain(command.iter().map(PathBuf::from).filter(|it| it.is_file())).collect()
}

/// Reads a recording; `-` is standard input.
pub fn recording(path: &Path) -> Result<Recording> {
    let read =
        if path == "-" { Recording::read(io::stdin().lock()) } else { Recording::open(path) };
    read.with_context(|| input_name(path))
}

/// Reads recordings, and logs of `sgx_emmt` in their place.
pub fn runs(recordings: &[PathBuf], emmt_logs: &[PathBuf]) -> Result<Vec<Recording>> {
    let log = |path: &PathBuf| ringfort_tune::from_emmt(&text(path)?).with_context(|| name(path));
    recordings.iter().map(|path| recording(path)).chain(emmt_logs.iter().map(log)).collect()
}

/// Reads a log or a profile. A program's own output may share a log, so it need not all be UTF-8.
pub fn text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_TEXT + 1).read_to_end(&mut bytes));
    let len = read.with_context(|| format!("cannot read {}", name(path)))?;
    ensure!(len as u64 <= MOST_TEXT, "{}: the file is past the limit of 64 MiB", name(path));
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn config(path: &Path, runtime: Option<Runtime>) -> Result<Config> {
    Config::open(path, runtime).map_err(|error| match Recording::open(path) {
        Ok(_) => anyhow!("{} is a recording, not a config", name(path)),
        Err(_) => anyhow!(error).context(name(path)),
    })
}

/// What `config` gives on each side, with `size` in place of its own if there is one.
pub fn variants(config: &Config, size: Option<Pages>) -> Vec<Variant> {
    let mut variants = config.variants();
    let Some(size) = size else { return variants };
    for variant in &mut variants {
        variant.limits.memory = size;
        variant.unknown.retain(|&quantity| quantity != Quantity::Memory);
    }
    variants
}

/// The variables that `config` sets which a native run should have too.
pub fn memory_variables(config: &Config) -> Vec<(String, String)> {
    let mut variables = config.environment();
    variables.retain(|(name, _)| MEMORY_VARIABLES.iter().any(|start| name.starts_with(start)));
    variables
}

/// Options for a run whose output must not mix with ours.
pub fn aside(variables: &[(String, String)]) -> Options {
    let env = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
    Options { stdout_to_stderr: true, env, ..Options::default() }
}

/// Records `command`, and tells the user what the recorder could not see.
pub fn run(command: &[OsString], options: &Options) -> Result<Run> {
    let run = ringfort_record::record(command, options)?;
    run.blind_spots.iter().for_each(text::say_warning);
    Ok(run)
}

/// Refuses a warm-up that leaves nothing.
pub fn warm_up(warm_up: Option<Duration>, runs: &[Recording]) -> Result<Duration> {
    let longest = runs.iter().map(|run| run.wall_time).max().unwrap_or_default();
    let warm_up = warm_up.unwrap_or_default();
    ensure!(
        warm_up.is_zero() || warm_up < longest,
        "--warm-up covers the whole run, which took {:.2} s",
        longest.as_secs_f64()
    );
    Ok(warm_up)
}
