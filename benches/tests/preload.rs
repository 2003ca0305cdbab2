//! Real programs give the same results with the preload library serving them, at a small scale.

use anyhow::Result;
use ringfort_bench::{Scale, preloading, workload};
use serde_json::Value;

#[test]
fn every_runtime_gives_the_same_results() -> Result<()> {
    let scale = Scale::percent(if ringfort_tests::full() { 50 } else { 2 });
    for name in ["gcbench", "rbench", "redis", "node", "java", "sqlite"] {
        let (program, stats) = (workload(name)?.build(scale)?, tempfile::NamedTempFile::new()?);
        let ours = program.observe(&[preloading(), ("RINGFORT_STATS", stats.path().into())])?;
        // Redis prints a log. Its client checks every answer.
        if name != "redis" {
            assert!(!ours.printed.is_empty(), "{name}");
            assert_eq!(ours.printed, program.observe(&[])?.printed, "{name}");
        }
        let lines = std::fs::read_to_string(stats.path())?;
        let last: Value = serde_json::from_str(lines.lines().last().expect(name))?;
        // Its jemalloc maps without reserving, which is passed on.
        let counter = if name == "redis" { "bypassed_bytes" } else { "peak_bytes" };
        assert!(last[counter].as_u64() > Some(1 << 20), "{name}: {last}");
    }
    Ok(())
}
