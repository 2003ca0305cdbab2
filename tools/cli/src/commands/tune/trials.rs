//! `--try-allocators`: runs the program again with each setting that may be cheaper.

use std::ffi::OsString;

use anyhow::Result;
use ringfort_record::{Outcome, Recording};
use ringfort_tune::stock::Plans;
use ringfort_tune::{Finding, Goal, Program, Question, Severity, allocator_trials, human};

use crate::report::{Trial, TrialResult};
use crate::{input, text};

/// A setting is advised only if it saves more than this share, which noise might.
const LEAST_GAIN: f64 = 0.05;

/// `first` is the run that was already made, with `variables`.
pub fn run(
    command: &[OsString],
    variables: &[(String, String)],
    first: &Recording,
    question: &Question,
) -> Result<Vec<Trial>> {
    let prepare =
        |run: &Recording| Program::in_production(std::slice::from_ref(run), question.production);
    let plain = prepare(first)?;
    let mut trials =
        vec![Trial { variables: String::new(), result: Some(result(&plain, first, question)) }];
    let is_server = matches!(first.outcome, Outcome::Stopped(_));
    for extra in allocator_trials(&plain) {
        let pairs: Vec<_> = extra.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let request = if is_server { "; give it the same load, and stop it again" } else { "" };
        text::say(format_args!(
            "Running {} again with {}{request}",
            first.program,
            pairs.join(" ")
        ));
        let mut options = input::aside(variables);
        options.env.extend(extra.iter().map(|&(name, value)| (name.into(), value.into())));
        let run = input::run(command, &options)?.recording;
        let program = prepare(&run)?;
        let had_less_load = is_server && run.cpu_time < first.cpu_time / 2;
        let result =
            (!run.outcome.failed() && !had_less_load).then(|| result(&program, &run, question));
        trials.push(Trial { variables: pairs.join(" "), result });
    }
    Ok(trials)
}

fn result(program: &Program, run: &Recording, question: &Question) -> TrialResult {
    let plans = Plans::new(program, question.runtime, question.margin);
    let plan = *plans.chosen(&question.goal, question.edmm);
    TrialResult { cpu_seconds: run.cpu_time.as_secs_f64(), needed: plans.sizing.needed(), plan }
}

/// Names the cheapest trial.
pub fn finding(trials: &[Trial], goal: &Goal) -> Option<Finding> {
    let cost = |result: &TrialResult| goal.score(&result.plan.tally).objective;
    let plain = trials.first()?.result.as_ref()?;
    let (mut variables, mut best) = (None, plain);
    for (trial, result) in trials.iter().filter_map(|it| Some((it, it.result.as_ref()?))) {
        if cost(result) < cost(best) * (1.0 - LEAST_GAIN) {
            (variables, best) = (Some(&trial.variables), result);
        }
    }
    let total = |result: &TrialResult| goal.total_ms(&result.plan.tally).middle;
    let message = variables.map_or("No allocator setting that was tried is clearly cheaper.".into(), |variables| {
        format!(
            "With {variables}, the program needs {} instead of {}, and its memory costs about {:.0} \
             ms instead of {:.0} (predicted). It took {:.2} s of CPU instead of {:.2} (measured \
             once). To adopt that, tune again with --env {}",
            human(best.needed),
            human(plain.needed),
            total(best),
            total(plain),
            best.cpu_seconds,
            plain.cpu_seconds,
            variables.replace(' ', " --env "),
        )
    });
    Some(Finding { id: "allocator-settings", severity: Severity::Note, line: None, message })
}
