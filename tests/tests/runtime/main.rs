//! The runtime and `paged` in whole programs: threads, signals, fork, tampering and options.

mod backing;
mod heap;
mod options;
mod threads;
mod tree;

use ringfort_tests::{Build, Run};

fn build(source: &str) -> Build {
    Build::c(source).source("check.h", include_str!("check.h")).flags([
        "-O2",
        "-pthread",
        "-D_GNU_SOURCE",
    ])
}

#[track_caller]
fn assert_stopped(run: &Run, message: &str) {
    assert!(
        !run.status.success() && run.stderr.contains(message),
        "{}: {}",
        run.status,
        run.stderr
    );
}
