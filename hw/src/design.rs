//! Names a piece of hardware: its sources, top module and parameters, and any bug planted in it.

use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ringfort_tests::{Launch, checkout};

/// A module of one of the blocks in `hw/rtl`.
#[derive(Clone, Debug)]
pub struct Design {
    block: &'static str,
    pub(crate) top: &'static str,
    pub(crate) parameters: Vec<(&'static str, String)>,
    bugs: Vec<Bug>,
    pub(crate) through_yosys: bool,
}

#[derive(Clone, Debug)]
struct Bug {
    file: String,
    right: String,
    wrong: String,
}

/// A file's name, without its folder, and its text.
pub type Source = (String, String);

impl Design {
    /// The module `top`, among the `.sv` files in `hw/rtl/{block}`.
    pub fn new(block: &'static str, top: &'static str) -> Self {
        Self { block, top, parameters: Vec::new(), bugs: Vec::new(), through_yosys: false }
    }

    /// Overrides a parameter of the top module. A `bit` takes `1'b0` or `1'b1`.
    pub fn parameter(mut self, name: &'static str, value: impl Display) -> Self {
        self.parameters.push((name, value.to_string()));
        self
    }

    /// Replaces `right` by `wrong` in a copy of the block's `file`. Building fails unless `right`
    /// is there exactly once, so a test cannot go on passing after the RTL has moved away from it.
    pub fn plant(mut self, file: &str, right: &str, wrong: &str) -> Self {
        self.bugs.push(Bug { file: file.into(), right: right.into(), wrong: wrong.into() });
        self
    }

    /// Simulates the netlist that Yosys makes of the design, to show that both tools read it alike.
    pub fn through_yosys(self) -> Self {
        Self { through_yosys: true, ..self }
    }

    pub(crate) fn has_bugs(&self) -> bool {
        !self.bugs.is_empty()
    }

    /// The block's files with their bugs, packages first.
    pub(crate) fn sources(&self) -> Result<Vec<Source>> {
        let folder = checkout().join("hw/rtl").join(self.block);
        let mut sources = Vec::new();
        for entry in folder.read_dir().with_context(|| format!("no block {}", self.block))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if Path::new(&name).extension().is_some_and(|extension| extension == "sv") {
                let text = fs::read_to_string(folder.join(&name))?;
                sources.push((name, text));
            }
        }
        sources.sort_by_key(|(name, _)| (!name.ends_with("_pkg.sv"), name.clone()));

        for Bug { file, right, wrong } in &self.bugs {
            let source = sources.iter_mut().find(|(name, _)| name == file);
            let (_, text) = source.with_context(|| format!("{} has no {file}", self.block))?;
            let count = text.matches(right.as_str()).count();
            ensure!(count == 1, "`{right}` must be in {file} once, but is there {count} times");
            *text = text.replace(right.as_str(), wrong);
        }
        Ok(sources)
    }
}

/// Copies sources into a tool's folder, and gives their names.
pub fn write<'a>(sources: &'a [Source], folder: &Path) -> Result<Vec<&'a str>> {
    let write = |(name, text): &'a Source| fs::write(folder.join(name), text).map(|()| &name[..]);
    Ok(sources.iter().map(write).collect::<Result<_, _>>()?)
}

/// Runs a tool in `folder`, and gives its output. A failure carries all that it printed.
pub fn run(tool: &str, arguments: &[&str], folder: &Path) -> Result<String> {
    // Through `env`, a tool that is missing fails like any other.
    let launch = Launch::new("env", folder).arg(tool).args(arguments);
    let run = launch.patience(Duration::from_hours(2)).run();
    ensure!(run.status.success(), "{tool} failed:\n{}{}", run.stdout, run.stderr);
    Ok(run.stdout)
}
