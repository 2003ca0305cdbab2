//! Holds a native run to a config's limits, and says what its outcome means.

use ringfort_config::{Quantity, Runtime, Variant};
use ringfort_record::{Confinement, LimitHit, LimitKind, Outcome, Run};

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
    let mut findings: Vec<_> = hits.chain(not_applied(runtime, variant)).collect();
    if failed && findings.iter().all(|finding| finding.severity != Severity::Error) {
        let message = format!(
            "{} ended with status {}, but was refused no memory, stack or thread. Check that it \
             succeeds without the limits; if so, it may not accept the memory or stack that it sees.",
            run.recording.program,
            run.recording.outcome.status(),
        );
        findings.push(Finding { id: "failed-run", severity: Severity::Error, line: None, message });
    } else if !failed {
        let program = Program::new(std::slice::from_ref(&run.recording))?;
        let variants = std::slice::from_ref(variant);
        // This start fitted natively. Replay overrules that only where it alone can hold a run to
        // a heap's size, or if no layout fits a program that was refused nothing.
        let fit = stock::fit(&program, runtime, &variant.limits, Margin::NONE, Draws::default());
        let adapts = run.limits_hit.iter().any(|hit| hit.limit() == LimitKind::AddressSpace);
        let may_fit = stock::has_mmap(runtime) && (fit.failed < fit.layouts || adapts);
        for finding in check_limits(&program, runtime, variants, Margin::NONE) {
            let is_doubtful = finding.id == "size-too-small" && may_fit;
            let severity = if is_doubtful { Severity::Warning } else { finding.severity };
            findings.push(Finding { severity, ..finding });
        }
    }
    Ok(findings)
}

fn limit_hit(hit: &LimitHit, finished: bool, runtime: Runtime, variant: &Variant) -> Finding {
    // `malloc` gets round the last two, at the price of more address space.
    let (quantity, is_vital) = match hit.limit() {
        LimitKind::AddressSpace => (Some(Quantity::Memory), true),
        LimitKind::Stack => (Some(Quantity::Stack), true),
        LimitKind::Threads => (Some(Quantity::Threads), true),
        LimitKind::Brk => (Some(Quantity::Brk), false),
        LimitKind::Mremap => (None, false),
    };
    let (key, line) = quantity.map_or((None, None), |it| stock::source(runtime, variant, it));
    let cause = match key {
        Some(key) => format!("The limit is {key}."),
        None if is_vital => format!("{} has no key to raise this.", runtime.title()),
        None => format!("{} has none, so realloc copies instead.", runtime.title()),
    };
    let severity = match (is_vital, !finished) {
        (true, true) => Severity::Error,
        (true, false) | (false, true) => Severity::Warning,
        (false, false) => Severity::Note,
    };
    Finding { id: "limit-hit", severity, line, message: format!("{hit}. {cause}") }
}

fn not_applied(runtime: Runtime, variant: &Variant) -> impl Iterator<Item = Finding> {
    let applied = [Quantity::Memory, Quantity::Stack, Quantity::Brk, Quantity::Threads];
    applied.into_iter().filter(|it| variant.unknown.contains(it)).filter_map(move |quantity| {
        let (key, line) = stock::source(runtime, variant, quantity);
        let remedy =
            if quantity == Quantity::Memory { " Give it with --enclave-size." } else { "" };
        let message =
            format!("The file has no usable value for {}, so it was not applied.{remedy}", key?);
        Some(Finding { id: "limit-unknown", severity: Severity::Warning, line, message })
    })
}
