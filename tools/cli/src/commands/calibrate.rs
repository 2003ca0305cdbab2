//! `ringfort calibrate`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use ringfort_base::Pages;
use ringfort_tune::{Observation, Profile, calibrate};

use crate::output::{self, Output};
use crate::{input, options, text};

/// Write a profile of costs for --costs, fitted to Gramine's statistics from your own host
///
/// With no runs it writes the published costs, for you to edit.
#[derive(clap::Args)]
pub struct Calibrate {
    /// The log of a run with `sgx.enable_stats`, after its enclave's size or the word edmm, as in
    /// 256M=small.log
    #[arg(value_name = "SIZE=LOG", value_parser = run)]
    runs: Vec<(Option<Pages>, PathBuf)>,
    /// The profile's name, which is shown beside every prediction
    #[arg(long)]
    name: Option<String>,
    /// Where to write the profile
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: Output,
}

fn run(text: &str) -> Result<(Option<Pages>, PathBuf)> {
    let (size, log) = text.split_once('=').context("expected SIZE=LOG or edmm=LOG")?;
    let size = (!size.eq_ignore_ascii_case("edmm")).then(|| options::size(size)).transpose()?;
    Ok((size, log.into()))
}

impl Calibrate {
    pub fn run(self) -> Result<ExitCode> {
        output::prepare(&[&self.output], self.runs.iter().map(|(_, log)| log))?;
        let mut profile = Profile::default();
        if !self.runs.is_empty() {
            let runs = self.runs.iter().map(|(size, log)| {
                Observation::parse(&input::text(log)?, *size).with_context(|| input::name(log))
            });
            let fitted = calibrate(&runs.collect::<Result<Vec<_>>>()?)?;
            profile = Profile { name: "calibrated".into(), costs: fitted.costs };
            text::say(if fitted.has_growth {
                "Fitted enclave, eadd, eaug, enclu, aex and host_fault. The rest are as published."
            } else {
                "Fitted enclave and eadd. The rest are as published: to fit EDMM's costs too, add \
                 runs with and without it, under `time`, of a program that touches 100 MiB or more."
            });
        }
        profile.name = self.name.unwrap_or(profile.name);
        self.output.write(profile.to_string().as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}
