//! Holds a native run to a config's limits, and says what its outcome means.

use ringfort_config::{Quantity, Runtime, Variant};
use ringfort_record::{Confinement, LimitHit, LimitKind, Outcome, Run};

use crate::findings::{idle, unknown_limits};
use crate::stock::{self, Draws, Margin};
use crate::{Finding, Program, ReplayError, Severity, check_limits};

/// The nearest to `variant` that a native run can be held to. What it leaves unknown is free.
pub fn confinement(runtime: Runtime, variant: &Variant) -> Confinement {
    let (rules, limits) = (stock::rules(runtime), &variant.limits);
    let is_known = |quantity| !variant.unknown.contains(&quantity);
    // Natively, a heap cannot be told from the code and the stacks that share its addresses.
    let bounded = is_known(Quantity::Memory) && stock::has_mmap(runtime);
    let room = bounded.then(|| limits.memory.saturating_sub(rules.own_share(limits)));
    let capped = is_known(Quantity::Threads) && stock::caps_threads(runtime, limits);
    Confinement {
        address_space: room,
        stack: is_known(Quantity::Stack).then_some(limits.stack),
        brk: limits.brk.filter(|_| is_known(Quantity::Brk)),
        threads: capped.then(|| limits.threads.saturating_sub(rules.own_threads()).max(1)),
        no_mremap: runtime != Runtime::Occlum,
        memory_seen: room,
    }
}

/// The findings of a run under [`confinement`]. It passed if none is an error.
///
/// # Errors
///
/// The run cannot be replayed.
pub fn judge(run: &Run, runtime: Runtime, variant: &Variant) -> Result<Vec<Finding>, ReplayError> {
    let failed = run.recording.outcome.failed();
    // A program that had to be stopped may have been waiting for what it was refused.
    let finished = run.recording.outcome == Outcome::Exited(0);
    let hits = run.limits_hit.iter().map(|hit| limit_hit(hit, finished, runtime, variant));
    let mut findings: Vec<_> = hits.collect();
    let was_refused = run.limits_hit.iter().any(|hit| is_vital(hit.limit()));
    if failed && !was_refused {
        let message = format!(
            "{} ended with status {}, but was refused no memory, stack or thread. Check that it \
             succeeds without the limits; if so, it may not accept the memory or stack that it sees.",
            run.recording.program,
            run.recording.outcome.status(),
        );
        findings.push(Finding { id: "failed-run", severity: Severity::Error, line: None, message });
    }
    if failed || was_refused {
        // A run that was held back does not show what the program needs.
        findings.extend(unknown_limits(runtime, variant));
        return Ok(findings);
    }

    // This start fitted natively. Replay overrules that only if no layout fits: it alone can hold
    // a run to a heap's size, or count the room that the runtime sets aside.
    let program = Program::new(std::slice::from_ref(&run.recording))?;
    let fit = stock::fit(&program, runtime, &variant.limits, Margin::NONE, Draws::default());
    let variants = std::slice::from_ref(variant);
    for finding in check_limits(&program, runtime, variants, Margin::default()) {
        let is_doubtful = finding.id == "size-too-small" && fit.failed < fit.layouts;
        let severity = if is_doubtful { Severity::Warning } else { finding.severity };
        findings.push(Finding { severity, ..finding });
    }
    findings.extend(idle(&run.recording));
    Ok(findings)
}

/// `malloc` gets round the others, at the price of more address space.
fn is_vital(limit: LimitKind) -> bool {
    matches!(limit, LimitKind::AddressSpace | LimitKind::Stack | LimitKind::Threads)
}

fn limit_hit(hit: &LimitHit, finished: bool, runtime: Runtime, variant: &Variant) -> Finding {
    let quantity = match hit.limit() {
        LimitKind::AddressSpace => Some(Quantity::Memory),
        LimitKind::Stack => Some(Quantity::Stack),
        LimitKind::Threads => Some(Quantity::Threads),
        LimitKind::Brk => Some(Quantity::Brk),
        LimitKind::Mremap => None,
    };
    let is_vital = is_vital(hit.limit());
    let (key, line) = quantity.map_or((None, None), |it| stock::source(runtime, variant, it));
    let cause = match key {
        Some(key) => format!("The limit is {key}."),
        None if is_vital => format!("{} has no key to raise this.", runtime.title()),
        None => format!("{} has none, so realloc copies instead.", runtime.title()),
    };
    let severity = match (is_vital, finished) {
        (true, false) => Severity::Error,
        (true, true) | (false, false) => Severity::Warning,
        (false, true) => Severity::Note,
    };
    Finding { id: "limit-hit", severity, line, message: format!("{hit}. {cause}") }
}
