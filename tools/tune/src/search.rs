//! Finds the best policy.
//!
//! A policy is a way of committing pages (a *mode*), a pool and a limit on kept pages. Keeping more
//! saves time and costs memory, so for any mode and pool the best limit is the highest that memory
//! allows, which bisection finds. The search tries every mode, improves the best policy one setting
//! at a time, and then tries every mode with every size of pool. A replay is abandoned as soon as
//! the least that it can come to is no better than the best.
//!
//! The likeliest candidates come first, and the effort is bounded in proportion to the program's
//! own CPU time, so tuning costs less than recording did. The result depends on nothing but the
//! arguments.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::ops::ControlFlow;

use ringfort_base::Pages;
use ringfort_pages::{Base, Keep, Policy};
use ringfort_sgx_model::Driver;

use crate::bound::Floor;
use crate::replay::{Progress, replay_watched};
use crate::{Goal, Program, ReplayError, Score, Setup, Tally};

/// The steps and faults that may be replayed for each second of the program's CPU time, and for
/// any program however short. One takes from half a microsecond to one.
const WORK_PER_SECOND: f64 = 350_000.0;
const LEAST_WORK: u64 = 700_000;

const KEEP_ALL: Option<Keep> = Some(Keep::Percent(100));
const BATCH: Policy = Policy { batch: true, keep: KEEP_ALL, ..Policy::EDMM };
/// One page to a fault commits only what is used. With nothing kept, no policy has a lower peak;
/// with everything, none adds or removes fewer pages.
const SPARING: Policy = Policy { demand: Some(NonZeroU32::MIN), keep: None, ..BATCH };
const WINDOWS: [u32; 13] = [8, 128, 1, 512, 64, 32, 16, 4, 2, 256, 1024, 2048, 4096];
/// A size that presses against a limit is found to within this.
const GRAIN: Pages = Pages(16);
/// Elsewhere, time changes slowly with the pool, and steps of this part of it are fine enough.
const POOL_STEPS: u64 = 128;
/// A program is small if it never needs more than this added, in all.
const SMALL_PROGRAM: Pages = Pages::mib(128);

/// A policy, and what it does.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    /// The policy.
    pub policy: Policy,
    /// Its replay.
    pub tally: Tally,
}

/// The best policy for `goal`; `static` is among the candidates only if `allow_static`. Of equals,
/// `auto` wins. `on_trial` hears of each policy that is tried.
///
/// # Errors
///
/// The program cannot be replayed.
pub fn search(
    program: &Program,
    goal: &Goal,
    driver: Driver,
    allow_static: bool,
    on_trial: &mut dyn FnMut(Policy),
) -> Result<Choice, ReplayError> {
    let setup = Setup { enclave_size: None, driver };
    let mut in_full = |policy| {
        on_trial(policy);
        crate::replay(program, policy, setup).map(|tally| Choice { policy, tally })
    };
    let auto = in_full(Policy::AUTO)?;
    let largest_pool = largest_pool(program, goal);
    let [none, bare, pooled] = references(largest_pool).map(in_full);
    let (none, bare, pooled) = (none?, bare?, pooled?);
    let mut search = Search {
        program,
        goal,
        setup,
        on_trial,
        largest_pool,
        floor: Floor { keeping_none: none.tally, keeping_all: [bare.tally, pooled.tally] },
        best: auto,
        score: goal.score(&auto.tally),
        tried: HashMap::new(),
        work_left: u64::MAX,
    };
    for choice in [none, bare, pooled, auto] {
        search.consider(choice);
    }
    search.try_all(search.essentials(allow_static));
    search.work_left = LEAST_WORK.max((program.cpu_time.as_secs_f64() * WORK_PER_SECOND) as u64);
    search.explore();
    Ok(search.best)
}

/// The pool that holds the whole program, or as much of it as can be loaded in time.
fn largest_pool(program: &Program, goal: &Goal) -> Pages {
    let (full, costs) = (program.full_pool(), &goal.costs);
    goal.max_startup.map_or(full, |max| {
        let microseconds = max.as_secs_f64() * 1e6 - costs.enclave.middle;
        full.min(Pages((microseconds / costs.eadd.middle) as u64))
    })
}

/// The policies whose replays make a [`Floor`].
fn references(pre: Pages) -> [Policy; 3] {
    [SPARING, keeping_all(SPARING), Policy { pre, ..keeping_all(SPARING) }]
}

/// Every way of committing pages, keeping all that it can. Batches never cost more than they save.
fn modes() -> impl Iterator<Item = Policy> {
    let windows = WINDOWS.map(|len| Policy { demand: NonZeroU32::new(len), ..BATCH });
    [Policy::AUTO, BATCH].into_iter().chain(windows)
}

/// The mode of `policy`, with the same pool.
fn keeping_all(policy: Policy) -> Policy {
    Policy { keep: KEEP_ALL.filter(|_| policy.base != Base::Auto), ..policy }
}

fn keeping(policy: Policy, limit: Pages) -> Policy {
    let implied = limit == Pages::ZERO && policy.base != Base::Auto;
    Policy { keep: (!implied).then_some(Keep::Size(limit)), ..policy }
}

/// What came of a trial.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    /// It would still have been in the running with a lower peak.
    TooLarge,
    /// It won, or lost for another reason than its peak.
    Settled,
}

struct Search<'a> {
    program: &'a Program,
    goal: &'a Goal,
    setup: Setup,
    on_trial: &'a mut dyn FnMut(Policy),
    largest_pool: Pages,
    floor: Floor,
    best: Choice,
    score: Score,
    tried: HashMap<Policy, Verdict>,
    work_left: u64,
}

impl Search<'_> {
    /// The candidates that are tried whatever they cost.
    fn essentials(&self, allow_static: bool) -> Vec<Policy> {
        let pooled = |policy| Policy { pre: self.largest_pool, ..policy };
        let mut policies = vec![pooled(Policy::AUTO), BATCH, pooled(BATCH)];
        policies.extend(allow_static.then_some(Policy::STATIC));
        policies
    }

    fn explore(&mut self) {
        let pools = self.pools();
        for pre in [self.largest_pool, Pages::ZERO] {
            modes().for_each(|mode| self.fit_kept(Policy { pre, ..mode }));
        }
        self.descend(&pools);
        modes().for_each(|mode| self.fit_pool(mode));
        self.descend(&pools);
        // The best pool for one mode need not be near the best for another.
        for &pre in &pools {
            modes().for_each(|mode| self.fit_kept(Policy { pre, ..mode }));
        }
        self.descend(&pools);
        self.keep_less(&pools);
    }

    /// Tries a grid of limits on kept pages, where the highest that fits need not be the best: a
    /// kept page may have to be narrowed for a mapping that never uses it, and the peak does not
    /// always rise with the limit, as bisection assumes. Both effects are worth a few pages, so
    /// they matter only to a small program.
    fn keep_less(&mut self, pools: &[Pages]) {
        let Floor { keeping_none, keeping_all: [bare, _] } = self.floor;
        let narrows = bare.counts.emodpr > keeping_none.counts.emodpr || self.program.warms_up();
        let is_pressed = self.tried.values().any(|&verdict| verdict == Verdict::TooLarge);
        if keeping_none.counts.eaug > SMALL_PROGRAM.0 || !(narrows || is_pressed) {
            return;
        }
        let shares = [5, 15].map(Keep::Percent);
        let limits: Vec<_> = self.halvings().map(Keep::Size).chain(shares).map(Some).collect();
        for pre in [self.best.policy.pre].into_iter().chain(pools.iter().copied()) {
            for &keep in [None].iter().chain(&limits) {
                self.try_all(modes().map(|mode| Policy { pre, keep, ..mode }));
            }
        }
    }

    /// Changes one setting at a time, for as long as that helps.
    fn descend(&mut self, pools: &[Pages]) {
        let mut last = None;
        while last.replace(self.best.policy) != Some(self.best.policy)
            && self.best.policy.base != Base::Static
        {
            let from = self.best.policy;
            self.fit_pool(from);
            for &pre in pools {
                self.fit_kept(Policy { pre, ..from });
            }
            self.refine_pool();
            let pre = self.best.policy.pre;
            modes().for_each(|mode| self.fit_kept(Policy { pre, ..mode }));
        }
    }

    /// Moves the pool's size by ever smaller steps.
    fn refine_pool(&mut self) {
        let most = self.largest_pool;
        let mut step = Pages(most.0.next_power_of_two() / 16);
        while step >= GRAIN.max(Pages(most.0 / POOL_STEPS)) {
            let from = self.best.policy;
            let near = [from.pre.saturating_sub(step), most.min(from.pre + step)];
            self.try_all(near.map(|pre| Policy { pre, ..from }));
            if self.best.policy == from {
                step = Pages(step.0 / 2);
            }
        }
    }

    /// Tries the mode and pool of `policy` with as many kept pages as memory allows.
    fn fit_kept(&mut self, policy: Policy) {
        if self.trial(keeping_all(policy)) == Verdict::TooLarge {
            self.bisect(self.memory_allowed(), |limit| keeping(policy, limit));
        }
    }

    /// Tries the mode of `policy` with as large a pool as memory allows, giving up kept pages for
    /// it if need be.
    fn fit_pool(&mut self, policy: Policy) {
        let most = self.largest_pool;
        for mode in [keeping_all(policy), keeping(policy, Pages::ZERO)] {
            if self.trial(Policy { pre: most, ..mode }) != Verdict::TooLarge {
                return;
            }
            self.bisect(most.min(self.memory_allowed()), |pre| Policy { pre, ..mode });
        }
    }

    /// Closes in on the largest size, up to `most`, whose policy is not too large.
    fn bisect(&mut self, most: Pages, policy: impl Fn(Pages) -> Policy) {
        if self.trial(policy(Pages::ZERO)) == Verdict::TooLarge {
            return;
        }
        let (mut fits, mut too_large) = (0, most.0 / GRAIN.0 + 1);
        while fits + 1 < too_large {
            let middle = fits.midpoint(too_large);
            match self.trial(policy(Pages(middle * GRAIN.0))) {
                Verdict::TooLarge => too_large = middle,
                Verdict::Settled => fits = middle,
            }
        }
    }

    /// A peak beyond which no policy can win, where memory counts at all.
    fn memory_allowed(&self) -> Pages {
        self.best.tally.peak_committed.max(self.goal.max_memory.unwrap_or_default())
    }

    /// Sizes of pool: the largest, tenths of the full one, and powers of two.
    fn pools(&self) -> Vec<Pages> {
        let full = self.program.full_pool();
        let tenths = (0..10).rev().map(|tenth| Pages::mib((full.0 * tenth / 10).div_ceil(256)));
        [self.largest_pool].into_iter().chain(tenths).chain(self.halvings()).collect()
    }

    /// The enclave's size, half of it, and so on.
    fn halvings(&self) -> impl Iterator<Item = Pages> + use<> {
        let size = self.setup.size(self.program, Policy::AUTO);
        let halvings = std::iter::successors(Some(size), |size| Some(Pages(size.0 / 2)));
        halvings.take_while(|&size| size >= GRAIN)
    }

    fn try_all(&mut self, policies: impl IntoIterator<Item = Policy>) {
        for policy in policies {
            self.trial(policy);
        }
    }

    fn trial(&mut self, policy: Policy) -> Verdict {
        if let Some(&verdict) = self.tried.get(&policy) {
            return verdict;
        }
        if self.work_left == 0 {
            return Verdict::Settled;
        }
        (self.on_trial)(policy);
        let mut last = Tally::default();
        let observer = |Progress { at_best, work }| {
            last = at_best;
            if !self.program.warms_up() {
                self.floor.raise(&mut last.counts, policy);
            }
            self.work_left = self.work_left.saturating_sub(work);
            let hopeful = self.work_left > 0 && self.goal.score(&last) < self.score;
            if hopeful { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        // The program has been replayed in full, so only a pool that is too large can fail now.
        match replay_watched(self.program, policy, self.setup, observer) {
            Ok(Some(tally)) => self.consider(Choice { policy, tally }),
            _ => self.judge(policy, last),
        }
    }

    /// Takes a finished replay as the best, if it is.
    fn consider(&mut self, choice: Choice) -> Verdict {
        let score = self.goal.score(&choice.tally);
        if score < self.score {
            (self.best, self.score) = (choice, score);
        }
        self.judge(choice.policy, choice.tally)
    }

    fn judge(&mut self, policy: Policy, at_best: Tally) -> Verdict {
        let peak_committed = at_best.peak_committed.min(self.best.tally.peak_committed);
        let hopeful = self.goal.score(&Tally { peak_committed, ..at_best }) < self.score;
        let verdict = if hopeful { Verdict::TooLarge } else { Verdict::Settled };
        self.tried.insert(policy, verdict);
        verdict
    }
}

#[cfg(test)]
#[path = "../tests/support/mod.rs"]
mod support;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(support::config(2))]

        #[test]
        fn no_replay_ends_better_than_its_bound(
            recording in support::programs(),
            pre in prop_oneof![Just(0), 0..5000u64].prop_map(Pages),
            limit in (0..500u64).prop_map(Pages),
            driver in prop_oneof![Just(Driver::Stock), Just(Driver::Batch)],
        ) {
            let (program, goal) = (Program::new(&[recording]).unwrap(), Goal::default());
            let setup = Setup { enclave_size: None, driver };
            let tally = |policy| crate::replay(&program, policy, setup).unwrap();
            let [keeping_none, bare, pooled] = references(pre.min(program.full_pool())).map(tally);
            let floor = Floor { keeping_none, keeping_all: [bare, pooled] };
            let pooled = modes().chain([Policy::EDMM]).map(|mode| Policy { pre, ..mode });
            for policy in pooled.flat_map(|all| [all, keeping(all, limit)]).chain([Policy::STATIC]) {
                let end = tally(policy).counts;
                let check = |Progress { at_best: Tally { counts: mut least, .. }, .. }| {
                    floor.raise(&mut least, policy);
                    let time = |counts| goal.costs.total_ms(counts).middle;
                    let sound = time(&least) <= time(&end) + 1e-9 && least.eaug <= end.eaug;
                    assert!(sound, "{policy}: {least:?} is above {end:?}");
                    ControlFlow::Continue(())
                };
                replay_watched(&program, policy, setup, check).unwrap();
            }
        }
    }
}
