//! The tuner's whole answer to one question.

use ringfort_config::{Runtime, Variant};
use ringfort_pages::Policy;
use ringfort_record::Recording;
use ringfort_sgx_model::Driver;

use crate::findings::{self, Evidence};
use crate::settle::settle;
use crate::stock::{Margin, Plan, Plans};
use crate::{Choice, Finding, Goal, Production, Program, ReplayError, Setup, replay, search};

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
}

/// Two answers: one for the runtime as it ships, and one for the page manager.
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
        let plan = dynamic.filter(|_| plans.chosen(&goal, edmm).limits.edmm).unwrap_or(fixed);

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
            choice: &choice,
        });
        Ok(Self { program, plans, fixed, dynamic, plan, choice, baselines, findings })
    }
}
