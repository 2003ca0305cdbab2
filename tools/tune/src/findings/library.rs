//! A preload library that a manifest has, or is to get, for nothing.

use ringfort_config::{Preloaded, Runtime, Variant};

use super::{Evidence, Finding, Severity, finding};
use crate::stock::{self, Plan};
use crate::{Library, Preloading, Program, Question, ReplayError, Worth};

pub(super) fn no_gain(evidence: &Evidence) -> Option<Finding> {
    useless(evidence.library.filter(|_| evidence.question.preloading != Preloading::Open)?)
}

/// Whether the library that a manifest has does `program` any good, on its side with EDMM.
///
/// # Errors
///
/// The program cannot be replayed.
pub fn check_preload(
    program: &Program,
    variants: &[Variant],
    preloaded: &Preloaded,
) -> Result<Option<Finding>, ReplayError> {
    let Some(&Variant { limits, .. }) = variants.iter().find(|variant| variant.limits.edmm) else {
        return Ok(None);
    };
    let plan = Plan { limits, tally: stock::count(program, Runtime::Gramine, &limits) };
    let question =
        Question { preloading: Preloading::Kept(preloaded.policy), ..Question::default() };
    let found = Library::new(program, &question, &plan, plan)?.as_ref().and_then(useless);
    Ok(found.map(|finding| Finding { line: Some(preloaded.line), ..finding }))
}

fn useless(library: &Library) -> Option<Finding> {
    let Library { without, best, worth, .. } = library;
    let message = match worth {
        Worth::Recommended | Worth::OnlyWithEdmm | Worth::CostsMemory => return None,
        Worth::OutOfReach => "The program is linked statically, so it will not load the preload \
                              library. Leave that out, or link the program dynamically."
            .to_owned(),
        Worth::NoGain => format!(
            "With the policy {}, the preload library gains these runs little or nothing: Gramine \
             would add {} pages with it, and {} without. Leave it out, or record work that frees \
             memory and asks for it again.",
            best.policy, best.tally.counts.eaug, without.tally.counts.eaug,
        ),
    };
    Some(finding("preload-no-gain", Severity::Warning, message))
}
