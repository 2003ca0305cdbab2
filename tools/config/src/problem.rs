//! What a check finds. The tuner and the commands give their findings in the same form.

use std::fmt;

/// How much a problem matters. Errors sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It will not work, or a result cannot be trusted: the runtime refuses the file, for example.
    Error,
    /// It works at a price, or does not do what it seems to.
    Warning,
    /// Worth knowing.
    Note,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

/// Something that the user should know, of a config or of a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Problem {
    /// The kind of problem. `docs/findings.md` lists the ids.
    pub id: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// The config's line, counted from 1, if one line is at fault.
    pub line: Option<usize>,
    /// The cause and the remedy.
    pub message: String,
}

impl Problem {
    pub(crate) fn error(id: &'static str, line: Option<usize>, message: impl Into<String>) -> Self {
        Self { id, severity: Severity::Error, line, message: message.into() }
    }

    pub(crate) fn warning(
        id: &'static str,
        line: Option<usize>,
        message: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Warning, ..Self::error(id, line, message) }
    }

    pub(crate) fn note(id: &'static str, line: Option<usize>, message: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::error(id, line, message) }
    }
}
