//! `ringfort check`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use ringfort_base::Pages;
use ringfort_config::Runtime;
use ringfort_tune::{
    Finding, Production, Program, Severity, check_limits, check_preload, counted, failed_run,
};

use crate::options::{self, Allowance};
use crate::output::{self, Output};
use crate::progress::Progress;
use crate::{input, json, text};

/// Find what would fail later in a config file
///
/// It finds sizes that the runtime refuses, keys that contradict each other or are retired and,
/// given recordings, limits that are too small for them. The exit status is 1 on an error.
#[derive(clap::Args)]
pub struct Check {
    /// The config file
    config: PathBuf,
    /// Recordings that it must be large enough for; - for standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What `sgx_emmt` printed for an Intel SDK enclave, in place of a recording
    #[arg(long, value_name = "LOG")]
    emmt: Vec<PathBuf>,
    /// The config's runtime [default: taken from the file]
    #[arg(long, value_name = "NAME", value_parser = options::runtime(), ignore_case = true)]
    runtime: Option<Runtime>,
    /// The size to use in place of the config's, such as one that the build passes in
    #[arg(long, value_name = "SIZE", value_parser = options::size)]
    enclave_size: Option<Pages>,
    /// Write the findings as JSON; - for standard output
    #[arg(long, value_name = "OUT")]
    json: Option<Output>,
    #[command(flatten)]
    allowance: Allowance,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let outputs: Vec<_> = self.json.iter().collect();
        output::prepare(&outputs, self.files.iter().chain(&self.emmt).chain([&self.config]))?;
        let config = input::config(&self.config, self.runtime)?;
        let (runs, runtime) = (input::runs(&self.files, &self.emmt)?, config.runtime());

        let mut findings = config.check();
        findings.extend(runs.iter().filter_map(failed_run));
        if !runs.is_empty() {
            let _progress = Progress::start("Replaying within the config's limits");
            let production = Production { cores: self.allowance.cores, ..Production::default() };
            let program = Program::in_production(&runs, production)?;
            let variants = input::variants(&config, self.enclave_size);
            findings.extend(check_limits(&program, runtime, &variants, self.allowance.margin));
            if let Some(preloaded) = config.preloaded() {
                findings.extend(check_preload(&program, &variants, &preloaded)?);
            }
        }
        findings.sort_by_key(|finding| (finding.severity, finding.line));

        let name = input::name(&self.config);
        let conclusion = format!("{name} ({}): {}.", runtime.title(), totals(&findings));
        output::show(&text::findings(&findings, &name, &conclusion), &outputs)?;
        json::write(self.json.as_ref(), || json::check(runtime, &findings))?;
        Ok(super::verdict(findings.iter().all(|finding| finding.severity != Severity::Error)))
    }
}

fn totals(findings: &[Finding]) -> String {
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    match (count(Severity::Error), count(Severity::Warning)) {
        (0, 0) => "no problems".into(),
        (errors, warnings) => {
            format!("{}, {}", counted(errors as u64, "error"), counted(warnings as u64, "warning"))
        }
    }
}
