//! Holds the workspace to its design: which crate may use which, and how small trusted code stays.
//!
//! [`table`] states the design, [`survey`] and [`census`] read the facts from the tree, and
//! [`rules`] compares the two without touching it.

mod census;
mod rules;
mod survey;
mod table;

use anyhow::{Result, ensure};
use cargo_metadata::Metadata;

pub use self::table::CLI;
use self::table::{MACHINE_MODE, MACHINE_MODE_LINES};

/// Fails with a line for each rule that a crate breaks.
pub fn check(metadata: &Metadata) -> Result<()> {
    let mut report = Vec::new();
    let members = survey::members(metadata)?;
    for member in &members {
        let violations = rules::violations(member);
        report.extend(violations.iter().map(|violation| format!("{} {violation}", member.name)));
    }

    let monitor = members.iter().filter(|member| MACHINE_MODE.contains(&member.name.as_str()));
    let (lines, unsafe_uses) = (monitor.filter_map(|member| member.trusted_code.as_ref()))
        .fold((0, 0), |sums, code| (sums.0 + code.lines, sums.1 + code.unsafe_uses));
    eprintln!(
        "The RISC-V monitor has {lines} lines, of at most {MACHINE_MODE_LINES}, and {unsafe_uses} \
         `unsafe` blocks and items (counted, without tests and libraries)"
    );
    if lines > MACHINE_MODE_LINES {
        report.push("the RISC-V monitor has too many lines".into());
    }
    ensure!(
        report.is_empty(),
        "the workspace departs from xtask/src/architecture/table.rs:\n  {}",
        report.join("\n  ")
    );
    Ok(())
}
