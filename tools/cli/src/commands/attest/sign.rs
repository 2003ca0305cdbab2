//! `ringfort attest sign`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use ringfort_attest::{Secret, Signer};

use crate::input::{self, input_name};
use crate::output::{self, Output};

/// Sign a program's manifest as its owner, and print the owner's public key
///
/// `ringfort vm run --copies N --manifest OUT` then forks only that program, and reports on its
/// copies name the key. `ringfort file keygen` makes a key.
#[derive(clap::Args)]
pub struct Sign {
    /// The owner's secret: 32 bytes, raw or in hexadecimal; - for standard input
    #[arg(long, visible_alias = "key", value_name = "KEY")]
    key_file: PathBuf,
    /// A static RISC-V program
    program: PathBuf,
    /// The manifest; - for standard output
    out: Output,
}

impl Sign {
    pub fn run(self) -> Result<ExitCode> {
        output::prepare(&[&self.out], [&self.key_file, &self.program])?;
        ensure!(!self.out.is_terminal(), "a manifest is not text; give it a file");
        let seed = input::raw_or_hex(&self.key_file)?.try_into();
        let seed =
            seed.map_err(|_| anyhow!("{} is not a key of 32 bytes", input_name(&self.key_file)))?;
        let (owner, (program, _)) =
            (Signer::new(&Secret::new(seed)), input::program(&self.program)?);
        self.out.write(&owner.sign_manifest(program.measure()))?;
        output::show(&(hex::encode(owner.public_key().0) + "\n"), &[&self.out])?;
        Ok(ExitCode::SUCCESS)
    }
}
