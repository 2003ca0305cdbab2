//! The pages. Each is one file that loads nothing and runs no script.
//!
//! The templates escape every value, and a page's own policy forbids every request, so a name
//! that a user chose can only ever be text.

mod bars;
mod charts;
mod plot;
mod tree;

use anyhow::Result;
use minijinja::{Environment, UndefinedBehavior};
use ringfort_tune::human;
use serde_json::{Value, json};

pub use self::tree::comparison;
use crate::report::{Change, Report};
use crate::text;

const STYLE: &str = include_str!("report.css");

pub fn render(report: &Report) -> Result<String> {
    let Report { advice, question, .. } = report;
    let (peaks, runtime) = (advice.program.peaks, question.runtime);
    let offer = text::Offer::new(report);
    let context = json!({
        "program": report.program(),
        "runs": text::runs(report),
        "runtime": runtime.title(),
        "touched": human(peaks.touched),
        "mapped": human(peaks.mapped),
        "needed": human(advice.plans.sizing.needed()),
        "impact": format!("{:.2}", advice.program.impact_score),
        "verdict": report.verdict(),
        "snippet": runtime.snippet(&advice.plan.limits),
        "policy": advice.choice.policy.to_string(),
        "saving": report.saving(),
        "library": offer.as_ref().map(|offer| {
            json!({ "title": offer.title, "verdict": offer.verdict, "snippet": offer.snippet })
        }),
        "method": text::method(question.driver, &report.profile),
        "memory": charts::memory(report),
        "size": charts::size(report),
        "curve": charts::static_curve(report)?,
        "choices": charts::choices(report, offer.as_ref()),
        "working_set": charts::working_set(report),
        "findings": report.findings,
        "change": report.change.as_ref().map(|it| change(it, &runtime.signing_note())),
    });
    page("report.html", include_str!("report.html"), &context)
}

/// The name's ending is what turns escaping on.
fn page(name: &str, template: &str, context: &Value) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.add_global("style", STYLE);
    templates.add_template("layout.html", include_str!("layout.html"))?;
    templates.add_template("parts.html", include_str!("parts.html"))?;
    Ok(templates.render_named_str(name, template, context)? + "\n")
}

fn change(change: &Change, signing_note: &str) -> Value {
    // A unified diff starts with two lines that name the file.
    let lines = change.edit.diff.lines().skip(2).map(|line| {
        let kind = match line.chars().next() {
            Some('+') => "added",
            Some('-') => "removed",
            Some('@') => "place",
            _ => "same",
        };
        json!({ "kind": kind, "text": line })
    });
    json!({
        "name": change.name,
        "lines": lines.collect::<Value>(),
        "outside": change.edit.outside.iter().map(ToString::to_string).collect::<Value>(),
        "outcome": change.outcome(signing_note),
    })
}
