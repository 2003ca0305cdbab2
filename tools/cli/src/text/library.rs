//! What `tune` says of a runtime's library, on the screen and in the report.

use ringfort_pages::Route;
use ringfort_tune::{Library, Preloading, Tally, Worth};

use crate::report::Report;

pub struct Offer {
    pub title: String,
    /// The runtime alone and then with each policy, and whether each is the one to use.
    pub choices: Vec<(String, Tally, bool)>,
    /// What it saves, and what to do.
    pub verdict: String,
    /// The lines to paste, if the verdict ends by asking for that.
    pub snippet: Option<String>,
}

impl Offer {
    pub fn new(report: &Report) -> Option<Self> {
        let library = report.advice.library.as_ref()?;
        let Library { route, without, usual, best, worth } = library;
        let mut choices = vec![("EDMM on, without it".to_owned(), without.tally, false)];
        let policies = [usual, best].into_iter().skip(usize::from(usual.policy == best.policy));
        choices.extend(policies.map(|it| {
            let is_advised = it.policy == best.policy && *worth == Worth::Recommended;
            (it.policy.to_string(), it.tally, is_advised)
        }));
        let (next, snippet) = match route {
            Route::Preload => preload(report, *worth),
            Route::Sdk => sdk(report, library),
        };
        Some(Self {
            title: format!("3. Stock {} with {}", report.question.runtime.title(), route.library()),
            choices,
            verdict: saving(report, library) + &next,
            snippet,
        })
    }
}

fn saving(report: &Report, library: &Library) -> String {
    let Library { route, without, best, worth, .. } = library;
    let [fixed, before, after] = [report.advice.fixed.tally, without.tally, best.tally]
        .map(|tally| report.question.goal.total_ms(&tally).middle);
    let (old, new) = (without.tally.counts, best.tally.counts);
    let gain = format!(
        "With it{}, the enclave adds {} pages instead of {}, and exits {} times instead of {}. That \
         saves about {:.0} ms of {before:.0}",
        if *route == Route::Sdk { " and its host hook" } else { "" },
        new.eaug,
        old.eaug,
        new.exits(),
        old.exits(),
        before - after,
    );
    match worth {
        Worth::Recommended if !report.advice.plan.limits.edmm => format!(
            "Recommended, with the policy {}, in place of the first answer: about {after:.0} ms \
             instead of {fixed:.0}. {gain} with EDMM alone.",
            best.policy,
        ),
        Worth::Recommended => format!("Recommended, with the policy {}. {gain}.", best.policy),
        Worth::OnlyWithEdmm => format!(
            "Worth having only if you need EDMM. {gain}, which is no clear gain on the {fixed:.0} \
             ms without EDMM."
        ),
        Worth::CostsMemory => "Not recommended: it saves time, but raises the peak.".into(),
        Worth::NoGain if after < before => "Not recommended: it gains too little.".into(),
        Worth::NoGain => "Not recommended: it gains nothing.".into(),
        Worth::OutOfReach => "Not recommended: a statically linked program cannot load it.".into(),
    }
}

fn preload(report: &Report, worth: Worth) -> (String, Option<String>) {
    const CAVEAT: &str = "Freed memory that it keeps does not fault.";
    match (&report.preload, &report.change, report.question.preloading) {
        (Some(preload), None, _) => (
            format!(" {CAVEAT} Merge these into the manifest, last in any LD_PRELOAD that it has:"),
            Some(preload.snippet()),
        ),
        (Some(_), ..) if worth == Worth::OutOfReach => (String::new(), None),
        (Some(_), ..) => (format!(" {CAVEAT}"), None),
        (.., Preloading::Kept(_)) => {
            (" Your manifest has it; --preload chooses its policy anew.".into(), None)
        }
        _ if worth.is_gain() => {
            (" --preload adds it to the manifest, and turns EDMM on.".into(), None)
        }
        _ => (String::new(), None),
    }
}

fn sdk(report: &Report, library: &Library) -> (String, Option<String>) {
    if !library.worth.is_gain() {
        return (String::new(), None);
    }
    let edmm = if report.advice.plan.limits.edmm { "" } else { " Tune again with --edmm on." };
    let policy = library.best.policy;
    let link = "Link it in place of Intel's, and libsgx_mm_host.a into the host.";
    if policy.keep.is_none() {
        return (format!("{edmm} {link} That policy is its default."), None);
    }
    let next = format!(
        "{edmm} {link} With lazy free (+lf), freed memory that is kept does not fault. To opt in, \
         put this in a source file of the enclave, where it is measured:"
    );
    let source = "#include <ringfort/mm.h>\nconst char ringfort_mm_policy[] =";
    (next, Some(format!("{source} \"{policy}\";\n")))
}
