//! No attack on the cache's state can work, if a core sees the same whatever another does.
//!
//! A victim and a spy read and write the same lines at random, and the victim locks and unlocks
//! around its turns. One of the two then runs another program, and the other must not notice.

use fastrand::Rng;
use ringfort_hw::Design;
use ringfort_hw::cache::{self, Driver, Op};
use ringfort_hw::rig::Timing;
use ringfort_hw_model::cache::{Geometry, LINE};

use crate::support::Bug;

const VICTIM: usize = 0;
const SPY: usize = 1;
/// Enough sensitive sections for each planted leak to show.
const FEW_SECTIONS: u32 = 10;

pub const FILLS_SHARED_WAYS: &[Bug] = &[("rf_cache_locks.sv", "holds_lock ? own : free", "free")];
pub const HITS_ANYWHERE: &[Bug] = &[("rf_cache.sv", "= copies & partition;", "= copies;")];
pub const UNLOCK_KEEPS_LINES: &[Bug] =
    &[("rf_cache.sv", "tag_we = way_q;", "if (op_q == rf_cache_pkg::OpLock) tag_we = way_q;")];
const UNLOCK_HURRIES: &[Bug] = &[("rf_cache.sv", "if (slot_over)", "if (1'b1)")];
const DIRTIES_EVERY_COPY: &[Bug] = &[("rf_cache.sv", "tag_we    = hits;", "tag_we = copies;")];
const AGES_EVERY_COPY: &[Bug] = &[("rf_cache.sv", "used = hits;", "used = copies;")];
/// The set's oldest way goes if it is the partition's, and otherwise the partition's first.
const SHARES_AGES: &[Bug] = &[
    ("rf_cache_lru.sv", "(older_than_i & partition_i)", "older_than_i"),
    ("rf_cache_lru.sv", "empty : oldest;", "empty : |oldest ? oldest : partition_i;"),
];

pub fn planted(leak: &[Bug]) -> Design {
    leak.iter()
        .fold(cache::design(), |design, (file, right, wrong)| design.plant(file, right, wrong))
}

/// The cycles of each request, for the victim and for the spy, whose programs have these seeds.
fn times(design: &Design, locks: bool, sections: u32, seeds: [u64; 2]) -> [Vec<u64>; 2] {
    let Geometry { ways, sets, .. } = Geometry::PENGLAI;
    let mut rtl = Driver::new(design, Timing::Steady(4)).unwrap();
    let (mut schedule, mut programs) = (Rng::with_seed(0), seeds.map(Rng::with_seed));
    let mut times = [Vec::new(), Vec::new()];
    let mut access = |rtl: &mut Driver, core: usize| {
        let program = &mut programs[core];
        let address = (program.usize(..ways + 2) * sets + program.usize(..2)) as u64 * LINE;
        let op = if program.bool() { Op::Read(address) } else { Op::Write(address, 1, 0xff) };
        rtl.time(core, op)
    };
    for _ in 0..sections {
        let wanted = schedule.usize(1..ways);
        if locks {
            // A lock's time depends on the shared lines, so it is the spy's to see.
            times[SPY].push(rtl.time(VICTIM, Op::Lock(wanted)));
        }
        for _ in 0..150 {
            let core = schedule.usize(..2);
            times[core].push(access(&mut rtl, core));
        }
        if locks {
            let unlock = rtl.time(VICTIM, Op::Unlock);
            times[VICTIM].push(unlock);
            times[SPY].push(unlock);
        }
        times[SPY].extend((0..50).map(|_| access(&mut rtl, SPY)));
    }
    times
}

/// Whether `observer` notices a change of the other core's program.
fn notices(observer: usize, design: &Design, locks: bool, sections: u32) -> bool {
    let seen = |other| {
        let seeds = [VICTIM, SPY].map(|core| if core == observer { 1 } else { other });
        times(design, locks, sections, seeds)[observer].clone()
    };
    seen(2) != seen(3)
}

#[test]
fn only_without_a_lock_does_either_core_notice_the_other() {
    let sections = if ringfort_tests::full() { 500 } else { FEW_SECTIONS };
    for observer in [VICTIM, SPY] {
        assert!(!notices(observer, &cache::design(), true, sections));
        assert!(notices(observer, &cache::design(), false, FEW_SECTIONS));
    }
}

#[test]
fn each_planted_leak_is_noticed() {
    if !ringfort_tests::full() {
        return;
    }
    for leak in [
        FILLS_SHARED_WAYS,
        HITS_ANYWHERE,
        UNLOCK_KEEPS_LINES,
        UNLOCK_HURRIES,
        DIRTIES_EVERY_COPY,
        AGES_EVERY_COPY,
        SHARES_AGES,
    ] {
        assert!(
            notices(SPY, &planted(leak), true, FEW_SECTIONS),
            "the spy sees nothing of {leak:?}"
        );
    }
}
