//! Edits a config by splicing its text.
//!
//! A proposal becomes a list of goals, one for each key or variable. The goals are met one at a
//! time, and the file is read again after each, so that every step sees the tables which earlier
//! steps made. The result must then pass [`verify`].

mod list;
mod number;
mod outside;
mod preload;
mod step;
mod variable;
mod verify;
mod write;

use std::path::PathBuf;

pub use outside::{Outside, Route};

use self::number::NumberGoal;
use self::preload::Part;
use self::step::Step;
use crate::sides::Sides;
use crate::syntax::child;
use crate::{Config, Error, Limits, Preload, Problem, Runtime};

/// The settings that a config should have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    /// The answer without EDMM.
    pub fixed: Limits,
    /// The answer with EDMM. Without one, a template's branches for EDMM are left alone.
    pub dynamic: Option<Limits>,
    /// Which of the two is recommended. A template that branches on EDMM keeps its condition and
    /// gets both; any other file is switched to this one.
    pub edmm: bool,
    /// Environment variables to set. Each replaces any value that the file has for that name.
    pub environment: Vec<(String, String)>,
    /// The preload library to add to a Gramine manifest. Without one, any that is there stays.
    pub preload: Option<Preload>,
}

/// Recommends `limits`, and has no other answer.
impl From<Limits> for Proposal {
    fn from(limits: Limits) -> Self {
        let dynamic = limits.edmm.then_some(limits);
        Self { fixed: limits, dynamic, edmm: limits.edmm, environment: Vec::new(), preload: None }
    }
}

/// A verified change to a config. Its line numbers are those of the new text.
#[derive(Clone, Debug)]
pub struct Edit {
    /// The whole new file.
    pub text: String,
    /// The change as a unified diff. Empty if there is none.
    pub diff: String,
    /// What to pass in for values that the file does not hold.
    pub outside: Vec<Outside>,
    /// What a check of the new text finds, and then notes on the edit itself.
    pub problems: Vec<Problem>,
    path: PathBuf,
    old: String,
}

impl Edit {
    /// Whether the new text differs from the old.
    pub fn changed(&self) -> bool {
        self.text != self.old
    }

    /// Replaces the file, if there is a change. At every moment, even after a crash, the path
    /// holds all of the old text or all of the new. A symbolic link is followed. The mode is kept,
    /// and so is the owner if this process may set it.
    ///
    /// # Errors
    ///
    /// [`Error::Changed`] if the file differs from what was read, or [`Error::Write`].
    pub fn write(&self) -> Result<(), Error> {
        if self.changed() { write::replace(&self.path, &self.old, &self.text) } else { Ok(()) }
    }
}

pub fn run(config: &Config, proposal: &Proposal) -> Result<Edit, Error> {
    let before = read(config.runtime(), &config.sides.source, proposal)?;
    let plan = goals(&before, proposal);
    // Obstacles are looked for first, while line numbers are still those of the user's file.
    steps(&plan, &before)?;

    let mut edited = None;
    let mut touched = Vec::new();
    for goal in &plan {
        let current = edited.as_ref().unwrap_or(&before);
        let step = goal.step(current)?;
        if let Some(source) = step.apply(&current.source) {
            edited = Some(current.reread(source).map_err(verify::unreadable)?);
            touched.extend(step.touched);
        }
    }
    let edited = edited.as_ref().unwrap_or(&before);
    verify::nothing_else_changed(&before, edited, &touched)?;
    if proposal.preload.is_some() {
        verify::lists_are_kept(&before, edited)?;
    }

    let sides = read(config.runtime(), &edited.source, proposal).map_err(verify::unreadable)?;
    let remaining = steps(&goals(&sides, proposal), &sides)?;
    verify::nothing_remains(&before, &remaining)?;
    let result = Config { path: config.path.clone(), mark: config.mark.clone(), sides };
    let mut problems = result.check();
    verify::no_new_errors(&config.check(), &problems)?;

    let outside = outside::gather(&result.sides, proposal, &remaining);
    problems.extend(remaining.into_iter().flat_map(|step| step.notes));
    let (old, text) = (config.text(), result.text());
    Ok(Edit { diff: diff(config, &old, &text), text, outside, problems, path: result.path, old })
}

/// Reads `source`, watching the variables that the proposal sets as well as the settings.
fn read(runtime: Runtime, source: &str, proposal: &Proposal) -> Result<Sides, Error> {
    let keys = proposal.environment.iter().map(|(name, _)| child("loader.env", name));
    let library = proposal.preload.iter().flat_map(|_| crate::preload::watched());
    Sides::explore(runtime, source, &keys.chain(library).collect::<Vec<_>>())
}

/// One thing that the file should say.
enum Goal<'a> {
    Number(NumberGoal),
    Variable(&'a (String, String)),
    Preload(Part, &'a Preload),
}

impl Goal<'_> {
    /// What it takes for `sides` to meet the goal.
    fn step(&self, sides: &Sides) -> Result<Step, Error> {
        match self {
            Self::Number(goal) => goal.step(sides),
            Self::Variable((name, value)) => variable::step(sides, name, value),
            Self::Preload(part, preload) => part.step(sides, preload),
        }
    }
}

fn goals<'a>(sides: &Sides, proposal: &'a Proposal) -> Vec<Goal<'a>> {
    let numbers = NumberGoal::all(sides, proposal).into_iter().map(Goal::Number);
    let parts = |preload| Part::ALL.map(|part| Goal::Preload(part, preload));
    let library = proposal.preload.iter().flat_map(parts);
    numbers.chain(proposal.environment.iter().map(Goal::Variable)).chain(library).collect()
}

fn steps(goals: &[Goal], sides: &Sides) -> Result<Vec<Step>, Error> {
    goals.iter().map(|goal| goal.step(sides)).collect()
}

/// A name is quoted as Git would quote it, so it cannot add lines to the diff.
fn diff(config: &Config, old: &str, new: &str) -> String {
    if old == new {
        return String::new();
    }
    let name = config.path.to_string_lossy().into_owned();
    let mut options = diffy::DiffOptions::new();
    let options = options.set_original_filename(name.clone()).set_modified_filename(name);
    let formatter = diffy::PatchFormatter::new().suppress_blank_empty(false);
    formatter.fmt_patch(&options.create_patch(old, new)).to_string()
}
