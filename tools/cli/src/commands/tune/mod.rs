//! `ringfort tune`.

mod preload;
mod trials;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use ringfort_base::Pages;
use ringfort_config::{Config, Preload, Proposal, Runtime};
use ringfort_record::{ReadError, Recording};
use ringfort_tune::stock::{self, Draws, Margin, Plan};
use ringfort_tune::{Advice, Finding, Goal, Objective, Production, Profile, Question, failed_run};

use crate::options::{self, Allowance, Edmm, Host, one_of};
use crate::output::{self, Output};
use crate::progress::Progress;
use crate::report::{Change, Report};
use crate::{html, input, json, text};

const OBJECTIVES: [(&str, Objective); 4] = [
    ("total", Objective::Total),
    ("startup", Objective::Startup),
    ("memory", Objective::Memory),
    ("harmony", Objective::Harmony),
];

/// Choose an enclave's memory settings from native runs of its program
///
/// Give recordings, a command to record now, or both: the settings fit them all. The exit status is
/// 0 whatever the findings, unless a run failed.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("runs").required(true).multiple(true))]
pub struct Tune {
    /// Recordings from `ringfort record`; - for standard input
    #[arg(value_name = "FILE", group = "runs")]
    files: Vec<PathBuf>,
    /// A program to record now, with its arguments. Its output goes to standard error
    #[arg(value_name = "CMD", last = true, group = "runs")]
    command: Vec<OsString>,
    /// What `sgx_emmt` printed for an Intel SDK enclave, in place of a recording
    #[arg(long, value_name = "LOG", group = "runs")]
    emmt: Vec<PathBuf>,
    /// The runtime to give settings for [default: that of --config, or gramine]
    #[arg(long, value_name = "NAME", value_parser = options::runtime(), ignore_case = true)]
    runtime: Option<Runtime>,
    /// Show the change to this config file
    #[arg(long)]
    config: Option<PathBuf>,
    /// Apply that change
    #[arg(long, requires = "config")]
    write: bool,
    #[command(flatten)]
    preload: preload::Request,
    /// Write a report with charts, as one file that needs no network
    #[arg(long, value_name = "OUT")]
    html: Option<Output>,
    /// Write the answer as JSON; - for standard output
    #[arg(long, value_name = "OUT")]
    json: Option<Output>,
    /// Run CMD with this variable, and set it in the config too
    #[arg(long, value_name = "NAME=VALUE", value_parser = options::variable, requires = "command")]
    env: Vec<(String, String)>,
    /// Run CMD up to three more times, with settings of its allocator that may be cheaper
    #[arg(long, requires = "command")]
    try_allocators: bool,

    /// Whether to use dynamic memory
    #[arg(long, default_value = "auto", value_parser = options::edmm(), ignore_case = true)]
    #[arg(help_heading = "What is best")]
    edmm: Edmm,
    /// What to minimise: load and run time, load time, peak memory, or Harmony's Equation 5
    #[arg(long, default_value = "total", value_parser = one_of(OBJECTIVES), ignore_case = true)]
    #[arg(help_heading = "What is best")]
    objective: Objective,
    /// The longest that an enclave may take to load, such as 500ms
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    #[arg(help_heading = "What is best")]
    max_startup: Option<Duration>,
    /// The most memory that an enclave may commit
    #[arg(long, value_name = "SIZE", value_parser = options::size, help_heading = "What is best")]
    max_memory: Option<Pages>,
    #[command(flatten)]
    allowance: Allowance,
    #[command(flatten)]
    host: Host,
}

impl Tune {
    pub fn run(self) -> Result<ExitCode> {
        // Whatever can be refused is refused before the program runs.
        let outputs: Vec<_> = self.json.iter().chain(&self.html).collect();
        let inputs =
            self.files.iter().chain(&self.emmt).chain(&self.config).chain(&self.host.costs);
        output::prepare(&outputs, input::files_of(&self.command).iter().chain(inputs))?;
        let profile = self.host.profile()?;
        let config =
            self.config.as_ref().map(|path| input::config(path, self.runtime)).transpose()?;
        let runtime = self.runtime(config.as_ref())?;
        let library = self.preload.file(runtime, self.edmm, config.as_ref())?;
        let mut recordings =
            input::runs(&self.files, &self.emmt).map_err(|error| self.hint(error))?;

        let mut variables = config.as_ref().map(input::memory_variables).unwrap_or_default();
        variables.extend_from_slice(&self.env);
        if !self.command.is_empty() {
            recordings.push(input::run(&self.command, &input::aside(&variables))?.recording);
        }
        if let Some(run) = recordings.iter().find(|run| run.outcome.failed()) {
            let findings: Vec<_> = recordings.iter().filter_map(failed_run).collect();
            let document = || json::failed_tune(runtime, &run.program, run.peaks(), &findings);
            json::write(self.json.as_ref(), document)?;
            output::show(&text::findings(&findings, "", "No settings were chosen."), &outputs)?;
            return Ok(ExitCode::FAILURE);
        }

        let question = self.question(runtime, config.as_ref(), &profile, &recordings)?;
        let progress = Progress::start("Sizing the enclave");
        let advice = Advice::new(&recordings, &question, &mut |policy| progress.replaying(policy))?;
        drop(progress);
        let mut findings = advice.findings.clone();
        let mut trials = Vec::new();
        if let Some(first) = recordings.last().filter(|_| self.try_allocators) {
            trials = trials::run(&self.command, &variables, first, &question)?;
            findings.extend(trials::finding(&trials, &question.goal));
        }
        let best = advice.library.as_ref().map(|library| library.best.policy);
        let preload = library.zip(best).map(|(library, policy)| Preload { library, policy });
        let change = config
            .map(|config| self.change(&config, &question, &advice, preload.clone(), &mut findings))
            .transpose()?;
        findings.sort_by_key(|finding| finding.severity);

        let profile = profile.name;
        let report =
            Report { recordings, question, profile, advice, findings, preload, change, trials };
        output::show(&text::tune(&report), &outputs)?;
        json::write(self.json.as_ref(), || json::tune(&report))?;
        if let Some(output) = &self.html {
            let progress = Progress::start("Drawing the report");
            let page = html::render(&report)?;
            drop(progress);
            output.write(page.as_bytes())?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// A command that lacks its `--` is taken for the names of recordings.
    fn hint(&self, error: anyhow::Error) -> anyhow::Error {
        match error.downcast_ref() {
            Some(ReadError::Missing | ReadError::Foreign) if self.command.is_empty() => {
                anyhow!("{error:#}, or put a command to record now after `--`")
            }
            _ => error,
        }
    }

    fn runtime(&self, config: Option<&Config>) -> Result<Runtime> {
        let usual = if self.emmt.is_empty() { Runtime::Gramine } else { Runtime::SgxSdk };
        let runtime = config.map(Config::runtime).or(self.runtime).unwrap_or(usual);
        ensure!(
            runtime.has_edmm() || self.edmm.0 != Some(true),
            "{} has no EDMM; leave out --edmm on",
            runtime.title()
        );
        ensure!(
            self.emmt.is_empty() || runtime == Runtime::SgxSdk,
            "the peaks of sgx_emmt are those of an Intel SDK enclave, not one under {}",
            runtime.title()
        );
        Ok(runtime)
    }

    fn question(
        &self,
        runtime: Runtime,
        config: Option<&Config>,
        profile: &Profile,
        recordings: &[Recording],
    ) -> Result<Question> {
        let Self { objective, max_startup, max_memory, .. } = *self;
        let warm_up = input::warm_up(self.host.warm_up, recordings)?;
        Ok(Question {
            runtime,
            edmm: self.edmm.0,
            goal: Goal { objective, max_startup, max_memory, ..self.host.goal(profile) },
            driver: self.host.driver,
            margin: self.allowance.margin,
            production: Production { cores: self.allowance.cores, warm_up },
            current: config.map(Config::variants).unwrap_or_default(),
            keep_threads: recordings.len() == self.emmt.len(),
            preloading: self.preload.preloading(config),
        })
    }

    /// Edits the config, and adds what is still wrong with it to `findings`.
    fn change(
        &self,
        config: &Config,
        question: &Question,
        advice: &Advice,
        preload: Option<Preload>,
        findings: &mut Vec<Finding>,
    ) -> Result<Change> {
        let name = self.config.as_deref().map(input::name).unwrap_or_default();
        let proposal = Proposal {
            fixed: advice.fixed.limits,
            dynamic: advice.dynamic.map(|plan| plan.limits),
            edmm: advice.plan.limits.edmm,
            environment: self.env.clone(),
            preload,
        };
        let edit = config.edit(&proposal).with_context(|| name.clone())?;
        let written = self.write && edit.changed();
        if written {
            edit.write().with_context(|| name.clone())?;
        }
        findings.extend_from_slice(&edit.problems);

        let (program, runtime) = (&advice.program, config.runtime());
        let fits = |limits| stock::fit(program, runtime, &limits, Margin::NONE, Draws::default());
        let before = match question.current.as_slice() {
            [only] if only.unknown.is_empty() && fits(only.limits).failed == 0 => Some(Plan {
                limits: only.limits,
                tally: stock::count(program, runtime, &only.limits),
            }),
            _ => None,
        };
        let left_to_build = matches!(config.edmm(), ringfort_config::Edmm::Conditional);
        Ok(Change { name, edit, left_to_build, before, written })
    }
}
