//! Finds the best policy.
//!
//! The search tries each way of committing pages, then sweeps the pool, the kept pages and the
//! window around the best so far until nothing improves. A replay is abandoned as soon as what it
//! has cost, plus the least that it must still cost, is no better than the best.
//!
//! The likeliest candidates come first, and the effort is bounded in proportion to the program's
//! own CPU time, so tuning costs less than recording did. The result depends on nothing but the
//! arguments.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::ops::ControlFlow;

use ringfort_base::Pages;
use ringfort_pages::{Base, Keep, Policy};
use ringfort_sgx_model::Driver;

use crate::replay::{Progress, replay_watched};
use crate::{Goal, Objective, Program, ReplayError, Score, Setup, Tally};

/// The steps and faults that may be replayed for each second of the program's CPU time, and for
/// any program however short. One takes about half a microsecond.
const WORK_PER_SECOND: f64 = 600_000.0;
const LEAST_WORK: u64 = 1_000_000;

const KEEP_ALL: Option<Keep> = Some(Keep::Percent(100));
const WINDOWS: [u32; 13] = [512, 64, 8, 4096, 2048, 1024, 256, 128, 32, 16, 4, 2, 1];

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
    on_trial(Policy::AUTO);
    let first =
        Choice { policy: Policy::AUTO, tally: crate::replay(program, Policy::AUTO, setup)? };
    let mut search = Search {
        program,
        goal,
        setup,
        on_trial,
        best: first,
        score: goal.score(&first.tally),
        tried: HashSet::from([first.policy]),
        work_left: u64::MAX,
    };
    search.try_all(search.essentials(allow_static));
    search.work_left = LEAST_WORK.max((program.cpu_time.as_secs_f64() * WORK_PER_SECOND) as u64);
    search.explore();
    Ok(search.best)
}

/// Every way of committing pages, with this pool and this much kept.
fn modes(pre: Pages, keep: Option<Keep>) -> impl Iterator<Item = Policy> {
    let batch = Policy { pre, keep, batch: true, ..Policy::EDMM };
    let auto = Policy { pre, keep: keep.filter(|_| keep != KEEP_ALL), ..Policy::AUTO };
    let windows = WINDOWS.map(|len| Policy { demand: NonZeroU32::new(len), ..batch });
    [auto, batch].into_iter().chain(windows).chain([Policy { batch: false, ..batch }])
}

struct Search<'a> {
    program: &'a Program,
    goal: &'a Goal,
    setup: Setup,
    on_trial: &'a mut dyn FnMut(Policy),
    best: Choice,
    score: Score,
    tried: HashSet<Policy>,
    work_left: u64,
}

impl Search<'_> {
    /// The candidates that are tried whatever they cost.
    fn essentials(&self, allow_static: bool) -> Vec<Policy> {
        let batch = Policy { batch: true, keep: KEEP_ALL, ..Policy::EDMM };
        let pooled = |policy| Policy { pre: self.program.full_pool(), ..policy };
        let mut policies = vec![pooled(Policy::AUTO), batch, pooled(batch)];
        policies.extend(allow_static.then_some(Policy::STATIC));
        // One page to a fault commits only what is used. If nothing is kept, no policy has a lower
        // peak; if everything is, none adds or removes fewer pages.
        let sparing = Policy { demand: Some(NonZeroU32::MIN), ..batch };
        if self.goal.objective == Objective::Memory || self.goal.max_memory.is_some() {
            policies.push(Policy { keep: None, ..sparing });
        }
        if self.goal.objective == Objective::Harmony {
            policies.push(sparing);
        }
        policies
    }

    fn explore(&mut self) {
        let pools = self.pools();
        self.try_all(modes(Pages::ZERO, KEEP_ALL));
        self.try_all(modes(self.program.full_pool(), KEEP_ALL));
        self.descend(&pools);
        // The best pool for one way of committing need not be near the best for another.
        for keep in [KEEP_ALL, None] {
            for &pre in &pools {
                self.try_all(modes(pre, keep));
            }
        }
        self.descend(&pools);
    }

    /// Changes one setting at a time, for as long as that helps.
    fn descend(&mut self, pools: &[Pages]) {
        let mut last = None;
        while last.replace(self.best.policy) != Some(self.best.policy) {
            self.vary(pools.iter().copied(), |policy, pre| Policy { pre, ..policy });
            self.refine_pool();
            self.vary(self.keeps(), |policy, keep| Policy { keep, ..policy });
            let Policy { base, pre, keep, .. } = self.best.policy;
            self.try_all(modes(pre, if base == Base::Auto { keep.or(KEEP_ALL) } else { keep }));
        }
    }

    /// Moves the pool's size by ever smaller steps.
    fn refine_pool(&mut self) {
        let mut step = Pages(self.program.full_pool().0.next_power_of_two() / 16);
        while step >= Pages(16) {
            let pre = self.best.policy.pre;
            self.vary([pre.saturating_sub(step), pre + step], |p, pre| Policy { pre, ..p });
            if self.best.policy.pre == pre {
                step = Pages(step.0 / 2);
            }
        }
    }

    /// Sizes of pool: tenths of the full one, powers of two, and the most that each limit allows.
    fn pools(&self) -> Vec<Pages> {
        let (full, goal) = (self.program.full_pool(), self.goal);
        let tenths = (0..=10).rev().map(|tenth| Pages::mib((full.0 * tenth / 10).div_ceil(256)));
        let startup = goal.max_startup.map(|max| {
            let left = max.as_secs_f64() * 1e6 - goal.costs.enclave.middle;
            Pages((left / goal.costs.eadd.middle) as u64).min(full)
        });
        let size = self.setup.size(self.program, Policy::AUTO);
        let wanted = [self.program.peaks.touched, self.program.needed()];
        startup.into_iter().chain(tenths).chain(wanted).chain(halvings(size)).collect()
    }

    fn keeps(&self) -> Vec<Option<Keep>> {
        let percents = [100, 50, 25, 15, 10, 5].map(Keep::Percent);
        let sizes = halvings(self.setup.size(self.program, Policy::AUTO)).map(Keep::Size);
        [None].into_iter().chain(percents.into_iter().chain(sizes).map(Some)).collect()
    }

    fn vary<T>(&mut self, values: impl IntoIterator<Item = T>, set: impl Fn(Policy, T) -> Policy) {
        let from = self.best.policy;
        if from.base != Base::Static {
            self.try_all(values.into_iter().map(|value| set(from, value)));
        }
    }

    fn try_all(&mut self, policies: impl IntoIterator<Item = Policy>) {
        for policy in policies {
            if self.work_left > 0 && self.tried.insert(policy) {
                self.try_one(policy);
            }
        }
    }

    fn try_one(&mut self, policy: Policy) {
        (self.on_trial)(policy);
        let mut observer = |progress: &Progress| {
            self.work_left = self.work_left.saturating_sub(progress.work);
            let hopeful = self.goal.score(&at_best(progress, policy, self.setup.driver));
            let go_on = self.work_left > 0 && hopeful < self.score;
            if go_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        // The program has been replayed once, so only a pool that is too large can fail now.
        if let Ok(Some(tally)) = replay_watched(self.program, policy, self.setup, &mut observer) {
            let score = self.goal.score(&tally);
            if score < self.score {
                (self.best, self.score) = (Choice { policy, tally }, score);
            }
        }
    }
}

/// `size`, half of it, and so on down to 1 MiB.
fn halvings(size: Pages) -> impl Iterator<Item = Pages> {
    let sizes = std::iter::successors(Some(size), |size| Some(Pages(size.0 / 2)));
    sizes.take_while(|&size| size >= Pages::mib(1))
}

/// The least that a replay can still come to.
fn at_best(progress: &Progress, policy: Policy, driver: Driver) -> Tally {
    let (mut tally, pages) = (progress.tally, progress.to_add.0);
    let counts = &mut tally.counts;
    counts.eaug += pages;
    counts.eaccept += pages;
    match policy.demand {
        Some(window) => {
            let faults = pages / u64::from(window.get());
            counts.aex += 2 * faults;
            counts.eenter += faults;
            counts.eexit += faults;
            counts.host_faults += if driver == Driver::Stock { pages - faults } else { 0 };
        }
        None if policy.base == Base::Edmm && !policy.batch => counts.aex += pages,
        None if driver == Driver::Stock => counts.host_faults += pages,
        None => {}
    }
    tally
}
