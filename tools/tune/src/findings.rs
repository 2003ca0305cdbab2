//! What the user should know besides the settings.

use ringfort_record::{Outcome, Recording};

use crate::{Goal, Tally};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The program will not work, or the advice cannot be trusted.
    Error,
    /// It will work, at a price.
    Warning,
    /// Worth knowing.
    Note,
}

impl Severity {
    /// The word for it, on the screen and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// One thing to know.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Its name, which scripts may rely on.
    pub id: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// What was seen, and what to do.
    pub message: String,
}

/// The finding for a run that failed, from which no settings should be drawn.
pub fn failed_run(recording: &Recording) -> Option<Finding> {
    let how = match recording.outcome {
        outcome if !outcome.failed() => return None,
        Outcome::Killed(signal) => format!("was killed by signal {signal}"),
        outcome => format!("exited with status {}", outcome.status()),
    };
    let message = format!(
        "{} {how}, so it may have stopped before it used all the memory that it needs. Record a \
         run that succeeds; a server may be stopped with Ctrl-C.",
        recording.program
    );
    Some(Finding { id: "failed-run", severity: Severity::Error, message })
}

/// The finding for a choice that is over the goal's limits, because nothing was within them.
pub fn unmet_limit(goal: &Goal, chooser: &str, tally: &Tally) -> Option<Finding> {
    (goal.score(tally).excess > 0.0).then(|| Finding {
        id: "limit-unmet",
        severity: Severity::Warning,
        message: format!(
            "No choice for {chooser} is within the limits. The nearest loads in about {:.0} ms \
             and commits {} MiB.",
            goal.costs.startup_ms(tally.loaded).middle,
            tally.peak_committed.bytes().div_ceil(1 << 20),
        ),
    })
}
