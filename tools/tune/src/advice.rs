//! The tuner's whole answer to one question.

use ringfort_base::Pages;
use ringfort_config::{Runtime, Variant};
use ringfort_pages::Policy;
use ringfort_record::Recording;
use ringfort_sgx_model::Driver;

use crate::findings::{self, Evidence};
use crate::settle::settle;
use crate::stock::{Margin, Plan, Plans, choose};
use crate::{
    Choice, Finding, Goal, Library, Preloading, Production, Program, ReplayError, Setup, Tally,
    replay, search,
};

/// What the user asks.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// The runtime to give settings for.
    pub runtime: Runtime,
    /// Whether to use EDMM, if that is decided. A runtime without it ignores `Some(true)`.
    pub edmm: Option<bool>,
    /// What is best.
    pub goal: Goal,
    /// The host's driver.
    pub driver: Driver,
    /// The margin on sizes and threads.
    pub margin: Margin,
    /// How production differs from the runs.
    pub production: Production,
    /// What the user's config gives now. Values that are near enough are kept.
    pub current: Vec<Variant>,
    /// The runs do not show the threads, so the config's number is kept too.
    pub keep_threads: bool,
    /// Whether Gramine is to load the preload library.
    pub preloading: Preloading,
}

/// The answers for the runtime as it ships, for the page manager, and for the library that puts a
/// part of the one into the other.
pub struct Advice {
    /// The runs, as they would be in production.
    pub program: Program,
    /// The ways to run it under the runtime.
    pub plans: Plans,
    /// The answer without EDMM.
    pub fixed: Plan,
    /// The answer with EDMM, if the runtime has it.
    pub dynamic: Option<Plan>,
    /// The one of those two to use.
    pub plan: Plan,
    /// The runtime's library, if it has one and EDMM is not ruled out.
    pub library: Option<Library>,
    /// The page manager's best policy.
    pub choice: Choice,
    /// The policies that take no setting, for comparison.
    pub baselines: Vec<Choice>,
    /// What else to know, from the gravest.
    pub findings: Vec<Finding>,
}

impl Advice {
    /// Answers `question` from runs that succeeded. `on_trial` hears of each policy that is tried.
    ///
    /// # Errors
    ///
    /// The runs cannot be replayed.
    pub fn new(
        recordings: &[Recording],
        question: &Question,
        on_trial: &mut dyn FnMut(Policy),
    ) -> Result<Self, ReplayError> {
        let Question { runtime, edmm, goal, driver, margin, production, .. } = *question;
        let program = Program::in_production(recordings, production)?;
        let plans = Plans::new(&program, runtime, margin);
        let fixed = settle(plans.fixed, &program, question);
        let dynamic = plans.best_dynamic(&goal).map(|&plan| settle(plan, &program, question));
        let has_library = question.preloading != Preloading::Open;
        let plan = *choose(&fixed, dynamic.as_ref(), &goal, edmm.or(has_library.then_some(true)));
        let library = match dynamic.filter(|_| edmm != Some(false)) {
            Some(without) => Library::new(&program, question, &fixed, without)?,
            None => None,
        };

        let setup = Setup { enclave_size: None, driver };
        let baselines = [Policy::STATIC, Policy::EDMM, Policy::AUTO].into_iter().map(|policy| {
            on_trial(policy);
            replay(&program, policy, setup).map(|tally| Choice { policy, tally })
        });
        let baselines = baselines.collect::<Result<Vec<_>, _>>()?;
        let choice = match edmm {
            Some(false) => baselines[0],
            _ => search(&program, &goal, driver, edmm.is_none(), on_trial)?,
        };

        let findings = findings::all(&Evidence {
            recordings,
            program: &program,
            question,
            plans: &plans,
            plan: &plan,
            library: library.as_ref(),
            choice: &choice,
        });
        Ok(Self { program, plans, fixed, dynamic, plan, library, choice, baselines, findings })
    }

    /// What each static size costs, from none to all that the program uses or more: Harmony's Figure 2.
    /// It is for the runtime if that has such a size, and else for the best policy's pool.
    ///
    /// # Errors
    ///
    /// As [`Self::new`].
    pub fn static_curve(&self, driver: Driver) -> Result<StaticCurve, ReplayError> {
        if let (Some(best), [_, _, ..]) = (self.dynamic, self.plans.dynamic.as_slice()) {
            let points =
                self.plans.dynamic.iter().map(|plan| (plan.limits.static_memory, plan.tally));
            return Ok(StaticCurve {
                policy: None,
                points: points.collect(),
                best: best.limits.static_memory,
            });
        }
        let best =
            if self.choice.policy == Policy::STATIC { Policy::AUTO } else { self.choice.policy };
        let full = self.program.full_pool().max(best.pre);
        let points = (0..=12).map(|tenths| {
            let pre = Pages(full.0 * tenths / 10);
            let setup = Setup { enclave_size: None, driver };
            Ok((pre, replay(&self.program, Policy { pre, ..best }, setup)?))
        });
        let policy = Some(Policy { pre: Pages::ZERO, ..best });
        Ok(StaticCurve { policy, points: points.collect::<Result<_, _>>()?, best: best.pre })
    }
}

/// Costs against the size that is added at load.
pub struct StaticCurve {
    /// The page manager's policy whose pool is varied, or `None` for the runtime with EDMM.
    pub policy: Option<Policy>,
    /// Each size, from the smallest, and its replay.
    pub points: Vec<(Pages, Tally)>,
    /// The size that was chosen.
    pub best: Pages,
}
