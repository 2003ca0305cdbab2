//! One module for each command: its arguments, and what it does with them.

mod attest;
mod calibrate;
mod check;
mod doctor;
mod file;
mod manual;
mod record;
mod replay;
mod run;
mod storage;
mod tree;
mod tune;
mod verify;
mod vm;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Tune(Box<tune::Tune>),
    Record(record::Record),
    Replay(replay::Replay),
    Check(check::Check),
    Verify(verify::Verify),
    Run(run::Run),
    Calibrate(calibrate::Calibrate),
    Doctor(doctor::Doctor),
    #[command(subcommand)]
    File(file::File),
    #[command(subcommand)]
    Vm(Box<vm::Vm>),
    #[command(subcommand)]
    Attest(attest::Attest),
    #[command(subcommand)]
    Storage(storage::Storage),
    #[command(subcommand)]
    Tree(Box<tree::Tree>),
    Completions(manual::Completions),
    Manual(manual::Manual),
}

impl Command {
    /// An error is a wrong call or unreadable input.
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Tune(command) => command.run(),
            Self::Record(command) => command.run(),
            Self::Replay(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Calibrate(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::File(command) => command.run(),
            Self::Vm(command) => command.run(),
            Self::Attest(command) => command.run(),
            Self::Storage(command) => command.run(),
            Self::Tree(command) => command.run(),
            Self::Completions(command) => command.run(),
            Self::Manual(command) => command.run(),
        }
    }
}

/// The status of a check that ran.
fn verdict(passed: bool) -> ExitCode {
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
