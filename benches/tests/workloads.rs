//! Every workload builds, passes its own checks and is recorded truly, at a small scale.

use anyhow::Result;
use ringfort_base::Pages;
use ringfort_bench::{Scale, workload, workloads};

const SMALL: Scale = Scale::percent(2);

/// Some kernels update their count in batches, which at this scale can exceed 5% of a peak.
const SLACK: Pages = Pages(64);

#[test]
fn every_recorded_peak_agrees_with_the_kernel() -> Result<()> {
    let mut wrong = Vec::new();
    for workload in workloads() {
        let recorded = workload.build(SMALL)?.record()?;
        let (ours, kernels) = (recorded.recording.peaks().touched, recorded.kernel_peak_anonymous);
        if ours == Pages(0) || ours.0.abs_diff(kernels.0) > (kernels.0 / 20).max(SLACK.0) {
            wrong.push(format!("{}: recorded {ours}, but the kernel saw {kernels}", workload.name));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    Ok(())
}

#[test]
fn a_program_and_a_server_run_without_the_recorder() -> Result<()> {
    for name in ["harmony-sp", "redis"] {
        workload(name)?.build(SMALL)?.run_native()?;
    }
    Ok(())
}

#[test]
fn a_recording_is_reused_until_another_is_asked_for() -> Result<()> {
    // At a scale of its own, so that no other test replaces the recording.
    let build = || workload("harmony-sf")?.build(Scale::percent(1));
    let first = build()?.record()?.recording;
    assert_eq!(build()?.recorded()?.recording, first);
    assert_ne!(build()?.record()?.recording, first);
    Ok(())
}
