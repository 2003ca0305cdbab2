//! `ringfort attest`: measurements, manifests and reports of RISC-V enclaves, with no machine running.

mod sign;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::input;
use crate::output::Output;

/// Measure and sign RISC-V programs, and verify reports on their enclaves
#[derive(clap::Subcommand)]
pub enum Attest {
    Measure(Measure),
    Sign(sign::Sign),
    Verify(Box<verify::Verify>),
}

impl Attest {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Measure(command) => command.run(),
            Self::Sign(command) => command.run(),
            Self::Verify(command) => command.run(),
        }
    }
}

/// Print the measurement that a program has in an enclave
///
/// It covers the contents, address and permissions of each page, and the entry point. Arguments,
/// variables and files are not measured.
#[derive(clap::Args)]
pub struct Measure {
    /// A static RISC-V program
    program: PathBuf,
}

impl Measure {
    fn run(self) -> Result<ExitCode> {
        let (program, _) = input::program(&self.program)?;
        Output::stdout().write((hex::encode(program.measure().0) + "\n").as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}
