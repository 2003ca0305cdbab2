//! `ringfort replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use ringfort_base::Pages;
use ringfort_pages::{Policy, PolicyError};
use ringfort_tune::{Production, Program, ReplayError, Setup, failed_run, replay};

use crate::options::{self, Host};
use crate::output::{self, Output};
use crate::progress::Progress;
use crate::text::Replayed;
use crate::{input, json, text};

/// Count what the page manager does with a recording, under each policy
#[derive(clap::Args)]
pub struct Replay {
    /// A recording; - for standard input
    file: PathBuf,
    /// static, edmm or auto; then any of +pre=64M, +batch, +demand, +demand=8, +lf=15% or +lf=32M.
    /// Repeat it to compare policies
    #[arg(long = "policy", value_name = "POLICY", required = true, value_parser = policy)]
    policies: Vec<(String, Policy)>,
    /// The enclave's size [default: the smallest power of two that fits]
    #[arg(long, value_name = "SIZE", value_parser = options::size)]
    enclave_size: Option<Pages>,
    /// Write the results as JSON; - for standard output
    #[arg(long, value_name = "OUT")]
    json: Option<Output>,
    #[command(flatten)]
    host: Host,
}

fn policy(text: &str) -> Result<(String, Policy), PolicyError> {
    Ok((text.into(), text.parse()?))
}

impl Replay {
    pub fn run(self) -> Result<ExitCode> {
        let outputs: Vec<_> = self.json.iter().collect();
        output::prepare(&outputs, self.host.costs.iter().chain([&self.file]))?;
        let profile = self.host.profile()?;
        let runs = [input::recording(&self.file)?];
        let production =
            Production { cores: None, warm_up: input::warm_up(self.host.warm_up, &runs)? };

        let progress = Progress::start("Reading the recording");
        let program = Program::in_production(&runs, production)?;
        let setup = Setup { enclave_size: self.enclave_size, driver: self.host.driver };
        let mut results = Vec::new();
        for (typed, policy) in self.policies {
            progress.replaying(policy);
            let tally = match replay(&program, policy, setup) {
                Err(error @ ReplayError::TooSmall { .. }) => {
                    drop(progress);
                    text::say_error(error);
                    return Ok(ExitCode::FAILURE);
                }
                other => other.with_context(|| policy.to_string())?,
            };
            results.push(Replayed { policy: typed, size: setup.size(&program, policy), tally });
        }
        drop(progress);

        let (goal, findings) = (self.host.goal(&profile), Vec::from_iter(failed_run(&runs[0])));
        json::write(self.json.as_ref(), || json::replay(&results, &goal, &findings))?;
        let screen = text::replay(&results, &goal, setup.driver, &profile.name, &findings);
        output::show(&screen, &outputs)?;
        Ok(ExitCode::SUCCESS)
    }
}
