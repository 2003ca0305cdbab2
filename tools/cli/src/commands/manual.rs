//! `ringfort completions` and `ringfort manual`, which are both made from the arguments' own help.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::output::Output;
use crate::{Ringfort, input};

/// Print the script that completes ringfort's arguments in a shell
#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Ringfort::command(), "ringfort", &mut script);
        Output::stdout().write(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Write the manual pages, one for each command
#[derive(clap::Args)]
pub struct Manual {
    /// The folder for them, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Manual {
    pub fn run(self) -> Result<ExitCode> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Ringfort::command(), &self.folder))
            .with_context(|| format!("cannot write to {}", input::name(&self.folder)))?;
        Ok(ExitCode::SUCCESS)
    }
}
