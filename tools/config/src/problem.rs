//! What a check finds.

use std::fmt;

/// How much a problem matters. Errors sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The runtime refuses the file, or the enclave fails to start.
    Error,
    /// The file does not do what it seems to, or only older releases take it.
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

/// Something in a config that its owner should know.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Problem {
    /// The kind of problem. `docs/configs.md` lists the ids.
    pub id: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// The line, counted from 1, if one line is at fault.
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
