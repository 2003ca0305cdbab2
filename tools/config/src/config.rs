//! A config that has been read, and the questions that it answers.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::sides::Sides;
use crate::text::{self, MOST_BYTES};
use crate::{Edit, Edmm, Error, Preloaded, Problem, Proposal, Runtime, Variant};
use crate::{check, detect, edit, environment, preload, variants};

/// A runtime's config file, or a template of one.
pub struct Config {
    pub(crate) path: PathBuf,
    /// The byte-order mark that the file starts with, or nothing.
    pub(crate) mark: String,
    pub(crate) sides: Sides,
}

impl Config {
    /// Reads the file at `path`. Without a `runtime`, its content and name must show one.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, and as for [`parse`](Self::parse).
    pub fn open(path: impl AsRef<Path>, runtime: Option<Runtime>) -> Result<Self, Error> {
        Self::parse(&path, &read(path.as_ref()).map_err(Error::Read)?, runtime)
    }

    /// Reads `bytes` as the content of the file at `path`.
    ///
    /// # Errors
    ///
    /// If the file is of no known kind, is past a limit, or breaks the rules of its format on any
    /// side of its conditions. Values that only the runtime refuses are for [`check`](Self::check).
    pub fn parse(
        path: impl AsRef<Path>,
        bytes: &[u8],
        runtime: Option<Runtime>,
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        let (mark, source) = text::decode(bytes)?;
        let watched = if source.contains(preload::NAME) { &preload::watched()[..] } else { &[] };
        let sides = Sides::explore(detect::runtime(path, source, runtime)?, source, watched)?;
        Ok(Self { path: path.into(), mark: mark.into(), sides })
    }

    /// The runtime that the file is for.
    pub fn runtime(&self) -> Runtime {
        self.sides.runtime
    }

    /// What the file decides about EDMM.
    pub fn edmm(&self) -> Edmm {
        variants::edmm(&self.sides)
    }

    /// Each set of limits that the file can give: on the sides of its conditions, and with and
    /// without EDMM where the build or the host has the last word. There is at least one.
    pub fn variants(&self) -> Vec<Variant> {
        variants::of(&self.sides)
    }

    /// The environment variables that the file gives the program: those that are written out in
    /// full, and are the same on every side of its conditions.
    pub fn environment(&self) -> Vec<(String, String)> {
        environment::literals(&self.sides)
    }

    /// The preload library, if the file is a Gramine manifest that loads it on some side.
    pub fn preloaded(&self) -> Option<Preloaded> {
        preload::preloaded(&self.sides)
    }

    /// What will fail later, as far as the file alone shows. Errors come first, each kind in the
    /// order of the file.
    pub fn check(&self) -> Vec<Problem> {
        check::run(self)
    }

    /// The smallest change that makes the file follow `proposal`. Nothing is written yet.
    ///
    /// # Errors
    ///
    /// [`Error::Unsafe`] unless, on every side of its conditions, the result reads back with the
    /// new values, with all the others as they were, and with no new error.
    pub fn edit(&self, proposal: &Proposal) -> Result<Edit, Error> {
        edit::run(self, proposal)
    }

    /// The whole file.
    pub(crate) fn text(&self) -> String {
        [&*self.mark, &self.sides.source].concat()
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("path", &self.path)
            .field("runtime", &self.runtime())
            .finish_non_exhaustive()
    }
}

/// Reads no more of a file than shows that it is too large.
pub fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
