//! What the `-fringfort-` flags and the config file say, checked.
//!
//! Both fill a `Draft`, the file first. Equal wishes give equal [`Policy`] values however they are
//! spelt or ordered, because the pass compares those of different objects.

mod config;
mod draft;
mod files;
mod flags;
mod heap;
mod names;
mod stack;
mod store;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::files::FileRule;
pub use self::heap::HeapRule;
pub use self::store::{Code, Store};

/// How each of Ringfort's flags starts.
pub const FLAG_PREFIX: &str = "-fringfort";

/// All that one command asks of Ringfort.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// `None` if no part of it was set.
    pub policy: Option<Policy>,
    /// Whether the runtime must do without a C library, even if the link has one.
    pub freestanding: bool,
    /// What the link prints.
    pub report: Report,
    /// The text of each file of summaries.
    pub summaries: Vec<String>,
    /// The user's own stores.
    pub code: Vec<Code>,
}

/// What goes where. It serialises as the pass reads it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// All that may be named, in order of name.
    pub stores: Vec<Store>,
    /// In order of size. None overlap.
    pub heap: Vec<HeapRule>,
    /// No pattern is there twice.
    pub files: BTreeSet<FileRule>,
    /// Spelt as in `RINGFORT_OPTIONS`.
    pub options: String,
    /// Whether the program ignores `RINGFORT_OPTIONS`.
    pub options_locked: bool,
    /// The optimisations to leave out.
    pub disable: BTreeSet<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            stores: Store::built_in().collect(),
            heap: Vec::new(),
            files: BTreeSet::new(),
            options: String::new(),
            options_locked: false,
            disable: BTreeSet::new(),
        }
    }
}

/// What a link says of the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Report {
    /// Warnings, the allocations that stay plain, and the calls that a store pointer would stop.
    #[default]
    Uncovered,
    /// Also the counts of checks, and those calls even in a shared library.
    All,
    /// Only errors.
    None,
}

/// Gives the contents of a file.
pub type Reader = Box<dyn Fn(&Path) -> io::Result<Vec<u8>>>;

impl Settings {
    /// Reads `flags`, each of which starts with [`FLAG_PREFIX`], and the files that they name.
    ///
    /// # Errors
    /// The first mistake, with its flag or its file and line.
    pub fn from_flags(flags: &[OsString]) -> Result<Self> {
        Self::with_reader(flags, Box::new(|path| fs::read(path)))
    }

    /// As [`Self::from_flags`], with files that `read` supplies.
    ///
    /// # Errors
    /// Likewise.
    pub fn with_reader(flags: &[OsString], read: Reader) -> Result<Self> {
        flags::read(flags, read)
    }
}

#[cfg(test)]
mod tests;
