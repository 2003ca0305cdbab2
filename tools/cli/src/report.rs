//! All that `tune` has to say, for the screen, JSON and HTML to draw on.

use ringfort_base::Pages;
use ringfort_config::Edit;
use ringfort_pages::Policy;
use ringfort_record::Recording;
use ringfort_tune::stock::Plan;
use ringfort_tune::{Advice, Choice, Finding, Question, human};

pub struct Report {
    pub recordings: Vec<Recording>,
    pub question: Question,
    /// The name of the costs behind every prediction.
    pub profile: String,
    pub advice: Advice,
    /// The advice's findings and the config's, from the gravest.
    pub findings: Vec<Finding>,
    pub change: Option<Change>,
    /// The runs of `--try-allocators`. The first has no extra variable.
    pub trials: Vec<Trial>,
}

/// What becomes of the user's config.
pub struct Change {
    /// The config's path.
    pub name: String,
    pub edit: Edit,
    /// What the config gives now, if it gives one thing, and the program fits in that.
    pub before: Option<Plan>,
    pub written: bool,
}

impl Change {
    /// What was done, and what the user must do next.
    pub fn outcome(&self, signing_note: &str) -> String {
        match (self.edit.changed(), self.written) {
            (true, true) => format!("Wrote {}. {signing_note}", self.name),
            (true, false) => {
                format!("Nothing was written: add --write to apply this. {signing_note}")
            }
            (false, _) if self.edit.outside.is_empty() => {
                "The file already has these settings.".into()
            }
            (false, _) => format!("The file itself needs no change. {signing_note}"),
        }
    }
}

/// One run with some settings of the allocator.
pub struct Trial {
    /// The variables, as a shell takes them.
    pub variables: String,
    /// `None` if the run failed.
    pub result: Option<TrialResult>,
}

pub struct TrialResult {
    pub cpu_seconds: f64,
    pub needed: Pages,
    pub plan: Plan,
}

impl Report {
    /// The name of the program, or of each if the runs are of several.
    pub fn program(&self) -> String {
        let mut names: Vec<_> = self.recordings.iter().map(|run| run.program.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        names.join(", ")
    }

    /// The first answer, in a sentence or two.
    pub fn verdict(&self) -> String {
        let Advice { plan, plans, .. } = &self.advice;
        let is_asked = self.question.edmm.is_some();
        let edmm = match (plan.limits.edmm, self.question.runtime.has_edmm()) {
            (true, _) if is_asked => {
                "EDMM is on, as you asked; it needs SGX2 and Linux 6.0 or later."
            }
            (false, true) if is_asked => "EDMM is off, as you asked.",
            (true, _) => "Turn EDMM on; it needs SGX2 and Linux 6.0 or later.",
            (false, true) => "Leave EDMM off.",
            (false, false) => "This runtime has no EDMM.",
        };
        match plans.fit.layouts {
            count @ 2.. if !plan.limits.edmm => {
                format!("{edmm} {} fits in {count} of {count} random layouts.", plan.limits.memory)
            }
            _ => edmm.into(),
        }
    }

    /// What the second answer saves, in a sentence or two.
    pub fn saving(&self) -> String {
        let Advice { plan, choice, .. } = &self.advice;
        if choice.policy == Policy::STATIC {
            let only =
                if self.question.edmm.is_some() { "It is the only one without EDMM. " } else { "" };
            return format!(
                "{only}It adds every page at load, as the runtime does, and saves nothing."
            );
        }
        let [stock, ours] =
            [plan.tally, choice.tally].map(|it| self.question.goal.total_ms(&it).middle);
        let time = match stock - ours {
            saved @ 0.5.. => format!("saves about {saved:.0} ms ({:.0}%)", 100.0 * saved / stock),
            lost @ ..=-0.5 => format!("takes about {:.0} ms longer", -lost),
            _ => "takes about as long".into(),
        };
        format!(
            "Against the first answer it {time}, and commits {} instead of {}. No stock runtime \
             has these policies, and their figures leave out its share and the margin.",
            human(choice.tally.peak_committed),
            human(plan.tally.peak_committed),
        )
    }

    /// The runtime's choices, each with its name and whether it is the advised one.
    pub fn plans(&self) -> Vec<(String, Plan, bool)> {
        let Advice { fixed, dynamic, plan, .. } = self.advice;
        let has_edmm = self.question.runtime.has_edmm();
        let name = |plan: &Plan| match (plan.limits.edmm, plan.limits.static_memory) {
            (true, Pages::ZERO) => "EDMM on".to_owned(),
            (true, size) => format!("EDMM on, {size} static"),
            (false, size) if has_edmm => format!("EDMM off, {size}"),
            (false, size) => format!("A heap of {size}"),
        };
        let advised = [Some(fixed), dynamic].into_iter().flatten();
        let advised = advised.map(|each| (name(&each), each, each.limits.edmm == plan.limits.edmm));
        let before = self.change.as_ref().and_then(|change| change.before);
        let before = before.filter(|before| before.limits != plan.limits);
        advised.chain(before.map(|plan| (format!("Now: {}", name(&plan)), plan, false))).collect()
    }

    /// The page manager's baselines and its best policy, each with whether it is the best.
    pub fn policies(&self) -> Vec<(Choice, bool)> {
        let Advice { baselines, choice, .. } = &self.advice;
        let others = baselines.iter().filter(|other| other.policy != choice.policy);
        others.map(|&other| (other, false)).chain([(*choice, true)]).collect()
    }
}
