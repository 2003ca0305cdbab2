//! What the wrapper asks of the pass. lld gives a plugin no arguments, so this goes in a file.

use std::path::PathBuf;

use anyhow::Result;
use ringfort_summaries::Summaries;
use serde::Serialize;

use crate::anonymous;
use crate::cpu::Cpu;
use crate::settings::{Policy, Report, Settings};

/// The environment variable that names the file.
pub const VARIABLE: &str = "RINGFORT_REQUEST";

/// What a link makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Output {
    Program,
    /// A shared library that calls the runtime of the program that loads it.
    Library,
    /// A program or library with a runtime of its own, and no C library.
    Freestanding,
}

#[derive(Serialize)]
pub struct Request<'a> {
    policy: Option<&'a Policy>,
    /// What each part of a policy is when no flag sets it.
    defaults: Policy,
    output: Output,
    /// Whether the C library, if there is one, becomes part of the output.
    is_static: bool,
    /// How hard to optimise the instrumented program: 2 or 3.
    level: u8,
    report: Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    summaries: Option<Summaries>,
}

impl<'a> Request<'a> {
    /// While compiling, the pass only records the policy.
    pub fn for_compiling(settings: &'a Settings) -> Self {
        Self {
            policy: settings.policy.as_ref(),
            defaults: Policy::default(),
            output: Output::Program,
            is_static: false,
            level: 2,
            report: settings.report,
            summaries: None,
        }
    }

    pub fn for_linking(
        settings: &'a Settings,
        cpu: Cpu,
        output: Output,
        is_static: bool,
        level: u8,
    ) -> Result<Self> {
        let mut summaries = cpu.summaries(output != Output::Freestanding);
        settings.summaries.iter().try_for_each(|text| summaries.add(text))?;
        Ok(Self {
            output,
            is_static,
            level,
            summaries: Some(summaries),
            ..Self::for_compiling(settings)
        })
    }

    /// Returns the value for [`VARIABLE`].
    pub fn publish(&self) -> Result<PathBuf> {
        anonymous::holding(&serde_json::to_vec(self)?)
    }
}
