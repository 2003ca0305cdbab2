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
/// any program however short. One takes about half a microsecond.
const WORK_PER_SECOND: f64 = 500_000.0;
const LEAST_WORK: u64 = 1_000_000;

const KEEP_ALL: Option<Keep> = Some(Keep::Percent(100));
const BATCH: Policy = Policy { batch: true, keep: KEEP_ALL, ..Policy::EDMM };
/// One page to a fault commits only what is used. With nothing kept, no policy has a lower peak;
/// with everything, none adds or removes fewer pages.
const SPARING: Policy = Policy { demand: Some(NonZeroU32::MIN), keep: None, ..BATCH };
const WINDOWS: [u32; 13] = [512, 64, 8, 1, 4096, 2048, 1024, 256, 128, 32, 16, 4, 2];
/// Sizes are chosen to within this.
const GRAIN: Pages = Pages(16);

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
    let (none, all) = (in_full(SPARING)?, in_full(keeping_all(SPARING))?);
    let mut search = Search {
        program,
        goal,
        setup,
        on_trial,
        floor: Floor { keeping_none: none.tally.counts, keeping_all: all.tally.counts },
        best: auto,
        score: goal.score(&auto.tally),
        tried: HashMap::new(),
        work_left: u64::MAX,
    };
    search.consider(none);
    search.consider(all);
    search.try_all(search.essentials(allow_static));
    search.work_left = LEAST_WORK.max((program.cpu_time.as_secs_f64() * WORK_PER_SECOND) as u64);
    search.explore();
    Ok(search.best)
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
    floor: Floor,
    best: Choice,
    score: Score,
    tried: HashMap<Policy, Verdict>,
    work_left: u64,
}

impl Search<'_> {
    /// The candidates that are tried whatever they cost.
    fn essentials(&self, allow_static: bool) -> Vec<Policy> {
        let pooled = |policy| Policy { pre: self.largest_pool(), ..policy };
        let mut policies = vec![pooled(Policy::AUTO), BATCH, pooled(BATCH)];
        policies.extend(allow_static.then_some(Policy::STATIC));
        policies
    }

    fn explore(&mut self) {
        let pools = self.pools();
        modes().for_each(|mode| self.fit_kept(mode));
        self.descend(&pools);
        modes().for_each(|mode| self.fit_pool(mode));
        self.descend(&pools);
        // The best pool for one mode need not be near the best for another.
        for &pre in &pools {
            modes().for_each(|mode| self.fit_kept(Policy { pre, ..mode }));
        }
        self.descend(&pools);
    }

    /// Changes one setting at a time, for as long as that helps.
    fn descend(&mut self, pools: &[Pages]) {
        let mut last = None;
        while last.replace(self.best.policy) != Some(self.best.policy)
            && self.best.policy.base != Base::Static
        {
            let from = self.best.policy;
            self.fit_pool(from);
            pools.iter().for_each(|&pre| self.fit_kept(Policy { pre, ..from }));
            self.refine_pool();
            let pre = self.best.policy.pre;
            modes().for_each(|mode| self.fit_kept(Policy { pre, ..mode }));
        }
    }

    /// Moves the pool's size by ever smaller steps.
    fn refine_pool(&mut self) {
        let mut step = Pages(self.largest_pool().0.next_power_of_two() / 16);
        while step >= GRAIN {
            let from = self.best.policy;
            let near = [from.pre.saturating_sub(step), from.pre + step];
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

    /// Tries the mode of `policy` with as large a pool as memory allows.
    fn fit_pool(&mut self, policy: Policy) {
        let most = self.largest_pool();
        for mode in [keeping_all(policy), keeping(policy, Pages::ZERO)] {
            if self.trial(Policy { pre: most, ..mode }) == Verdict::TooLarge {
                self.bisect(most.min(self.memory_allowed()), |pre| Policy { pre, ..mode });
            }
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

    /// The pool that holds the whole program, or as much of it as can be loaded in time.
    fn largest_pool(&self) -> Pages {
        self.program.full_pool().min(self.loadable())
    }

    fn loadable(&self) -> Pages {
        let costs = &self.goal.costs;
        self.goal.max_startup.map_or(Pages(u64::MAX), |max| {
            Pages(((max.as_secs_f64() * 1e6 - costs.enclave.middle) / costs.eadd.middle) as u64)
        })
    }

    /// Sizes of pool: tenths of the full one, and powers of two.
    fn pools(&self) -> Vec<Pages> {
        let full = self.program.full_pool();
        let tenths = (0..=10).rev().map(|tenth| Pages::mib((full.0 * tenth / 10).div_ceil(256)));
        let wanted = [self.largest_pool(), self.program.peaks.touched, self.program.needed()];
        let size = self.setup.size(self.program, Policy::AUTO);
        let halvings = std::iter::successors(Some(size), |size| Some(Pages(size.0 / 2)));
        let powers = halvings.take_while(|&size| size >= GRAIN);
        wanted.into_iter().chain(tenths).chain(powers).collect()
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
        let mut verdict = Verdict::Settled;
        if self.work_left == 0 {
            return verdict;
        }
        (self.on_trial)(policy);
        let observer = |Progress { mut at_best, work }| {
            self.floor.raise(&mut at_best.counts, policy);
            self.work_left = self.work_left.saturating_sub(work);
            if self.work_left > 0 && self.goal.score(&at_best) < self.score {
                return ControlFlow::Continue(());
            }
            let peak_committed = at_best.peak_committed.min(self.best.tally.peak_committed);
            if self.goal.score(&Tally { peak_committed, ..at_best }) < self.score {
                verdict = Verdict::TooLarge;
            }
            ControlFlow::Break(())
        };
        // The program has been replayed in full, so only a pool that is too large can fail now.
        if let Ok(Some(tally)) = replay_watched(self.program, policy, self.setup, observer) {
            self.consider(Choice { policy, tally });
        }
        self.tried.insert(policy, verdict);
        verdict
    }

    fn consider(&mut self, choice: Choice) {
        let score = self.goal.score(&choice.tally);
        if score < self.score {
            (self.best, self.score) = (choice, score);
        }
    }
}
