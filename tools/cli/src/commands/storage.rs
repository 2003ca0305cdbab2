//! `ringfort storage`: the file system server for RISC-V enclaves.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use ringfort_image::Binding;

use crate::output::{self, Output};
use crate::{input, library, options};

/// Keep the files of RISC-V programs with a server in an enclave
#[derive(clap::Subcommand)]
pub enum Storage {
    Bind(Bind),
    /// Print the path of the installed server, for `ringfort vm run --server`
    Server,
}

impl Storage {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Bind(command) => command.run()?,
            Self::Server => {
                let path = installed_server()?;
                Output::stdout().write(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Copy a program, so that in an enclave all its files go to one storage server
///
/// The copy has a measurement of its own, which covers the choice of server. It starts only if that
/// server is running. Bind last, since `strip` drops the binding.
#[derive(clap::Args)]
pub struct Bind {
    /// Trust only this server [default: the installed one]
    #[arg(long, value_name = "PROGRAM")]
    server: Option<PathBuf>,
    /// Trust any server whose manifest this public key has signed, so that it can be upgraded
    #[arg(long, value_name = "HEX", value_parser = options::hex32, conflicts_with = "server")]
    owner: Option<[u8; 32]>,
    /// A static RISC-V program
    program: PathBuf,
    /// The bound program; - for standard output
    out: Output,
}

impl Bind {
    fn run(self) -> Result<()> {
        output::prepare(&[&self.out], [&self.program].into_iter().chain(&self.server))?;
        ensure!(!self.out.is_terminal(), "a program is not text; give it a file");
        let (_, file) = input::program(&self.program)?;
        let binding = if let Some(owner) = self.owner {
            Binding::Owner(owner)
        } else {
            let (server, _) = input::program(&self.server.map_or_else(installed_server, Ok)?)?;
            Binding::Measurement(server.measure().0)
        };
        self.out.write(&ringfort_image::bind(&file, binding)?)
    }
}

fn installed_server() -> Result<PathBuf> {
    Ok(library::riscv()?.storage_server()?)
}
