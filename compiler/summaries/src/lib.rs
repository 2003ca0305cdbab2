//! What uninstrumented functions do with pointers.
//!
//! A summary is one line, much like a prototype; `docs/libraries.md` describes the language. The
//! built-in ones are in `library/`, which also has a guide to the words that only they may use.
//! `syntax` reads a line, and `lower` turns it into what the pass needs.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

mod kinds;
mod lower;
mod syntax;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::lower::Summary;
use crate::syntax::{Dialect, Line};

macro_rules! library {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../library/", $name, ".txt")))),*]
    };
}

const SIZES: &[(&str, &str)] = library!["sizes-x86_64"];
/// It corrects those.
const RISCV_SIZES: &[(&str, &str)] = library!["sizes-riscv64"];
/// The files whose replacements need no C library.
const FREESTANDING: &[(&str, &str)] = library!["core"];
const HOSTED: &[(&str, &str)] = library![
    "heap", "text", "numbers", "stdio", "files", "sockets", "time", "process", "threads", "cxx",
    "libevent",
];

/// Why a text of summaries was refused.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct Error {
    /// Counted from 1.
    pub line: usize,
    /// What is wrong there.
    pub problem: String,
}

/// Summaries by the name of their function. It serialises as the pass reads it.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Summaries {
    functions: BTreeMap<String, Summary>,
    #[serde(skip)]
    sizes: BTreeMap<String, u32>,
}

impl Default for Summaries {
    /// No functions, but the built-in sizes, which any text may use.
    fn default() -> Self {
        Self { functions: BTreeMap::new(), sizes: BTreeMap::new() }.with(SIZES)
    }
}

impl Summaries {
    /// Those of the C and C++ libraries, or with `hosted` false only those that need neither.
    ///
    /// # Panics
    ///
    /// If one of them is wrong, which the tests rule out.
    pub fn built_in(hosted: bool) -> Self {
        Self::default().with(FREESTANDING).with(if hosted { HOSTED } else { &[] })
    }

    /// Those of the C and C++ libraries on RISC-V.
    ///
    /// # Panics
    ///
    /// As [`Self::built_in`].
    pub fn built_in_for_riscv() -> Self {
        Self::default().with(RISCV_SIZES).with(FREESTANDING).with(HOSTED)
    }

    fn with(mut self, files: &[(&str, &str)]) -> Self {
        for (name, text) in files {
            if let Err(error) = self.read(text, Dialect::BuiltIn) {
                panic!("the built-in summaries in {name}.txt are wrong at {error}");
            }
        }
        self
    }

    /// Adds a user's summaries, which replace built-in ones of the same name.
    ///
    /// # Errors
    ///
    /// At the first line that is not a summary. Then none is added.
    pub fn add(&mut self, text: &str) -> Result<(), Error> {
        self.read(text, Dialect::Public)
    }

    fn read(&mut self, text: &str, dialect: Dialect) -> Result<(), Error> {
        let (mut functions, mut sizes) = (BTreeMap::new(), self.sizes.clone());
        let mut read_line = |text| {
            match syntax::parse(text, dialect)? {
                Line::Blank => {}
                Line::Size(name, size) => drop(sizes.insert(name.to_owned(), size)),
                Line::Function(function) => {
                    let summary = lower::lower(&function, &sizes, dialect)?;
                    for name in function.names {
                        let hides =
                            dialect == Dialect::BuiltIn && self.functions.contains_key(name);
                        if functions.insert(name.to_owned(), summary.clone()).is_some() || hides {
                            return Err(format!("`{name}` already has a summary"));
                        }
                    }
                }
            }
            Ok(())
        };
        for (index, text) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            read_line(text).map_err(|problem| Error { line: index + 1, problem })?;
        }
        self.functions.append(&mut functions);
        // A user's sizes end with their text, so that each text can be checked by itself.
        if dialect == Dialect::BuiltIn {
            self.sizes = sizes;
        }
        self.pair_twins();
        Ok(())
    }

    /// A variadic function's twin takes a `va_list`, and has one `v` more in its name.
    fn pair_twins(&mut self) {
        let listed = self.functions.iter().filter(|(_, summary)| summary.takes_list);
        let twins: Vec<_> =
            listed.map(|(name, twin)| (name.clone(), twin.arguments.len())).collect();
        for (twin, count) in twins {
            for (at, _) in twin.match_indices('v') {
                if let Some(summary) =
                    self.functions.get_mut(&[&twin[..at], &twin[at + 1..]].concat())
                    && summary.rest.is_some()
                    && summary.arguments.len() + 1 == count
                {
                    summary.va = Some(twin.clone());
                }
            }
        }
    }
}
