//! What the user should know besides the settings: the culprit, and the cheaper fix.
//!
//! `docs/findings.md` lists every id, and says what raises it.

mod library;
mod limits;
mod mappings;
mod processes;
mod runs;
mod runtime;

use bytesize::ByteSize;
use ringfort_base::Pages;
pub use ringfort_config::{Problem as Finding, Severity};
use ringfort_record::Recording;

pub use self::library::check_preload;
pub use self::limits::check_limits;
pub(crate) use self::limits::unknown_limits;
pub use self::runs::failed_run;
pub(crate) use self::runs::idle;
use crate::stock::{Plan, Plans};
use crate::{Choice, Library, Program, Question};

/// All that a finding may draw on.
pub(crate) struct Evidence<'a> {
    pub recordings: &'a [Recording],
    pub program: &'a Program,
    pub question: &'a Question,
    pub plans: &'a Plans,
    pub plan: &'a Plan,
    pub library: Option<&'a Library>,
    pub choice: &'a Choice,
}

/// Every finding, from the gravest.
pub(crate) fn all(evidence: &Evidence) -> Vec<Finding> {
    const DETECTORS: &[fn(&Evidence) -> Option<Finding>] = &[
        runs::still_growing,
        runs::idle_run,
        runs::epc_paging,
        processes::shared_memory,
        processes::fork_cost,
        processes::threads_follow_cores,
        mappings::large_reservation,
        mappings::malloc_arenas,
        mappings::realloc_copy,
        mappings::discard_frees_nothing,
        library::no_gain,
        runtime::runtime_limit,
        runtime::limit_unmet,
        runtime::edmm_inactive,
        runtime::not_recorded,
    ];
    let mut findings: Vec<_> = DETECTORS.iter().filter_map(|detect| detect(evidence)).collect();
    findings.sort_by_key(|finding| finding.severity);
    findings
}

/// A size for people to read, such as `141.3 MiB`.
pub fn human(size: Pages) -> String {
    ByteSize(size.bytes()).display().iec().to_string()
}

fn finding(id: &'static str, severity: Severity, message: String) -> Finding {
    Finding { id, severity, line: None, message }
}

/// `count` of a noun whose plural takes an s, or es after an s.
pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count if noun.ends_with('s') => format!("{count} {noun}es"),
        count => format!("{count} {noun}s"),
    }
}
