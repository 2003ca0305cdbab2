//! Runs each target in `fuzz/` for a fixed time.

use std::num::NonZeroU32;

use anyhow::Result;
use ringfort_tests::cache::{self, Key};
use xshell::cmd;

use crate::workspace::Workspace;

/// How long a target runs unless the caller says otherwise.
pub const SECONDS: NonZeroU32 = NonZeroU32::new(20).unwrap();

const CARGO_FUZZ: &str = "cargo-fuzz@0.13.2";

/// Stops at the first input that crashes or hangs a target, and leaves it in `fuzz/artifacts`.
pub fn run(workspace: &Workspace, seconds: NonZeroU32) -> Result<()> {
    let sh = &workspace.shell;
    let tool = cache::get_or_build("cargo-fuzz", &Key::default().with(CARGO_FUZZ), |root| {
        let install = cmd!(sh, "cargo install --locked --debug --root {root} {CARGO_FUZZ}");
        Ok(install.env_remove("CARGO_TARGET_DIR").run()?)
    })?;
    let cargo_fuzz = tool.join("bin/cargo-fuzz");

    for target in cmd!(sh, "{cargo_fuzz} list").read()?.lines() {
        // libFuzzer adds its finds to the first folder, and only reads the second.
        let corpus = sh.create_dir(format!("fuzz/corpus/{target}"))?;
        // The parsers are safe Rust, so a sanitizer would add little but a need for nightly.
        cmd!(sh, "{cargo_fuzz} run --sanitizer=none {target} {corpus} fuzz/seeds/{target} --")
            .args([&format!("-max_total_time={seconds}"), "-timeout=10"])
            .args(["-verbosity=0", "-print_funcs=0", "-print_final_stats=1"])
            .run()?;
    }
    Ok(())
}
