//! Whether the advised sizes start every time, and are no larger than they must be.

use anyhow::Result;
use ringfort_base::Pages;
use ringfort_bench::report::{Table, Target, mib};
use ringfort_bench::{Scale, Workload, workloads};
use ringfort_config::{Config, Limits, Runtime};
use ringfort_tune::stock::{Draws, Margin, Plans, fit};
use ringfort_tune::{Goal, Program, Severity, confinement, judge};

use crate::subject::Subject;

/// The tuner draws its own layouts from another seed.
const DRAWS: Draws = Draws { count: Some(1000), seed: 1 };

/// The layouts that fail at the advised size, and at half of it with the margin set aside.
fn failures(program: &Program, runtime: Runtime, limits: &Limits) -> (u32, u32) {
    let half = Limits { memory: Pages(limits.memory.0 / 2), ..*limits };
    let failed = |limits, margin| fit(program, runtime, limits, margin, DRAWS).failed;
    (failed(limits, Margin::NONE), failed(&half, Margin::default()))
}

/// Does what `ringfort verify` does, with a manifest that has `limits`.
fn verifies(workload: &Workload, limits: &Limits) -> Result<bool> {
    let runtime = Runtime::Gramine;
    let manifest =
        Config::parse("app.manifest", runtime.snippet(limits).as_bytes(), Some(runtime))?;
    let variant = &manifest.variants()[0];
    let run = workload.build(Scale::FULL)?.run_confined(confinement(runtime, variant))?;
    let findings = judge(&run, runtime, variant)?;
    for finding in findings.iter().filter(|finding| finding.severity < Severity::Note) {
        eprintln!("{}: {}: {}", workload.name, finding.severity, finding.message);
    }
    Ok(findings.iter().all(|finding| finding.severity != Severity::Error))
}

pub fn run() -> Result<Vec<Target>> {
    let mut table = Table::new([
        "Workload",
        "Touched, MiB",
        "Needed, MiB",
        "Size",
        "Layouts that fit",
        "At half the size",
        "Verify",
        "EDMM",
    ]);
    let (mut unfit, mut oversized, mut unverified) = (0, 0, 0);
    for workload in workloads() {
        let program = Subject::new(workload)?.program;
        for runtime in Runtime::ALL {
            let plans = Plans::new(&program, runtime, Margin::default());
            let (fixed, chosen) = (plans.fixed.limits, plans.chosen(&Goal::default(), None).limits);
            let (failed, half_failed) = failures(&program, runtime, &fixed);
            unfit += failed + fit(&program, runtime, &chosen, Margin::NONE, DRAWS).failed;
            oversized += u32::from(half_failed == 0);
            if runtime == Runtime::Gramine {
                let passed =
                    verifies(workload, &fixed)? && (!chosen.edmm || verifies(workload, &chosen)?);
                unverified += u32::from(!passed);
                table.row([
                    workload.name.into(),
                    mib(program.peaks.touched),
                    mib(plans.sizing.needed()),
                    fixed.memory.to_string(),
                    (1000 - failed).to_string(),
                    (1000 - half_failed).to_string(),
                    if passed { "passes" } else { "fails" }.into(),
                    if chosen.edmm { "on" } else { "off" }.into(),
                ]);
            }
        }
    }
    println!("{table}");
    Ok(vec![
        Target::at_most("Layouts that fail at an advised size, six runtimes", unfit.into(), 0.0),
        Target::at_most("Advised sizes whose half has the margin too", oversized.into(), 0.0),
        Target::at_most(
            "Workloads that fail verify under Gramine's limits",
            unverified.into(),
            0.0,
        ),
    ])
}
