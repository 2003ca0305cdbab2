//! `ringfort vm run`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ringfort_attest::{Measurement, development};
use ringfort_base::Pages;
use ringfort_vm::{Ending, Job, MAX_COPIES, NO_MANIFEST, Outcome, Streams};
use serde_json::json;

use super::Guest;
use super::servers::{Given, Servers};
use crate::output::{self, Output};
use crate::{input, json, library, options, text};

/// The largest program is created in a fraction of this.
const CREATION: Duration = Duration::from_mins(10);
/// Enough for a median.
const COUNTED_FORKS: u32 = 101;

/// Run a static RISC-V program in an enclave
///
/// The program's status and standard streams are passed on, and all that follows PROGRAM is its
/// own. An enclave that faults or runs out of memory ends with a reason, and the status that a
/// shell would give. Build a program with: riscv64-linux-gnu-gcc -static
#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    guest: Guest,
    #[command(flatten)]
    servers: Servers,
    /// Fork this many copies of one template, which run at once and keep their lines whole
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_COPIES)))]
    copies: Option<u32>,
    /// Their owner's manifest, from `ringfort attest sign` [default: a development key signs one]
    #[arg(long, value_name = "FILE", requires = "copies")]
    manifest: Option<PathBuf>,
    /// The most secure memory that the program's enclave may hold, such as 16M [default: no limit]
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| options::size(text).map(Pages::bytes))]
    enclave_size: Option<u64>,
    /// Write the use of secure memory and the cost of starting as JSON; - for standard output
    #[arg(long, value_name = "OUT")]
    json: Option<Output>,
    /// Write a signed report on the enclave, for `ringfort attest verify`; - for standard output
    #[arg(long, value_name = "OUT", requires = "nonce")]
    report: Option<Output>,
    /// The verifier's 32 random bytes, which the report will carry
    #[arg(long, value_name = "HEX", value_parser = options::hex32, requires = "report")]
    nonce: Option<[u8; 32]>,
    /// The program's file, and its arguments
    #[arg(value_names = ["PROGRAM", "ARG"], num_args = 1.., required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let (path, given) = (PathBuf::from(&self.command[0]), self.servers.group()?);
        let (parsed, program) = input::program(&path)?;
        let servers = given.iter().map(Given::read).collect::<Result<_>>()?;
        let outputs: Vec<_> = self.json.iter().chain(&self.report).collect();
        let inputs = given.iter().flat_map(Given::files).chain([&path]).chain(&self.manifest);
        output::prepare(&outputs, inputs)?;
        let shows_report = self.report.as_ref().is_some_and(Output::is_terminal);
        ensure!(!shows_report, "a report is not text; give --report a file");
        let installed = library::riscv()?.with(self.guest.isolation);
        let manifest = self.copies.map(|_| self.manifest(parsed.measure())).transpose()?;
        if parsed.is_bound() && self.guest.dir.is_none() {
            text::say_warning(
                "no --dir is given, so the program's store is lost when the run ends",
            );
        }
        let forked = |job: Job, most: u32| match self.copies.zip(manifest.as_ref()) {
            Some((count, manifest)) => job.copies(count.min(most), manifest),
            None => job,
        };

        let mut streams = Streams::inherit()?;
        if outputs.iter().any(|output| output.is_stdout()) {
            streams.output = streams.errors.try_clone()?;
        }
        let creation = self
            .json
            .is_some()
            .then(|| forked(Job::creation(&installed, program.clone()), COUNTED_FORKS));
        let job =
            Job::enclave(&installed, program, &self.command, self.nonce.as_ref()).servers(servers);
        let job = self.enclave_size.into_iter().fold(job, Job::enclave_size);
        let outcome = self.guest.prepare(forked(job, MAX_COPIES)).run(streams)?;
        // Our own outputs come first, so that no link which the guest has made can divert them.
        let written = self.write(&outcome, creation);
        let timed_out = matches!(outcome.ending, Ending::TimedOut);
        let status = self.guest.conclude(outcome)?;
        if timed_out && !given.is_empty() {
            text::say("The program starts only when every --server has taken a name.");
        }
        written.map(|()| status)
    }

    fn manifest(&self, program: Measurement) -> Result<Vec<u8>> {
        let Some(path) = &self.manifest else {
            text::say_warning(NO_MANIFEST);
            return Ok(development::owner().sign_manifest(program).into());
        };
        super::manifest(path, program)
    }

    fn write(&self, outcome: &Outcome, creation: Option<Job>) -> Result<()> {
        if matches!(outcome.ending, Ending::Died(_)) {
            return Ok(());
        }
        if let Some(output) = &self.report {
            output.write(
                outcome
                    .report
                    .as_ref()
                    .context("the enclave was not created, so there is no report")?,
            )?;
            text::say_warning(
                "the report's device key is a public development key, so it proves nothing",
            );
        }
        let Some(creation) = creation else { return Ok(()) };
        let figures = outcome.figures.context("the machine gave no figures")?;
        let [create, fork] = self.count(creation)?;
        json::write(self.json.as_ref(), || {
            json!({
                "peak_enclaves": figures.peak_enclaves,
                "create_instructions": create,
                "fork_instructions": fork,
                "secure_bytes_before": figures.secure_bytes_before,
                "secure_bytes_peak": figures.secure_bytes_peak,
                "secure_bytes_after": figures.secure_bytes_after,
                "monitor_bytes": figures.monitor_bytes,
                "isolation": self.guest.isolation.name(),
                "ram_bytes": self.guest.ram_mib << 20,
            })
        })
    }

    /// Counting would change the program's sense of time, and several harts share one counter. So
    /// the count comes from a boot of its own, on one hart. These are of a creation and of the
    /// median fork, and there is none of what fails.
    fn count(&self, creation: Job) -> Result<[Option<u64>; 2]> {
        let counted = creation.ram_mib(self.guest.ram_mib).limit(CREATION).output(&[])?;
        let text = String::from_utf8_lossy(&counted.stdout);
        Ok([0, 1].map(|line| text.lines().nth(line)?.parse().ok()))
    }
}
