//! All that `tune` has to say, for the screen, JSON and HTML to draw on.

use std::fmt::Write;

use ringfort_base::Pages;
use ringfort_config::{Edit, Preload, Route};
use ringfort_pages::Policy;
use ringfort_record::Recording;
use ringfort_tune::stock::Plan;
use ringfort_tune::{Advice, Choice, Finding, Preloading, Question, Severity, human};

pub struct Report {
    pub recordings: Vec<Recording>,
    pub question: Question,
    /// The name of the costs behind every prediction.
    pub profile: String,
    pub advice: Advice,
    /// The advice's findings and the config's, from the gravest.
    pub findings: Vec<Finding>,
    /// What `--preload` puts in a manifest.
    pub preload: Option<Preload>,
    pub change: Option<Change>,
    /// The runs of `--try-allocators`. The first has no extra variable.
    pub trials: Vec<Trial>,
}

/// What becomes of the user's config.
pub struct Change {
    /// The config's path.
    pub name: String,
    pub edit: Edit,
    /// Whether a condition in the file decides on EDMM.
    pub left_to_build: bool,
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
            (false, _) if self.edit.outside.iter().all(|value| value.route == Route::Jq) => {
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
    /// `None` if the run failed, or is of a server that did far less work than at first.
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
        let Advice { plan, plans, dynamic, .. } = &self.advice;
        let (edmm, goal) = (plan.limits.edmm, &self.question.goal);
        let is_cheaper = |other: &Plan| goal.score(&other.tally) < goal.score(&plan.tally);
        let mut verdict = String::from(match (edmm, self.question.edmm, dynamic) {
            (_, _, None) => "This runtime has no EDMM.",
            (true, Some(_), _) => "EDMM is on, as you asked; it needs SGX2 and Linux 6.0 or later.",
            (false, Some(_), _) => "EDMM is off, as you asked.",
            (true, None, _) if self.question.preloading != Preloading::Open => {
                "EDMM is on, for the preload library; it needs SGX2 and Linux 6.0 or later."
            }
            (true, None, _) => "Turn EDMM on; it needs SGX2 and Linux 6.0 or later.",
            (false, None, Some(other)) if is_cheaper(other) => {
                "Leave EDMM off: it would save less than a quarter of the time, and it needs SGX2."
            }
            (false, None, _) => "Leave EDMM off.",
        });
        if self.change.as_ref().is_some_and(|change| change.left_to_build) {
            verdict += " A condition in your file decides that when you build.";
        }
        if let (count @ 2.., false) = (plans.fit.layouts, edmm) {
            _ = write!(
                verdict,
                " {} fits in {count} of {count} random layouts.",
                plan.limits.memory
            );
        }
        if self.findings.iter().any(|finding| finding.severity < Severity::Note) {
            verdict += " Read the findings below first.";
        }
        verdict
    }

    /// The advised settings that the config is left without, because they are the defaults.
    pub fn implied(&self) -> Vec<&'static str> {
        let Some(Change { edit, .. }) = &self.change else { return Vec::new() };
        let keys = self.question.runtime.settings(&self.advice.plan.limits).into_iter();
        let is_absent =
            |key: &&str| key.rsplit('.').next().is_some_and(|name| !edit.text.contains(name));
        let is_whole = edit.problems.iter().all(|problem| problem.id != "partial-template");
        keys.map(|(key, _)| key).filter(|key| is_whole && is_absent(key)).collect()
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
