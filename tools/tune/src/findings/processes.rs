//! Forks, shared memory and threads.

use ringfort_base::Pages;
use ringfort_config::Runtime;

use super::{Evidence, Finding, Severity, counted, finding, human};

/// Fewer children than this, all of which run another program, are a wrapper script's.
const MANY_SPAWNS: u64 = 8;

pub(super) fn shared_memory(evidence: &Evidence) -> Option<Finding> {
    let forks = evidence.program.scripts.iter().map(|script| &script.habits);
    let (shared, name) =
        forks.filter_map(|child| Some((child.true_fork()?.shared, &child.name))).max()?;
    let message = format!(
        "{name} forks while it has {} of writable shared memory. Enclaves cannot share memory, so \
         each process would get a private copy, and locks and counters in it would stop working \
         without any error. No setting fixes this: use threads or one process, or pass messages \
         through pipes or sockets.",
        human(shared),
    );
    (shared > Pages::ZERO).then(|| finding("shared-memory", Severity::Error, message))
}

pub(super) fn fork_cost(evidence: &Evidence) -> Option<Finding> {
    let Evidence { program, question, plan, .. } = evidence;
    let births: Vec<_> = program.scripts.iter().filter_map(|script| script.habits.birth).collect();
    let children = births.len() as u64;
    let forks = births.iter().filter(|birth| !birth.spawned).count() as u64;
    let title = question.runtime.title();
    let (severity, message) = match question.runtime {
        _ if children == 0 => return None,
        Runtime::Gramine => {
            let cost = question.goal.startup_ms(plan.tally.loaded) * children as f64;
            let first = &program.scripts[0].habits;
            let remedy = match &first.wrapper {
                Some(wrapper) => format!(
                    "They come from a wrapper ({wrapper}) that then starts {}. If the \
                     enclave will start that directly, record it by its full path, since the \
                     forks weigh on the advice.",
                    first.name,
                ),
                None => {
                    "Use threads or a few long-lived workers, and turn off features that fork, \
                         such as Redis's snapshots."
                        .into()
                }
            };
            let message = format!(
                "The program makes {}. Gramine builds a new enclave for each and copies the \
                 parent's memory into it: {} in all, and {:.0} to {:.0} ms of loading \
                 (predicted). {remedy}",
                counted(children, "fork"),
                human(births.iter().map(|birth| birth.copied).sum()),
                cost.low,
                cost.high,
            );
            let costly = forks > 0 || children >= MANY_SPAWNS;
            (if costly { Severity::Warning } else { Severity::Note }, message)
        }
        Runtime::Occlum if forks == 0 => return None,
        Runtime::Occlum => {
            let message = format!(
                "The program makes {} that go on without running another program. Occlum has no \
                 fork: use threads, posix_spawn, or vfork and exec.",
                counted(forks, "fork"),
            );
            (Severity::Error, message)
        }
        _ => {
            let message = format!(
                "The program makes {}, and an enclave under {title} is one process. The settings \
                 fit the largest. Use threads, or record without the wrapper that starts it.",
                counted(children, "fork"),
            );
            (Severity::Error, message)
        }
    };
    Some(finding("fork-cost", severity, message))
}

pub(super) fn threads_follow_cores(evidence: &Evidence) -> Option<Finding> {
    let Evidence { program, question, recordings, .. } = evidence;
    let cores = recordings.iter().map(|run| run.cores).max()?;
    let threads = program.peaks.threads;
    let message = match question.production.cores {
        None if threads > cores => format!(
            "The program ran {threads} threads on {}. Thread pools and malloc's arenas often follow \
             the cores, so give --cores if the production host has more.",
            counted(cores, "core"),
        ),
        Some(wanted) if program.threads > threads => format!(
            "The program ran {threads} threads on {}, so it is sized for {} on {wanted}. Two \
             recordings with different numbers of cores (taskset) show which threads follow them. \
             To cap them, use GOMAXPROCS, OMP_NUM_THREADS, RAYON_NUM_THREADS, \
             TOKIO_WORKER_THREADS or -XX:ActiveProcessorCount.",
            counted(cores, "core"),
            program.threads,
        ),
        _ => return None,
    };
    Some(finding("threads-follow-cores", Severity::Note, message))
}
