//! `ringfort record`.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use ringfort_record::{Options, Recording};
use ringfort_tune::human;

use crate::output::{self, Output};
use crate::{input, text};

/// Run a program natively, and record how it uses memory
///
/// The program's status and standard streams are passed on. Stop a server with Ctrl-C. A recording
/// holds the program's name, but no memory contents, arguments or environment.
#[derive(clap::Args)]
pub struct Record {
    /// Where to write the recording; - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: Output,
    /// The program and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Record {
    pub fn run(self) -> Result<ExitCode> {
        let to_stdout = self.output.is_stdout();
        ensure!(!self.output.is_terminal(), "a recording is not text; give -o a file");
        let mut inputs = input::files_of(&self.command);
        // An earlier recording may happen to have the name of an argument.
        let resolved = output::resolve(self.output.path()).ok();
        inputs.retain(|it| output::resolve(it).ok() != resolved || Recording::open(it).is_err());
        output::prepare(&[&self.output], &inputs)?;
        let options = Options { stdout_to_stderr: to_stdout, ..Options::default() };
        let recording = input::run(&self.command, &options)?.recording;

        let mut bytes = Vec::new();
        recording.write(&mut bytes).context("cannot store the recording")?;
        self.output.write(&bytes)?;
        if std::io::stderr().is_terminal() {
            text::say(format_args!(
                "Recorded {} for {:.1} s, with {} touched. Next: ringfort tune {}",
                recording.program,
                recording.wall_time.as_secs_f64(),
                human(recording.peaks().touched),
                self.output.name(),
            ));
        }
        Ok(recording.outcome.status().into())
    }
}
