//! What uninstrumented functions do with pointers.

use serde::Serialize;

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
#[derive(Debug, Default, Serialize)]
pub struct Summaries {}

impl Summaries {
    /// Those of the C and C++ libraries, or with `hosted` false only those that need neither.
    pub fn built_in(_hosted: bool) -> Self {
        Self {}
    }

    /// Adds a user's summaries, which replace built-in ones of the same name.
    ///
    /// # Errors
    ///
    /// At the first line that is not a summary.
    pub fn add(&mut self, _text: &str) -> Result<(), Error> {
        Ok(())
    }
}
