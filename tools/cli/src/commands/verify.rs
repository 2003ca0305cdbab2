//! `ringfort verify`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ringfort_base::Pages;
use ringfort_config::{Config, Runtime, Variant};
use ringfort_record::{Options, Outcome};
use ringfort_tune::{Severity, confinement, judge};

use crate::options::{self, Edmm};
use crate::output::{self, Output};
use crate::{input, json, text};

/// The time that a program gets to obey each request to stop.
const GRACE: Duration = Duration::from_secs(5);
/// The recorder must have started before the first signal.
const SOONEST: Duration = Duration::from_millis(500);

/// Run a program natively under a config's limits, and name any that it hits
///
/// The limits are the address space, the stack, brk, the threads and the lack of mremap. The
/// program also sees the enclave's size as the machine's memory. The exit status is 1 if it fails.
#[derive(clap::Args)]
pub struct Verify {
    /// The config file
    config: PathBuf,
    /// The program and its arguments. Its output goes to standard error
    #[arg(value_name = "CMD", last = true, required = true)]
    command: Vec<OsString>,
    /// The config's runtime [default: taken from the file]
    #[arg(long, value_name = "NAME", value_parser = options::runtime(), ignore_case = true)]
    runtime: Option<Runtime>,
    /// The side to take if the config has two; auto takes that without EDMM, unless the file turns
    /// it on
    #[arg(long, default_value = "auto", value_parser = options::edmm(), ignore_case = true)]
    edmm: Edmm,
    /// The size to use in place of the config's, such as one that the build passes in
    #[arg(long, value_name = "SIZE", value_parser = options::size)]
    enclave_size: Option<Pages>,
    /// Stop the program after this long, as for a server, or one that hangs when it is refused
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Write the outcome as JSON; - for standard output
    #[arg(long, value_name = "OUT")]
    json: Option<Output>,
}

impl Verify {
    pub fn run(self) -> Result<ExitCode> {
        let outputs: Vec<_> = self.json.iter().collect();
        output::prepare(&outputs, input::files_of(&self.command).iter().chain([&self.config]))?;
        let config = input::config(&self.config, self.runtime)?;
        let (runtime, name) = (config.runtime(), input::name(&self.config));
        let variant = self.variant(&config).with_context(|| name.clone())?;

        let confinement = confinement(runtime, &variant);
        let options = Options { confinement, ..input::aside(&input::memory_variables(&config)) };
        let run = stopped_after(self.timeout, || input::run(&self.command, &options))?;
        let mut findings = config.check();
        findings.retain(|problem| problem.severity == Severity::Error);
        findings.extend(judge(&run, runtime, &variant)?);
        findings.sort_by_key(|finding| finding.severity);

        let passed = findings.iter().all(|finding| finding.severity != Severity::Error);
        let conclusion = format!(
            "{} {} under the limits of {name}{}{}.{}",
            run.recording.program,
            if passed { "passed" } else { "failed" },
            if variant.condition.is_empty() { "" } else { " when " },
            text::printable(&variant.condition),
            match run.recording.outcome {
                Outcome::Stopped(_) =>
                    " It was stopped, so that covers only what it had done by then.",
                _ => "",
            },
        );
        output::show(&text::findings(&findings, &name, &conclusion), &outputs)?;
        let status = run.recording.outcome.status();
        json::write(self.json.as_ref(), || {
            json::verify(runtime, status, &run.limits_hit, &findings)
        })?;
        Ok(super::verdict(passed))
    }

    fn variant(&self, config: &Config) -> Result<Variant> {
        // A file that turns EDMM on may also have a variant for hosts that lack it.
        let edmm = self.edmm.0.or((config.edmm() == ringfort_config::Edmm::On).then_some(true));
        let mut variants = input::variants(config, self.enclave_size);
        variants.retain(|variant| edmm.is_none_or(|edmm| edmm == variant.limits.edmm));
        let tightest = variants.into_iter().min_by_key(|it| (it.limits.edmm, it.limits.memory));
        tightest.context("the file has no such side; leave out --edmm")
    }
}

/// Runs `record`, and asks it to stop as a user would: the recorder passes each signal on, and
/// kills the program at the third.
fn stopped_after<T>(timeout: Option<Duration>, record: impl FnOnce() -> T) -> T {
    let Some(mut wait) = timeout.map(|time| time.max(SOONEST)) else { return record() };
    let (running, ended) = mpsc::channel::<()>();
    let timer = std::thread::spawn(move || {
        while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
            kill(Pid::this(), Signal::SIGTERM).expect("a process may signal itself");
            wait = GRACE;
        }
    });
    let result = record();
    drop(running);
    _ = timer.join();
    result
}
