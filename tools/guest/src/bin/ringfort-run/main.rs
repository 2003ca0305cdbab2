//! `ringfort-run`: runs a program in an enclave, from inside the virtual machine.

#![forbid(unsafe_code)]

mod copies;
mod servers;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use hex::FromHex;
use ringfort_guest::{MAX_COPIES, paths};
use ringfort_host::{Enclave, Ending, Error, Invocation, Process, Program, Runtime};
use rustix::process::Signal;

use self::servers::Server;

const HELP: &str = "\
Runs a static program in an enclave, and passes on its status and streams.

Usage: ringfort-run [OPTION]... PROGRAM [ARG]...

  --server PROGRAM           First start this, until it has a name; it is stopped at the end
  --server-arg ARG           An argument for the --server before it
  --server-manifest FILE     Its owner's manifest, which makes it a copy
  --server-file FILE         As --file, for that server
  --copies N                 Fork N copies, which run at once and keep their lines whole
  --manifest FILE            The owner's manifest for them, or else a development key signs one
  --nonce HEX --report FILE  First write a report on the enclave, for these 32 bytes
  --enclave-size BYTES       The most secure memory that the program, or each copy, may hold
  --file FILE                Load FILE; PROGRAM is then only the program's name
  --time-creation            Only create the enclave, and print the nanoseconds that took;
                             with --copies, then the median and the mean of the forks
";

#[derive(Default)]
struct Options {
    nonce: Option<[u8; 32]>,
    report: Option<PathBuf>,
    file: Option<PathBuf>,
    copies: Option<u32>,
    manifest: Option<PathBuf>,
    limit: Option<u64>,
    only_creates: bool,
    servers: Vec<Server>,
    command: Vec<OsString>,
}

impl Options {
    /// The one that `option` is about.
    fn server(&mut self, option: &OsStr) -> Result<&mut Server> {
        self.servers
            .last_mut()
            .with_context(|| format!("{} must follow a --server", option.display()))
    }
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
            b"--copies" => {
                let count = value()?.to_str().and_then(|text| text.parse().ok());
                let count = count.filter(|count| (1..=MAX_COPIES).contains(count));
                options.copies =
                    Some(count.with_context(|| format!("--copies takes 1 to {MAX_COPIES}"))?);
            }
            b"--enclave-size" => {
                let bytes = value()?.to_str().and_then(|text| text.parse().ok());
                options.limit = Some(bytes.context("--enclave-size takes a number of bytes")?);
            }
            b"--manifest" => options.manifest = Some(value()?.into()),
            b"--server" => options.servers.push(Server::new(value()?)),
            b"--server-arg" => options.server(&word)?.command.push(value()?),
            b"--server-manifest" => options.server(&word)?.manifest = Some(value()?.into()),
            b"--server-file" => options.server(&word)?.file = Some(value()?.into()),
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
    ensure!(options.copies.is_some() || options.manifest.is_none(), "--manifest needs --copies");
    Ok(Some(options))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// The program in `file`, or else in the file of its `name`.
fn program(name: &OsStr, file: Option<&Path>) -> Result<Program> {
    let program = Program::parse(&read(file.unwrap_or_else(|| name.as_ref()))?);
    program.with_context(|| name.display().to_string())
}

fn run(options: &Options) -> Result<u8> {
    let program = program(&options.command[0], options.file.as_deref())?;
    let runtime = Runtime::parse(&read(paths::RUNTIME.as_ref())?).context(paths::RUNTIME)?;
    let status = servers::start(&options.servers, &runtime).and_then(|servers| {
        let status = run_main(runtime, program, options);
        servers.stop().and(status)
    });
    status.or_else(failed)
}

/// A lack of memory has the status that it has for one enclave.
fn failed(error: anyhow::Error) -> Result<u8> {
    if !matches!(error.downcast_ref(), Some(Error::OutOfMemory)) {
        return Err(error);
    }
    _ = writeln!(io::stderr(), "error: {error:#}");
    Ok(Ending::OutOfMemory.status())
}

fn run_main(runtime: Runtime, program: Program, options: &Options) -> Result<u8> {
    if options.only_creates {
        let start = Instant::now();
        let enclave = Enclave::create(&runtime, &program, options.limit);
        let time = start.elapsed();
        enclave.context("cannot create the enclave")?;
        writeln!(io::stdout(), "{}", time.as_nanos())?;
    }
    if let Some(count) = options.copies {
        let template =
            copies::template(&runtime, &program, options.manifest.as_deref(), options.limit)?;
        drop((runtime, program));
        return if options.only_creates {
            copies::time(&template, count)
        } else {
            copies::run(template, count, options)
        };
    }
    if options.only_creates {
        return Ok(0);
    }
    let enclave = Enclave::create(&runtime, &program, options.limit);
    drop((runtime, program));
    let ending = match enclave {
        Err(Error::OutOfMemory) => Ending::OutOfMemory,
        created => serve(created.context("cannot create the enclave")?, options)?,
    };
    Ok(conclude(ending, "the enclave", &options.command[0]))
}

fn serve(enclave: Enclave, options: &Options) -> Result<Ending> {
    report(&enclave, options)?;
    let process = Process::new(enclave, Invocation::inherit(&options.command)?);
    Ok(process.context("cannot start the program")?.wait()?)
}

fn report(enclave: &Enclave, options: &Options) -> Result<()> {
    let (Some(nonce), Some(path)) = (&options.nonce, &options.report) else { return Ok(()) };
    let report = enclave.report(nonce).context("cannot get a report")?;
    fs::write(path, report).with_context(|| format!("cannot write {}", path.display()))
}

/// Gives the status, and says why `what` ended if that was not its own choice.
fn conclude(ending: Ending, what: &str, program: &OsStr) -> u8 {
    // A shell says nothing of a closed pipe either.
    let is_quiet = matches!(ending, Ending::Exited(_))
        || ending == Ending::Signalled(Signal::PIPE.as_raw() as u8);
    if !is_quiet {
        _ = writeln!(io::stderr(), "{}: {what} ended: {ending}", program.display());
    }
    ending.status()
}
