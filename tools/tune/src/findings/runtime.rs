//! What holds for the chosen runtime and settings, whatever the program does.

use ringfort_base::Pages;
use ringfort_config::Runtime;

use super::{Evidence, Finding, Severity, finding, human};
use crate::{Preloading, stock};

/// The largest heap of an EGo program that is built without `ego_largeheap`.
const EGO_SMALL_HEAP: Pages = Pages::mib(16 << 10);

/// A limit of the runtime's that no key can raise.
pub(super) fn runtime_limit(evidence: &Evidence) -> Option<Finding> {
    let Evidence { program, question, plan, .. } = evidence;
    let (runtime, limits) = (question.runtime, &plan.limits);
    let rules = stock::rules(runtime);
    let (threads, slots) =
        (rules.threads(program), limits.threads.saturating_sub(rules.own_threads()));
    let (severity, message) = if threads > slots && stock::caps_threads(runtime, limits) {
        let title = runtime.title();
        let message = format!(
            "The program runs {threads} threads at once, and {title} can give it at most {slots}. \
             Cap its thread pools, such as with GOMAXPROCS."
        );
        (Severity::Error, message)
    } else if runtime == Runtime::Ego && limits.memory > EGO_SMALL_HEAP {
        let message = "A heapSize above 16384 needs a build with `-tags ego_largeheap`.";
        (Severity::Warning, message.into())
    } else {
        return None;
    };
    Some(finding("runtime-limit", severity, message))
}

pub(super) fn limit_unmet(evidence: &Evidence) -> Option<Finding> {
    let Evidence { question, plan, library, choice, .. } = evidence;
    let choices = [(question.runtime.title(), &plan.tally), ("the page manager", &choice.tally)];
    let preloaded = library.filter(|_| question.preloading != Preloading::Open);
    let choices = choices.into_iter().chain(preloaded.map(|it| ("the library", &it.best.tally)));
    let unmet = choices.filter(|(_, tally)| question.goal.score(tally).excess > 0.0);
    let sentences = unmet.map(|(chooser, tally)| {
        format!(
            "No choice for {chooser} is within the limits: the nearest loads in about {:.0} ms and \
             commits {}.",
            question.goal.startup_ms(tally.loaded).middle,
            human(tally.peak_committed),
        )
    });
    let message = sentences.collect::<Vec<_>>().join(" ");
    (!message.is_empty()).then(|| finding("limit-unmet", Severity::Warning, message))
}

pub(super) fn edmm_inactive(evidence: &Evidence) -> Option<Finding> {
    let Evidence { question, plans, plan, .. } = evidence;
    let message = format!(
        "EDMM needs SGX2 and Linux 6.0 or later. Where either is missing, the SDK gives no error \
         and the heap stops at HeapInitSize, {}, of the {} that the program needs. For such hosts, \
         use --edmm off.",
        human(plan.limits.static_memory),
        human(plans.sizing.needed()),
    );
    (question.runtime == Runtime::SgxSdk && plan.limits.edmm)
        .then(|| finding("edmm-inactive", Severity::Warning, message))
}

/// What a native run cannot show.
pub(super) fn not_recorded(evidence: &Evidence) -> Option<Finding> {
    let message = match evidence.question.runtime {
        Runtime::Gramine => return None,
        Runtime::Occlum => format!(
            "Occlum has two pools. The user space is sized from the run. The kernel heap, {}, is an \
             estimate, since a native run cannot show it: it grows with open files, sockets and the \
             encrypted file system's cache. If Occlum itself reports a failed allocation, raise \
             kernel_space_heap_size; if the program does, user_space_size.",
            human(evidence.plan.limits.kernel_heap?),
        ),
        Runtime::Ego => "A native run cannot show the files that EGo keeps in memory, which come \
                         out of heapSize too: add the size of embedded files and of any memfs mount."
            .into(),
        Runtime::Fortanix => "A native run cannot show the buffers that are copied across the \
                              enclave's boundary, nor the heap's own overhead, which differs from \
                              that of the native allocator. The margin covers small differences."
            .into(),
        Runtime::SgxSdk | Runtime::OpenEnclave => {
            "A native run stands in for the enclave only if it runs the trusted code, from as many \
             threads as will call into it. It cannot show the buffers that ECALLs copy onto the \
             heap: add the largest, for each thread."
                .into()
        }
    };
    Some(finding("not-recorded", Severity::Note, message))
}
