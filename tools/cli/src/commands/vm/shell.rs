//! `ringfort vm shell`.

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use ringfort_vm::{Job, Streams};

use super::Guest;
use crate::{library, text};

const GREETING: &str = "\
`ringfort-run PROGRAM` runs an enclave. The device secret is a public development key.
`exit` or Ctrl-D leaves. Ctrl-C ends the machine at once, and copies nothing out.";

/// Get a root shell in the machine, outside any enclave
///
/// It has the usual commands, and `ringfort-run PROGRAM` runs an enclave. Bring programs in with
/// --dir. If standard input is not a terminal, the shell runs the commands that it reads there.
#[derive(clap::Args)]
pub struct Shell {
    #[command(flatten)]
    guest: Guest,
    /// Run these commands instead, such as a host program of your own, and pass on their status
    #[arg(short, long, value_name = "SCRIPT")]
    command: Option<OsString>,
}

impl Shell {
    pub fn run(self) -> Result<ExitCode> {
        let (installed, streams) =
            (library::riscv()?.with(self.guest.isolation), Streams::inherit()?);
        installed.check()?;
        let job = if let Some(script) = &self.command {
            Job::command(&installed, "sh", [OsStr::new("-c"), script])
        } else if streams.input.is_terminal() {
            text::say(GREETING);
            // Ctrl-C and Ctrl-Z act on this side, so the shell has no jobs to control.
            Job::command(&installed, "sh", ["-i", "+m"]).env("PS1", r"ringfort:\w# ")
        } else {
            Job::command(&installed, "sh", ["-s"])
        };
        self.guest.conclude(self.guest.prepare(job).run(streams)?)
    }
}
