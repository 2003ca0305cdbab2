//! Bugs planted in copies of the RTL. Each must make the run beside the reference fail.

use ringfort_hw::Design;
use ringfort_hw::engine::design;

use super::lockstep::run_each_episode;
use super::pair::Pair;
use crate::support::{Bug, bugs, fails};

const NO_TAG_CHECK: Bug = ("rf_mmt_slot.sv", "error_q || mac_hash != tag_o", "error_q");

/// The control of the attacks.
pub fn without_the_tag_check() -> Design {
    let (file, right, wrong) = NO_TAG_CHECK;
    design().plant(file, right, wrong)
}

const BUGS: &[Bug] = &[
    NO_TAG_CHECK,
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
    ("rf_mmt_front.sv", "has_data_q && !d_denied_o", "has_data_q"),
    // The hole is a page too long.
    ("rf_mmt_mode.sv", "offset < hole_size_q", "offset <= hole_size_q"),
];

#[test]
fn a_planted_bug_fails_the_run() {
    for (file, right, wrong) in bugs(BUGS) {
        let mut pair = Pair::new(&design().plant(file, right, wrong));
        assert!(fails(|| run_each_episode(&mut pair)), "`{right}` is untested");
    }
}
