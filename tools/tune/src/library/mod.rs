//! What one of Ringfort's libraries would save under a stock runtime, and with which policy.
//!
//! Each is replayed through the code that it ships, in the runtime's best settings with EDMM.

mod preload;
mod sdk;

use ringfort_base::Pages;
use ringfort_config::{Limits, Runtime};
use ringfort_pages::{Base, Keep, Policy, Route};

use crate::stock::{self, Plan};
use crate::{Choice, Goal, Objective, Program, Question, ReplayError, Tally};

/// A library is one more thing to ship and to trust, and a setting one more to keep true. So each
/// must bring a cost below this share of what it was.
const CLEAR_GAIN: f64 = 0.9;

/// Whether the preload library is to be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preloading {
    /// The tuner only says whether it should be.
    #[default]
    Open,
    /// It is, with the best policy.
    Asked,
    /// The manifest has it already, with this policy.
    Kept(Policy),
}

/// What a library is worth to a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Worth {
    /// It is the best way to run the program.
    Recommended,
    /// It helps with EDMM, but the program is as well off without both.
    OnlyWithEdmm,
    /// It saves time, for more memory than the goal allows.
    CostsMemory,
    /// It saves too little.
    NoGain,
    /// No process would load it, since they are all linked statically.
    OutOfReach,
}

impl Worth {
    /// Whether the runtime with EDMM is better off with the library.
    pub fn is_gain(self) -> bool {
        matches!(self, Self::Recommended | Self::OnlyWithEdmm)
    }
}

/// The advice on a runtime's library.
#[derive(Clone, Debug)]
pub struct Library {
    /// Which library.
    pub route: Route,
    /// The runtime's settings, and what it does without the library.
    pub without: Plan,
    /// The library's default policy, unless the manifest has chosen another.
    pub usual: Choice,
    /// The policy to give it.
    pub best: Choice,
    /// Whether to use it.
    pub worth: Worth,
}

impl Library {
    /// The library for the question's runtime, if there is one. `fixed` and `without` are that
    /// runtime's answers without EDMM and with it.
    ///
    /// # Errors
    ///
    /// The program cannot be replayed.
    pub fn new(
        program: &Program,
        question: &Question,
        fixed: &Plan,
        without: Plan,
    ) -> Result<Option<Self>, ReplayError> {
        let route = match question.runtime {
            Runtime::Gramine => Route::Preload,
            Runtime::SgxSdk => Route::Sdk,
            _ => return Ok(None),
        };
        let (goal, trials) = (&question.goal, Trials { program, route, limits: &without.limits });
        let (usual, others) = match question.preloading {
            Preloading::Kept(policy) => (trials.run(policy)?, Vec::new()),
            _ => (trials.run(route.default_policy())?, trials.capped(question, &without.tally)?),
        };
        let better = |best: Choice, next: Choice| {
            if clearly_beats(goal, &next.tally, &best.tally) { next } else { best }
        };
        let gains = |it: &Choice| clearly_beats(goal, &it.tally, &without.tally);
        let all = [usual].into_iter().chain(others);
        let best = all.clone().filter(gains).reduce(better).unwrap_or(all.fold(usual, better));

        let with = Plan { tally: best.tally, ..without };
        let is_chosen = stock::choose(fixed, Some(&with), goal, question.edmm).limits.edmm;
        let speed = Goal { objective: Objective::Total, max_memory: None, ..*goal };
        let worth = match gains(&best) {
            true if is_chosen => Worth::Recommended,
            true => Worth::OnlyWithEdmm,
            false if clearly_beats(&speed, &usual.tally, &without.tally) => Worth::CostsMemory,
            false if route == Route::Preload && !preload::reaches(program) => Worth::OutOfReach,
            false => Worth::NoGain,
        };
        Ok(Some(Self { route, without, usual, best, worth }))
    }
}

fn clearly_beats(goal: &Goal, new: &Tally, old: &Tally) -> bool {
    let [new, old] = [new, old].map(|tally| goal.score(tally));
    let is_clear = new.objective < old.objective * CLEAR_GAIN
        || new.objective <= old.objective && new.total_ms < old.total_ms * CLEAR_GAIN;
    new.excess < old.excess || new.excess <= old.excess && is_clear
}

struct Trials<'a> {
    program: &'a Program,
    route: Route,
    limits: &'a Limits,
}

impl Trials<'_> {
    fn run(&self, policy: Policy) -> Result<Choice, ReplayError> {
        let tally = match self.route {
            Route::Preload => preload::count(self.program, self.limits, policy),
            Route::Sdk => sdk::count(self.program, self.limits, policy),
        };
        Ok(Choice { policy, tally: tally.map_err(ReplayError::Inconsistent)? })
    }

    /// The policies with a cap on kept pages: one that decays, if memory is limited, and one that
    /// does not.
    fn capped(&self, question: &Question, without: &Tally) -> Result<Vec<Choice>, ReplayError> {
        let Goal { objective, max_memory, .. } = question.goal;
        let lowest = (objective == Objective::Memory).then_some(without.peak_committed);
        let allowed = lowest.or(max_memory);
        let added = without.peak_anonymous.saturating_sub(without.loaded);
        let roomy = (added + question.margin.on(added)).bytes().div_ceil(1 << 20);

        let usual = self.route.default_policy();
        let decaying = allowed.and(Some(usual)).filter(|policy| policy.base == Base::Auto);
        let modes = decaying.into_iter().chain([Policy { base: Base::Edmm, ..usual }]);
        modes.map(|mode| self.keeping_most(mode, roomy, allowed)).collect()
    }

    /// `mode` with the highest cap, of up to `most_mib`, whose peak is `allowed`.
    fn keeping_most(
        &self,
        mode: Policy,
        most_mib: u64,
        allowed: Option<Pages>,
    ) -> Result<Choice, ReplayError> {
        let keeping = |mib| self.run(Policy { keep: Some(Keep::Size(Pages::mib(mib))), ..mode });
        let fits = |it: &Choice| allowed.is_none_or(|most| it.tally.peak_committed <= most);
        let roomy = keeping(most_mib)?;
        if fits(&roomy) {
            return Ok(roomy);
        }
        let (mut best, mut low, mut too_large) = (keeping(0)?, 0, most_mib);
        while fits(&best) && low + 1 < too_large {
            let middle = low.midpoint(too_large);
            match keeping(middle)? {
                next if fits(&next) => (best, low) = (next, middle),
                _ => too_large = middle,
            }
        }
        Ok(best)
    }
}
