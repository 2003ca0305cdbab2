//! `ringfort vm`: enclaves on an emulated RISC-V machine.

mod run;
mod servers;
mod shell;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{io, iter};

use anyhow::{Context, Result, anyhow, ensure};
use ringfort_attest::{Manifest, Measurement};
use ringfort_vm::{Changes, Ending, Isolation, Job, Machine, Outcome};

use crate::{input, options, text};

/// As the `timeout` command gives.
const TIMED_OUT: u8 = 124;
/// As a shell gives for SIGPIPE.
const PIPE_CLOSED: u8 = 141;
/// Enough of the console for a kernel's panic.
const LAST_LINES: usize = 60;

/// Run programs in enclaves, on an emulated RISC-V machine
///
/// It boots Ringfort's monitor and Linux under QEMU, with no network and no disk. Ctrl-C ends the
/// machine. Its device secret is a public development key, and QEMU gives no protection against
/// physical or cache attacks.
#[derive(clap::Subcommand)]
pub enum Vm {
    Run(run::Run),
    Shell(shell::Shell),
}

impl Vm {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Run(command) => command.run(),
            Self::Shell(command) => command.run(),
        }
    }
}

/// What both commands take.
#[derive(clap::Args)]
struct Guest {
    /// Copy this folder in as the working folder, and copy its changes out at the end
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,
    /// Set an environment variable. None of yours is passed on
    #[arg(long, value_name = "NAME=VALUE", value_parser = options::variable)]
    env: Vec<(String, String)>,
    /// Stop after this long, such as 30s, with status 124. Booting does not count
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// How Linux is kept out of secure memory: gpt, by guarding a patched kernel's page tables, or
    /// gstage, by nested paging under Debian's own kernel
    #[arg(long, value_name = "MODE", default_value = "gpt")]
    isolation: Isolation,
    /// The machine's memory, from 128M to 64G
    #[arg(long = "memory", value_name = "SIZE", default_value = "1G", value_parser = mebibytes)]
    ram_mib: u64,
    /// Its number of cores, from 1 to 8
    #[arg(long, value_name = "N", default_value = "1")]
    harts: u32,
}

fn mebibytes(text: &str) -> Result<u64> {
    let (mib, range) = (options::size(text)?.bytes().div_ceil(2 << 20) * 2, Machine::RAM_MIB);
    ensure!(range.contains(&mib), "expected {}M to {}G", range.start(), range.end() >> 10);
    Ok(mib)
}

/// Reads the manifest of `program`. The monitor checks it too, but only after a boot.
fn manifest(path: &Path, program: Measurement) -> Result<Vec<u8>> {
    let (bytes, name) = (input::raw_or_hex(path)?, input::input_name(path));
    let manifest = Manifest::verify(&bytes).context(name.clone())?;
    ensure!(manifest.owner_of(program).is_ok(), "{name} is the manifest of another program");
    Ok(bytes)
}

impl Guest {
    fn prepare(&self, job: Job) -> Job {
        let mut job = job.ram_mib(self.ram_mib).harts(self.harts);
        if let Some(folder) = &self.dir {
            job = job.folder(folder);
        }
        if let Some(limit) = self.timeout {
            job = job.limit(limit);
        }
        self.env.iter().fold(job, |job, (name, value)| job.env(name, value))
    }

    /// Copies the changes out, and gives the status. If the machine died, it shows the console.
    fn conclude(&self, outcome: Outcome) -> Result<ExitCode> {
        let troubles = outcome.changes.map(Changes::apply).transpose()?;
        troubles.iter().flatten().for_each(text::say_warning);
        match outcome.ending {
            Ending::Exited(status) => Ok(status.into()),
            Ending::TimedOut => {
                let limit = humantime::format_duration(self.timeout.unwrap_or_default());
                text::say_error(format_args!("the run was stopped after its --timeout of {limit}"));
                Ok(TIMED_OUT.into())
            }
            Ending::CannotWrite(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                Ok(PIPE_CLOSED.into())
            }
            Ending::CannotWrite(error) => Err(error).context("cannot write the program's output"),
            Ending::Died(death) => {
                let lines: Vec<_> = outcome.console.lines().collect();
                let console = lines[lines.len().saturating_sub(LAST_LINES)..].iter();
                let folder =
                    self.dir.iter().map(|it| format!("{} is left as it was.", input::name(it)));
                let cause = iter::once(format!("the virtual machine failed: {death}"));
                let message = cause.chain(console.map(|line| format!("  | {line}"))).chain(folder);
                Err(anyhow!(message.collect::<Vec<_>>().join("\n")))
            }
        }
    }
}
