//! Bugs planted in copies of the RTL. Each must make the run beside the reference fail.

use std::panic::{self, AssertUnwindSafe};

use ringfort_hw::Design;
use ringfort_hw::engine::design;

use super::lockstep::run_each_episode;
use super::pair::Pair;

/// Also the control of the attacks.
pub fn without_the_tag_check() -> Design {
    design().plant("rf_mmt_slot.sv", "error_q || mac_hash != tag_o", "error_q")
}

/// A file, its text, and what replaces that. Each takes a build, so the quick run has none.
const BUGS: &[(&str, &str, &str)] = &[
    // The extra counter is taken from a child that has used it.
    ("rf_mmt_advance.sv", "(owner == child_i[4:0] || extra == '0)", "1'b1"),
    // An overflow reseals only half of a page.
    ("rf_mmt_walk.sv", "{on_data, 5'b11111}", "6'b011111"),
    // A tag does not cover the local counter.
    ("rf_mmt_slot.sv", "{26'b0, counter_i.minor}", "64'b0"),
    // A changed root is not written back.
    ("rf_mmt_control.sv", "changed ? Unmount : Mount", "Mount"),
    // The clock does not spare a root that was used.
    ("rf_mmt_mounts.sv", "used_q | match", "used_q"),
    // A failed check does not lock the engine.
    ("rf_mmt_anchor.sv", "if (tampered_i)", "if (1'b0)"),
    // Back-pressure is ignored.
    ("rf_mmt_port.sv", "!a_valid_o || a_ready_i", "1'b1"),
    // Data that failed its check is shown.
    ("rf_mmt_front.sv", "is_get_q && !d_denied_o", "is_get_q"),
    // The hole is a page too long.
    ("rf_mmt_mode.sv", "offset < hole_size_q", "offset <= hole_size_q"),
];

fn assert_fails(design: &Design, what: &str) {
    let mut pair = Pair::new(design);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| run_each_episode(&mut pair)));
    assert!(outcome.is_err(), "the run passes with a bug in {what}");
}

#[test]
fn a_planted_bug_fails_the_run() {
    assert_fails(&without_the_tag_check(), "the tag check");
    for (file, right, wrong) in BUGS.iter().filter(|_| ringfort_tests::full()) {
        assert_fails(&design().plant(file, right, wrong), file);
    }
}
