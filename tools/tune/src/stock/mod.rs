//! Settings for the runtimes as they ship, none of which has the page manager's policies.
//!
//! Each runtime has rules for what it commits and when. They turn a program into blocks, place
//! those in a bounded space as the runtime would, and count the events.

pub(crate) mod blocks;
pub(crate) mod gramine;
pub(crate) mod heap_only;
mod occlum;
mod sizing;
mod space;

use ringfort_base::Pages;
use ringfort_config::{Limits, Quantity, Runtime, Variant};
use ringfort_sgx_model::Counts;

pub use self::sizing::{Draws, Fit, Margin, Sizing};
use crate::{Goal, Objective, Program, Tally};

/// The static sizes that are tried with EDMM are multiples of this part of the peak.
const STATIC_STEPS: u64 = 50;
/// EDMM needs SGX2 and its costs are the least certain, so it is chosen for speed only if it takes
/// less than this share of the time.
const CLEAR_GAIN: f64 = 0.75;

/// Limits, and what the runtime does under them.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// The limits.
    pub limits: Limits,
    /// The events, by the runtime's rules.
    pub tally: Tally,
}

/// The ways to run a program under one runtime.
#[derive(Clone, Debug)]
pub struct Plans {
    /// How the size without EDMM adds up.
    pub sizing: Sizing,
    /// The replays at that size, once rounded.
    pub fit: Fit,
    /// Without EDMM.
    pub fixed: Plan,
    /// With EDMM, from the smallest static size to the largest. Empty if the runtime has none.
    pub dynamic: Vec<Plan>,
}

impl Plans {
    /// Works them out.
    pub fn new(program: &Program, runtime: Runtime, margin: Margin) -> Self {
        rules(runtime).plans(program, margin)
    }

    /// The best with EDMM.
    pub fn best_dynamic(&self, goal: &Goal) -> Option<&Plan> {
        let better = |a: &Plan, b: &Plan| goal.score(&b.tally) < goal.score(&a.tally);
        self.dynamic.iter().reduce(|best, next| if better(best, next) { next } else { best })
    }

    /// The best with or without EDMM, or the best of all if that is open.
    pub fn chosen(&self, goal: &Goal, edmm: Option<bool>) -> &Plan {
        choose(&self.fixed, self.best_dynamic(goal), goal, edmm)
    }
}

/// One of two plans. If `edmm` is open, a near tie goes to the one that needs no SGX2.
pub(crate) fn choose<'a>(
    fixed: &'a Plan,
    dynamic: Option<&'a Plan>,
    goal: &Goal,
    edmm: Option<bool>,
) -> &'a Plan {
    let mut bar = goal.score(&fixed.tally);
    if goal.objective == Objective::Total {
        bar.objective *= CLEAR_GAIN;
    }
    dynamic.filter(|plan| edmm.unwrap_or(goal.score(&plan.tally) < bar)).unwrap_or(fixed)
}

/// Counts what `runtime` does with `program` under `limits`, if it fits.
pub fn count(program: &Program, runtime: Runtime, limits: &Limits) -> Tally {
    rules(runtime).count(program, limits)
}

/// Replays `program` within `limits`, with `margin` of the size set aside.
pub fn fit(
    program: &Program,
    runtime: Runtime,
    limits: &Limits,
    margin: Margin,
    draws: Draws,
) -> Fit {
    let memory = margin.taken_from(limits.memory);
    rules(runtime).fit(program, &Limits { memory, ..*limits }, draws)
}

/// The key that sets `quantity` in `variant`, if the runtime has one, and its line, if it is there.
pub(crate) fn source(
    runtime: Runtime,
    variant: &Variant,
    quantity: Quantity,
) -> (Option<&'static str>, Option<usize>) {
    match variant.sources.iter().find(|source| source.quantity == quantity) {
        Some(source) => (Some(source.key), source.line),
        None => (runtime.key(quantity, variant.limits.edmm), None),
    }
}

/// Whether every mapping takes its full size from the enclave, used or not.
pub(crate) fn has_mmap(runtime: Runtime) -> bool {
    matches!(runtime, Runtime::Gramine | Runtime::Occlum)
}

/// With EDMM, Gramine and Occlum add thread slots as they are needed.
pub(crate) fn caps_threads(runtime: Runtime, limits: &Limits) -> bool {
    !(limits.edmm && has_mmap(runtime))
}

pub(crate) trait Rules {
    fn plans(&self, program: &Program, margin: Margin) -> Plans;

    fn count(&self, program: &Program, limits: &Limits) -> Tally;

    fn fit(&self, program: &Program, limits: &Limits, draws: Draws) -> Fit;

    /// The part of [`Limits::memory`] that the runtime keeps.
    fn own_share(&self, _: &Limits) -> Pages {
        Pages::ZERO
    }

    /// The part of [`Limits::threads`] that the runtime keeps.
    fn own_threads(&self) -> u32 {
        0
    }

    /// The program's threads that one enclave must hold.
    fn threads(&self, program: &Program) -> u32 {
        program.threads
    }

    /// The deepest of the stacks that [`Limits::stack`] sets.
    fn stack_depth(&self, program: &Program) -> Pages {
        program.stack_depth
    }
}

pub(crate) fn rules(runtime: Runtime) -> &'static dyn Rules {
    match runtime {
        Runtime::Gramine => &gramine::Gramine,
        Runtime::Occlum => &occlum::Occlum,
        Runtime::SgxSdk => &heap_only::SDK,
        Runtime::OpenEnclave => &heap_only::OPEN_ENCLAVE,
        Runtime::Ego => &heap_only::EGO,
        Runtime::Fortanix => &heap_only::FORTANIX,
    }
}

fn static_sizes(peak: Pages) -> impl Iterator<Item = Pages> {
    (0..=STATIC_STEPS).map(move |step| sizing::rounded(Pages(peak.0 * step / STATIC_STEPS)))
}

/// Removing `pages` in `runs` ranges, each with its two calls to the host.
fn trim(runs: u64, pages: u64) -> Counts {
    Counts {
        eexit: 2 * runs,
        eenter: 2 * runs,
        emodt: pages,
        etrack: pages,
        eaccept: pages,
        eremove: pages,
        ..Counts::default()
    }
}
