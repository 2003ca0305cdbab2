//! Whether the recorded runs stand for production.

use std::time::Duration;

use ringfort_base::Pages;
use ringfort_record::{Outcome, Recording};

use super::{Evidence, Finding, Severity, finding, human};
use crate::habits::Habits;

/// A run that ends by itself any sooner is all start-up.
const SHORTEST_RUN: Duration = Duration::from_millis(250);
/// Growth counts if the last quarter of a run raises the peak by this part, and by this much.
const GROWTH_DIVISOR: u64 = 10;
const LEAST_GROWTH: Pages = Pages::mib(2);
/// A server was idle if it worked for less than this part of its time, or than an interpreter may
/// take to start.
const IDLE_DIVISOR: u32 = 50;
const START_UP: Duration = Duration::from_millis(200);

/// The finding for a run that failed, from which no settings should be drawn.
pub fn failed_run(recording: &Recording) -> Option<Finding> {
    let how = match recording.outcome {
        outcome if !outcome.failed() => return None,
        Outcome::Killed(signal) => format!("was killed by signal {signal}"),
        outcome => format!("exited with status {}", outcome.status()),
    };
    let message = format!(
        "{} {how}, so it may have stopped before it used all the memory that it needs. Record a \
         run that succeeds; a server may be stopped with Ctrl-C.",
        recording.program
    );
    Some(finding("failed-run", Severity::Error, message))
}

pub(super) fn still_growing(evidence: &Evidence) -> Option<Finding> {
    let warm_up = evidence.question.production.warm_up;
    let runs = evidence.program.scripts.chunk_by(|_, next| next.habits.birth.is_some());
    let (habits, [half, late, end]) =
        runs.zip(evidence.recordings).find_map(|(scripts, run)| {
            let span = run.wall_time.saturating_sub(warm_up);
            let processes = scripts.iter().map(|script| &script.habits);
            let largest = processes.max_by_key(|habits| habits.peak_by(Duration::MAX))?;
            let peaks = growth(largest, |percent| {
                warm_up.saturating_add((span / 100).saturating_mul(percent))
            })?;
            (span >= SHORTEST_RUN || was_stopped(run)).then_some((largest, peaks))
        })?;
    let message = format!(
        "{} was still growing when the run ended: {} half-way, {} at three quarters and {} at the \
         end. Unless that was all its work, these settings are too small. Record until the memory \
         levels off, or bound the cache or the leak.",
        habits.name,
        human(half),
        human(late),
        human(end),
    );
    Some(finding("still-growing", Severity::Warning, message))
}

/// The peaks by half-way, three quarters and the end, if the last is well up on the one before and
/// the troughs rose too. Peaks alone rise in a program that works through ever larger jobs.
fn growth(habits: &Habits, time: impl Fn(u32) -> Duration) -> Option<[Pages; 3]> {
    let rose =
        |from: Pages, to: Pages| to >= from + LEAST_GROWTH.max(Pages(from.0 / GROWTH_DIVISOR));
    let trough = |from, to| habits.touched_in(time(from)..time(to)).min().unwrap_or_default();
    let [half, late, end] = [50, 75, 100].map(|percent| habits.peak_by(time(percent)));
    // The last tenth is left out, since many programs free everything as they end.
    let troughs = [trough(25, 50), trough(50, 75), trough(75, 90)];
    let has_risen = rose(late, end) && troughs.is_sorted() && rose(troughs[1], troughs[2]);
    has_risen.then_some([half, late, end])
}

pub(super) fn idle_run(evidence: &Evidence) -> Option<Finding> {
    let all_idle = evidence.recordings.iter().all(|run| idle(run).is_some());
    idle(evidence.recordings.first().filter(|_| all_idle)?)
}

/// The finding for a server that was stopped before it had been given any work.
pub(crate) fn idle(run: &Recording) -> Option<Finding> {
    let message = format!(
        "{} worked for only {:.2} s of {:.1} s. An idle server shows less memory and fewer threads \
         than a busy one: run it under its heaviest load.",
        run.program,
        run.cpu_time.as_secs_f64(),
        run.wall_time.as_secs_f64(),
    );
    let is_idle = was_stopped(run) && run.cpu_time < (run.wall_time / IDLE_DIVISOR).max(START_UP);
    is_idle.then(|| finding("idle-run", Severity::Warning, message))
}

pub(super) fn epc_paging(evidence: &Evidence) -> Option<Finding> {
    let Evidence { question, recordings, .. } = evidence;
    let epc = question.goal.epc?;
    let sets = recordings.iter().map(|run| run.working_set().since(question.production.warm_up));
    let set = sets.max_by_key(ringfort_record::WorkingSet::peak)?;
    let (severity, message) = if set.is_empty() {
        let touched = evidence.program.peaks.touched;
        let message = format!(
            "The program touches {}, and its share of the EPC is {}. The runs have no samples of \
             the working set, so how often it would page is unknown.",
            human(touched),
            human(epc),
        );
        (touched > epc).then_some((Severity::Note, message))?
    } else {
        let message = format!(
            "The working set reaches {}, and the program's share of the EPC is {}. Expect about \
             {:.0} evictions for each second of native work, or more: sampling counts a page once \
             however often it is reused between two samples. No size fixes this. Run fewer \
             replicas on the host, or use a larger EPC.",
            human(set.peak()),
            human(epc),
            set.misses_per_second(epc),
        );
        (set.peak() > epc).then_some((Severity::Warning, message))?
    };
    Some(finding("epc-paging", severity, message))
}

fn was_stopped(run: &Recording) -> bool {
    matches!(run.outcome, Outcome::Stopped(_))
}
