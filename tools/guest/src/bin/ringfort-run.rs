//! `ringfort-run`: runs a program in an enclave, from inside the virtual machine.

#![forbid(unsafe_code)]

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use hex::FromHex;
use ringfort_guest::paths;
use ringfort_host::{Enclave, Ending, Error, Invocation, Process, Program, Runtime};
use rustix::process::Signal;

const HELP: &str = "\
Runs a static program in an enclave, and passes on its status and streams.

Usage: ringfort-run [OPTION]... PROGRAM [ARG]...

  --nonce HEX --report FILE  First write a report on the enclave, for these 32 bytes
  --file FILE                Load FILE; PROGRAM is then only the program's name
  --time-creation            Only create the enclave, and print the nanoseconds that took
";

#[derive(Default)]
struct Options {
    nonce: Option<[u8; 32]>,
    report: Option<PathBuf>,
    file: Option<PathBuf>,
    only_creates: bool,
    command: Vec<OsString>,
}

fn main() -> ExitCode {
    let status = match parse(env::args_os().skip(1)) {
        Ok(Some(options)) => run(&options),
        Ok(None) => io::stdout().write_all(HELP.as_bytes()).map(|()| 0).map_err(Into::into),
        Err(error) => Err(error),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        _ = writeln!(io::stderr(), "error: {error:#}");
        2
    }))
}

/// `None` asks for help.
fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Option<Options>> {
    let mut options = Options::default();
    while let Some(word) = words.next() {
        let mut value =
            || words.next().with_context(|| format!("{} needs a value", word.display()));
        match word.as_bytes() {
            b"--help" | b"-h" => return Ok(None),
            b"--nonce" => {
                let nonce = FromHex::from_hex(value()?.as_bytes()).ok();
                options.nonce = Some(nonce.context("a nonce has 64 hexadecimal digits")?);
            }
            b"--report" => options.report = Some(value()?.into()),
            b"--file" => options.file = Some(value()?.into()),
            b"--time-creation" => options.only_creates = true,
            b"--" => break,
            [b'-', ..] => bail!("there is no option {}; try --help", word.display()),
            _ => {
                options.command.push(word);
                break;
            }
        }
    }
    options.command.extend(words);
    ensure!(!options.command.is_empty(), "no program is named; try --help");
    ensure!(
        options.nonce.is_some() == options.report.is_some(),
        "--nonce and --report go together"
    );
    Ok(Some(options))
}

fn run(options: &Options) -> Result<u8> {
    let name = Path::new(&options.command[0]);
    let read =
        |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let program = Program::parse(&read(options.file.as_deref().unwrap_or(name))?);
    let program = program.with_context(|| name.display().to_string())?;
    let runtime = Runtime::parse(&read(paths::RUNTIME.as_ref())?).context(paths::RUNTIME)?;

    let start = Instant::now();
    let enclave = Enclave::create(&runtime, &program, None);
    if options.only_creates {
        let time = start.elapsed();
        enclave.context("cannot create the enclave")?;
        writeln!(io::stdout(), "{}", time.as_nanos())?;
        return Ok(0);
    }
    drop((runtime, program));
    let ending = match enclave {
        Err(Error::OutOfMemory) => Ending::OutOfMemory,
        created => serve(created.context("cannot create the enclave")?, options)?,
    };
    // A shell says nothing of a closed pipe either.
    let is_quiet = matches!(ending, Ending::Exited(_))
        || ending == Ending::Signalled(Signal::PIPE.as_raw() as u8);
    if !is_quiet {
        _ = writeln!(io::stderr(), "{}: the enclave ended: {ending}", name.display());
    }
    Ok(ending.status())
}

fn serve(enclave: Enclave, options: &Options) -> Result<Ending> {
    if let (Some(nonce), Some(path)) = (&options.nonce, &options.report) {
        let report = enclave.report(nonce).context("cannot get a report")?;
        fs::write(path, report).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let process = Process::new(enclave, Invocation::inherit(&options.command)?);
    Ok(process.context("cannot start the program")?.wait()?)
}
