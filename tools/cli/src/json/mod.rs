//! The JSON documents. Scripts rely on these names: add to them, and never change one.
//! `docs/commands.md` describes each.

mod tree;

use anyhow::Result;
use ringfort_config::{Limits, Runtime};
use ringfort_record::{LimitHit, LimitKind, Peaks};
use ringfort_tune::stock::Plan;
use ringfort_tune::{Estimate, Finding, Goal, Library, Tally, Worth};
use serde_json::{Map, Value, json};

pub use self::tree::comparison;
use crate::output::Output;
use crate::report::{Change, Report, Trial};

const FORMAT: u32 = 1;

/// Writes `document`, an object, if the user asked for it.
pub fn write(output: Option<&Output>, document: impl FnOnce() -> Value) -> Result<()> {
    let Some(output) = output else { return Ok(()) };
    output.write(format!("{:#}\n", joined(json!({ "format": FORMAT }), document())).as_bytes())
}

pub fn replay(results: &[crate::text::Replayed], goal: &Goal, findings: &[Finding]) -> Value {
    let results = results.iter().map(|result| {
        let own = json!({ "policy": result.policy, "enclave_size_bytes": result.size.bytes() });
        joined(own, tally(&result.tally, goal))
    });
    json!({ "results": results.collect::<Value>(), "findings": findings })
}

pub fn tune(report: &Report) -> Value {
    let Report { question, advice, .. } = report;
    let (goal, sizing, fit) = (&question.goal, advice.plans.sizing, advice.plans.fit);
    let plan = |plan: Plan| {
        let settings = settings(question.runtime, &plan.limits);
        joined(json!({ "edmm": plan.limits.edmm, "settings": settings }), tally(&plan.tally, goal))
    };
    let policies = report.policies().into_iter().map(|(choice, _)| {
        joined(json!({ "policy": choice.policy.to_string() }), tally(&choice.tally, goal))
    });
    json!({
        "runtime": question.runtime.name(),
        "program": program(&report.program(), advice.program.peaks),
        "impact_score": advice.program.impact_score,
        "policy": advice.choice.policy.to_string(),
        "settings": settings(question.runtime, &advice.plan.limits),
        "findings": report.findings,
        "sizing": {
            "reserved_bytes": sizing.reserved.bytes(),
            "holes_bytes": sizing.holes.bytes(),
            "aslr_bytes": sizing.aslr.bytes(),
            "runtime_bytes": sizing.runtime.bytes(),
            "margin_bytes": sizing.margin.bytes(),
            "needed_bytes": sizing.needed().bytes(),
            "layouts": fit.layouts,
        },
        "costs": report.profile,
        "choices": ([Some(advice.fixed), advice.dynamic].into_iter().flatten().map(plan).collect::<Value>()),
        "policies": policies.collect::<Value>(),
        "library": advice.library.as_ref().map(|it| library(it, goal)),
        "config": report.change.as_ref().map(change),
        "trials": report.trials.iter().map(|each| trial(each, goal)).collect::<Value>(),
    })
}

/// What `tune` gives when a run failed: its measurements, and no advice.
pub fn failed_tune(runtime: Runtime, name: &str, peaks: Peaks, findings: &[Finding]) -> Value {
    json!({
        "runtime": runtime.name(),
        "program": program(name, peaks),
        "impact_score": null,
        "policy": null,
        "settings": {},
        "findings": findings,
    })
}

pub fn check(runtime: Runtime, findings: &[Finding]) -> Value {
    json!({ "runtime": runtime.name(), "findings": findings })
}

pub fn verify(runtime: Runtime, status: u8, hits: &[LimitHit], findings: &[Finding]) -> Value {
    let hits = hits.iter().map(|hit| {
        json!({ "limit": limit_name(hit.limit()), "program": hit.program, "count": hit.count })
    });
    joined(
        check(runtime, findings),
        json!({ "status": status, "limits_hit": hits.collect::<Value>() }),
    )
}

fn limit_name(limit: LimitKind) -> &'static str {
    match limit {
        LimitKind::AddressSpace => "address-space",
        LimitKind::Stack => "stack",
        LimitKind::Brk => "brk",
        LimitKind::Threads => "threads",
        LimitKind::Mremap => "mremap",
    }
}

fn program(name: &str, peaks: Peaks) -> Value {
    json!({
        "name": name,
        "peak_mapped_bytes": peaks.mapped.bytes(),
        "peak_touched_bytes": peaks.touched.bytes(),
        "peak_threads": peaks.threads,
        "peak_processes": peaks.processes,
    })
}

fn settings(runtime: Runtime, limits: &Limits) -> Map<String, Value> {
    runtime.settings(limits).into_iter().map(|(key, value)| (key.into(), json!(value))).collect()
}

fn tally(tally: &Tally, goal: &Goal) -> Value {
    let counts = &tally.counts;
    json!({
        "eadd": counts.eadd,
        "eaug": counts.eaug,
        "eremove": counts.eremove,
        "page_faults": counts.page_faults(),
        "aex": counts.aex,
        "eenter": counts.eenter,
        "eexit": counts.eexit,
        "peak_committed_bytes": tally.peak_committed.bytes(),
        "peak_committed_anonymous_bytes": tally.peak_anonymous.bytes(),
        "load_ms": time(goal.load_ms(tally)),
        "run_ms": time(goal.run_ms(tally)),
    })
}

fn library(library: &Library, goal: &Goal) -> Value {
    let own = json!({
        "name": library.route.library(),
        "policy": library.best.policy.to_string(),
        "recommended": library.worth == Worth::Recommended,
    });
    joined(own, tally(&library.best.tally, goal))
}

fn change(change: &Change) -> Value {
    json!({
        "changed": change.edit.changed(),
        "written": change.written,
        "diff": change.edit.diff,
        "outside": change.edit.outside,
    })
}

fn trial(trial: &Trial, goal: &Goal) -> Value {
    let result = trial.result.as_ref();
    json!({
        "variables": trial.variables,
        "cpu_seconds": result.map(|result| result.cpu_seconds),
        "needed_bytes": result.map(|result| result.needed.bytes()),
        "total_ms": result.map(|result| time(goal.total_ms(&result.plan.tally))),
    })
}

/// To the microsecond.
fn time(Estimate { low, middle, high }: Estimate) -> Value {
    [low, middle, high].map(|ms| (ms * 1e3).round() / 1e3).into()
}

/// The fields of two objects.
fn joined(first: Value, second: Value) -> Value {
    let fields = [first, second].into_iter().filter_map(|object| match object {
        Value::Object(fields) => Some(fields),
        _ => None,
    });
    Value::Object(fields.flatten().collect())
}
