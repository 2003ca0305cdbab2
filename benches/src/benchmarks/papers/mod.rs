//! Our counts and predictions, beside the figures of the two papers that the tuner builds on.

mod dhanraj;
mod harmony;

use anyhow::Result;
use ringfort_bench::report::Target;

pub fn run() -> Result<Vec<Target>> {
    let mut targets = vec![harmony::microbenchmarks()?];
    harmony::workloads()?;
    targets.extend(dhanraj::order()?);
    dhanraj::sweeps()?;
    Ok(targets)
}
