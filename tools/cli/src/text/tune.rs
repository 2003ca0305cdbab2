//! The screen of `ringfort tune`: the program, the answers, the findings and the diff.

use ringfort_tune::stock::Sizing;
use ringfort_tune::{Goal, Tally, counted, human};

use super::replay::method;
use super::{Offer, Page, milliseconds, printable};
use crate::report::{Change, Report, Trial};

pub fn tune(report: &Report) -> String {
    let mut page = Page::default();
    program(&mut page, report);
    runtime(&mut page, report);
    page_manager(&mut page, report);
    if let Some(offer) = Offer::new(report) {
        library(&mut page, &offer, &report.question.goal);
    }
    page.paragraph(&method(report.question.driver, &report.profile));
    if !report.trials.is_empty() {
        trials(&mut page, &report.trials, &report.question.goal);
    }
    if !report.findings.is_empty() {
        page.heading("Findings");
        page.findings(&report.findings, report.change.as_ref().map_or("", |change| &change.name));
    }
    if let Some(change) = &report.change {
        config(&mut page, change, report);
    }
    page.finish()
}

/// The runs, and their most processes and threads at once.
pub fn runs(report: &Report) -> String {
    let peaks = report.advice.program.peaks;
    format!(
        "{}, with up to {} and {} at once",
        counted(report.recordings.len() as u64, "run"),
        counted(peaks.processes, "process"),
        counted(peaks.threads, "thread"),
    )
}

fn program(page: &mut Page, report: &Report) {
    let Report { advice, question, .. } = report;
    let (peaks, sizing) = (advice.program.peaks, advice.plans.sizing);
    page.heading(&format!("{}: {}", report.program(), runs(report)));
    let row = |name: &str, figure: String, meaning: &str| vec![name.into(), figure, meaning.into()];
    let needed = format!("counted: what {} must hold", question.runtime.title());
    let mut rows = vec![
        row("Touched", human(peaks.touched), "measured: the most that one process wrote to"),
        row("Mapped", human(peaks.mapped), "measured: the most that one process mapped"),
        row("Needed", human(sizing.needed()), &needed),
    ];
    let Sizing { reserved, holes, aslr, runtime, margin } = sizing;
    let stack = advice.fixed.limits.stack;
    let parts = [
        ("  reserved", reserved, format!("the peak under its rules, with stacks of {stack}")),
        ("+ holes", holes, "gaps between blocks".into()),
        ("+ ASLR", aslr, "what the worst random layout wastes".into()),
        ("+ runtime", runtime, "an allowance for its own memory".into()),
        ("+ margin", margin, format!("{}%, for runs that differ", question.margin.0)),
    ];
    rows.extend(
        parts.map(|(name, size, meaning)| row(&format!("  {name}"), human(size), &meaning)),
    );
    let impact = format!("{:.2}", advice.program.impact_score);
    rows.push(row(
        "Impact score",
        impact,
        "counted: the share of memory that is freed and asked for again",
    ));
    page.table(rows, 1..2);
}

fn runtime(page: &mut Page, report: &Report) {
    let Report { advice, question, .. } = report;
    page.heading(&format!("1. Stock {} today", question.runtime.title()));
    let plans = report.plans().into_iter().map(|(name, plan, best)| (name, plan.tally, best));
    choices(page, plans, &question.goal);
    page.paragraph(&format!("{} Its settings, ready to paste:", report.verdict()));
    page.verbatim(&question.runtime.snippet(&advice.plan.limits), "    ");
}

fn page_manager(page: &mut Page, report: &Report) {
    let Report { advice, question, .. } = report;
    page.heading("2. With Ringfort's page manager");
    let policies = report.policies().into_iter();
    choices(
        page,
        policies.map(|(it, best)| (it.policy.to_string(), it.tally, best)),
        &question.goal,
    );
    page.paragraph(&format!("The best policy is {}. {}", advice.choice.policy, report.saving()));
}

fn library(page: &mut Page, offer: &Offer, goal: &Goal) {
    page.heading(&offer.title);
    let header = ["  Choice", "Pages added", "Removed", "Run ms", "Total ms", "Peak"];
    let rows = offer.choices.iter().map(|(name, tally, best)| {
        vec![
            marked(name, *best),
            tally.counts.eaug.to_string(),
            tally.counts.eremove.to_string(),
            milliseconds(goal.run_ms(tally)),
            format!("{:.0}", goal.total_ms(tally).middle),
            human(tally.peak_committed),
        ]
    });
    page.table(
        [header.map(String::from).to_vec()].into_iter().chain(rows).collect(),
        1..usize::MAX,
    );
    page.paragraph(&offer.verdict);
    if let Some(snippet) = &offer.snippet {
        page.verbatim(snippet, "    ");
    }
}

fn marked(name: &str, is_best: bool) -> String {
    format!("{} {name}", if is_best { '>' } else { ' ' })
}

fn choices(page: &mut Page, choices: impl Iterator<Item = (String, Tally, bool)>, goal: &Goal) {
    let header = ["  Choice", "Load ms", "Run ms", "Total ms", "Exits", "Peak"].map(String::from);
    let rows = choices.map(|(name, tally, best)| {
        vec![
            marked(&name, best),
            milliseconds(goal.load_ms(&tally)),
            milliseconds(goal.run_ms(&tally)),
            format!("{:.0}", goal.total_ms(&tally).middle),
            tally.counts.exits().to_string(),
            human(tally.peak_committed),
        ]
    });
    page.table([header.to_vec()].into_iter().chain(rows).collect(), 1..usize::MAX);
}

fn trials(page: &mut Page, trials: &[Trial], goal: &Goal) {
    page.heading("Allocator settings, each run once");
    let header = ["CPU s", "Needed", "Total ms", "Variables"].map(String::from);
    let rows = trials.iter().map(|trial| {
        let figures =
            trial.result.as_ref().map_or(["failed or idle".into(), "-".into(), "-".into()], |it| {
                let total = goal.total_ms(&it.plan.tally).middle;
                [format!("{:.2}", it.cpu_seconds), human(it.needed), format!("{total:.0}")]
            });
        let variables = if trial.variables.is_empty() { "(none)" } else { &trial.variables };
        figures.into_iter().chain([printable(variables)]).collect()
    });
    page.table([header.to_vec()].into_iter().chain(rows).collect(), 0..3);
}

fn config(page: &mut Page, change: &Change, report: &Report) {
    let Change { name, edit, .. } = change;
    page.heading(name);
    if edit.changed() {
        page.verbatim(&edit.diff, "");
    }
    if let implied @ [_, ..] = report.implied().as_slice() {
        page.paragraph(&format!("Not added, since the default serves: {}.", implied.join(", ")));
    }
    for value in &edit.outside {
        page.verbatim(&value.to_string(), "");
    }
    page.paragraph(&change.outcome(&report.question.runtime.signing_note()));
}
