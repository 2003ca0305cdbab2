//! A spy on one core tries to learn which line of a table a victim on another has used.
//!
//! The spy sees only how long its own requests take, to the cycle and with no noise.

use std::cmp::Reverse;

use fastrand::Rng;
use ringfort_hw::Design;
use ringfort_hw::cache::{self, Driver, Op};
use ringfort_hw::rig::Timing;
use ringfort_hw_model::cache::{Geometry, LINE};

use super::isolation::{FILLS_SHARED_WAYS, HITS_ANYWHERE, UNLOCK_KEEPS_LINES, planted};

const VICTIM: usize = 0;
const SPY: usize = 1;
const SECRETS: u64 = 16;
const WAYS: u64 = Geometry::PENGLAI.ways as u64;
const LATENCY: u64 = 40;

/// The victim's table has a line in each of the first sets. The spy may read it too.
fn table(index: u64) -> u64 {
    index * LINE
}

/// The spy's own lines, which compete with that line of the table.
fn rival(index: u64, n: u64) -> u64 {
    table(index) + (n + 1) * Geometry::PENGLAI.sets as u64 * LINE
}

#[derive(Clone, Copy, Debug)]
enum Attack {
    /// Fills each set, and looks for the one that has lost a line.
    PrimeAndProbe,
    /// Evicts the table, and looks for the line that has come back.
    EvictAndReload,
}

/// When the spy acts, relative to the victim's sensitive section.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    During,
    BeforeAndAfter,
}

impl Attack {
    fn prepare(rtl: &mut Driver, ways: u64) {
        for index in 0..SECRETS {
            for n in 0..ways {
                rtl.time(SPY, Op::Read(rival(index, n)));
            }
        }
    }

    fn guess(self, rtl: &mut Driver, ways: u64) -> Option<u64> {
        let mut time = |address| rtl.time(SPY, Op::Read(address));
        match self {
            // Newest first, so that the probe does not evict what it has yet to read.
            Self::PrimeAndProbe => (0..SECRETS)
                .max_by_key(|&index| (0..ways).rev().map(|n| time(rival(index, n))).sum::<u64>()),
            Self::EvictAndReload => (0..SECRETS).max_by_key(|&index| Reverse(time(table(index)))),
        }
    }

    /// How many of the trials' secrets the spy guesses.
    fn score(self, design: &Design, moment: Moment, locks: bool) -> u64 {
        let mut rtl = Driver::new(design, Timing::Steady(LATENCY)).unwrap();
        // The spy knows of the lock, and does not thrash the ways that are left to it.
        let ways = WAYS - u64::from(locks && moment == Moment::During);
        let command = |rtl: &mut Driver, op| locks.then(|| rtl.time(VICTIM, op));
        let score = score(|secret| {
            if moment == Moment::During {
                command(&mut rtl, Op::Lock(1));
                Self::prepare(&mut rtl, ways);
                rtl.time(VICTIM, Op::Read(table(secret)));
                let guess = self.guess(&mut rtl, ways);
                command(&mut rtl, Op::Unlock);
                guess
            } else {
                Self::prepare(&mut rtl, ways);
                command(&mut rtl, Op::Lock(1));
                rtl.time(VICTIM, Op::Read(table(secret)));
                command(&mut rtl, Op::Unlock);
                self.guess(&mut rtl, ways)
            }
        });
        println!("{self:?}, {moment:?}, locks: {locks}: {score} of {}", trials());
        score
    }
}

fn trials() -> u64 {
    if ringfort_tests::full() { 1600 } else { 48 }
}

fn score(mut guess: impl FnMut(u64) -> Option<u64>) -> u64 {
    let mut rng = Rng::with_seed(3);
    let secrets = (0..trials()).map(|_| rng.u64(..SECRETS));
    secrets.filter(|&secret| guess(secret) == Some(secret)).count() as u64
}

/// Whether blind guesses could score this: it is within three standard deviations of their mean.
fn is_chance(score: u64) -> bool {
    let (trials, odds) = (trials() as f64, 1.0 / SECRETS as f64);
    (score as f64 - trials * odds).abs() <= 3.0 * (trials * odds * (1.0 - odds)).sqrt()
}

fn assert_that_locking_defeats(attack: Attack, moment: Moment) {
    assert_eq!(attack.score(&cache::design(), moment, false), trials());
    assert!(is_chance(attack.score(&cache::design(), moment, true)));
}

#[test]
fn locking_defeats_prime_and_probe() {
    assert_that_locking_defeats(Attack::PrimeAndProbe, Moment::During);
}

#[test]
fn locking_defeats_reloading_a_shared_line() {
    assert_that_locking_defeats(Attack::EvictAndReload, Moment::During);
}

#[test]
fn an_unlock_leaves_nothing_to_probe_or_reload() {
    assert_that_locking_defeats(Attack::PrimeAndProbe, Moment::BeforeAndAfter);
    assert_that_locking_defeats(Attack::EvictAndReload, Moment::BeforeAndAfter);
}

/// The last two are a lock that only stops evictions.
#[test]
fn each_attack_beats_a_lock_that_lacks_its_defence() {
    if !ringfort_tests::full() {
        return;
    }
    for (leak, attack, moment) in [
        (FILLS_SHARED_WAYS, Attack::PrimeAndProbe, Moment::During),
        (HITS_ANYWHERE, Attack::EvictAndReload, Moment::During),
        (UNLOCK_KEEPS_LINES, Attack::EvictAndReload, Moment::BeforeAndAfter),
    ] {
        assert!(attack.score(&planted(leak), moment, true) > trials() / 2, "{leak:?}");
    }
}

/// Here the secret is how many lines the victim writes. The spy times the unlock, as a host can
/// time a switch, and has first timed one of its own for each secret.
#[test]
fn an_unlock_takes_a_fixed_time_unless_memory_overruns_its_slot() {
    let score_at = |latency| {
        let mut rtl = Driver::new(&cache::design(), Timing::Steady(latency)).unwrap();
        let mut section = |core, lines| {
            rtl.time(core, Op::Lock(1));
            for index in 0..lines {
                rtl.time(core, Op::Write(table(index), 1, 0xff));
            }
            rtl.time(core, Op::Unlock)
        };
        let known: Vec<_> = (0..SECRETS).map(|lines| section(SPY, lines)).collect();
        let score = score(|secret| {
            let seen = section(VICTIM, secret);
            (0..SECRETS).min_by_key(|&lines| known[lines as usize].abs_diff(seen))
        });
        println!("Timing the unlock, latency {latency}: {score} of {}", trials());
        score
    };
    // A slot of 64 cycles holds eight words, two cycles of the cache's own, and this latency.
    assert!(is_chance(score_at(54)));
    assert_eq!(score_at(55), trials());
}
