//! Holds the workspace to its design: which crate may use which, and how small trusted code stays.
//!
//! [`table`] states the design, [`survey`] and [`census`] read the facts from the tree, and
//! [`rules`] compares the two without touching it.

mod census;
mod rules;
mod survey;
mod table;

pub use self::table::CLI;
use anyhow::{Result, ensure};
use cargo_metadata::Metadata;

/// Fails with a line for each rule that a crate breaks.
pub fn check(metadata: &Metadata) -> Result<()> {
    let mut report = Vec::new();
    for member in survey::members(metadata)? {
        let violations = rules::violations(&member);
        report.extend(violations.iter().map(|violation| format!("{} {violation}", member.name)));
    }
    ensure!(
        report.is_empty(),
        "the workspace departs from xtask/src/architecture/table.rs:\n  {}",
        report.join("\n  ")
    );
    Ok(())
}
