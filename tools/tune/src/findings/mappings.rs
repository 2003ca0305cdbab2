//! Mappings that cost far more in an enclave than they do natively.

use ringfort_base::Pages;
use ringfort_config::Runtime;

use super::{Evidence, Finding, Severity, counted, finding, human};
use crate::habits::{ARENA, Language};
use crate::host::arenas;
use crate::script::{Kind, Script, Source, Step};
use crate::stock::blocks::{Blocks, Sizes};
use crate::stock::has_mmap;

/// A reservation is a mapping of at least this size, of which less than a quarter is ever touched.
const LEAST_RESERVATION: Pages = Pages::mib(32);
/// Reservations are reported once they reach this size together.
const LARGE: Pages = Pages::mib(256);
/// V8 surrounds each WebAssembly memory with guard regions of at least this size.
const WASM_GUARDS: Pages = Pages::mib(8 << 10);
/// What is proposed for each of the JVM's class space and code cache.
const JVM_SPACE: Pages = Pages::mib(64);
/// The least buffer and the least discarded memory that are worth a word.
const NOTABLE: Pages = Pages::mib(8);

/// The most that a process holds in reservations at once, and the largest of them.
fn reservations(script: &Script) -> (Pages, Pages) {
    let mut used = Vec::with_capacity(script.regions.len());
    for step in &script.steps {
        match *step {
            Step::Place(_, Source::File) => used.push(script.regions[used.len()].len),
            Step::Place(..) | Step::PlaceBrk => used.push(Pages::ZERO),
            Step::Touch(span, _) | Step::Map(span, _, Source::File) => {
                used[span.region] += span.pages.len();
            }
            _ => {}
        }
    }
    let is_reservation = |index: usize| {
        let region = script.regions[index];
        let is_large = region.len >= LEAST_RESERVATION && region.kind == Kind::Ordinary;
        is_large && !region.inherited && used[index].0 < region.len.0 / 4
    };
    let sizes = Sizes { stack: Pages::ZERO, brk: Pages::ZERO };
    let lens = (0..used.len()).filter(|&at| is_reservation(at)).map(|at| script.regions[at].len);
    (Blocks::mapped(script, sizes, is_reservation).peak, lens.max().unwrap_or_default())
}

pub(super) fn large_reservation(evidence: &Evidence) -> Option<Finding> {
    let Evidence { program, question, plans, .. } = evidence;
    let scripts = program.scripts.iter().map(|script| (reservations(script), script));
    let ((total, largest), script) = scripts.max_by_key(|&(sizes, _)| sizes)?;
    if total < LARGE || !has_mmap(question.runtime) {
        return None;
    }
    let remedy = match script.habits.language {
        Some(Language::Java) => {
            let heap = Pages((2 * program.peaks.touched.0).next_power_of_two());
            let rest = plans.sizing.reserved.saturating_sub(total);
            format!(
                "The JVM reserves a quarter of the memory that it sees, and over 1 GiB for classes \
                 and code. With -Xmx{heap} -XX:CompressedClassSpaceSize={JVM_SPACE} \
                 -XX:ReservedCodeCacheSize={JVM_SPACE} -XX:+UseSerialGC it would map about {}; \
                 record it with them for the size.",
                human(rest + heap + JVM_SPACE + JVM_SPACE),
            )
        }
        Some(Language::Node) if largest >= WASM_GUARDS => {
            "V8 reserves that much around each WebAssembly memory. Run Node with \
             --disable-wasm-trap-handler (20.15, 22.2 and later) and give each memory a maximum, \
             or use EDMM."
                .into()
        }
        Some(Language::Node) => {
            "V8 reserves a range for code, and more for its heap. Bound the heap with \
             --max-old-space-size, drop the code range with --jitless, or use EDMM."
                .into()
        }
        Some(Language::Go) => {
            "Go's runtime reserves over 1 GiB of tables as it starts, and no flag shrinks them. \
             GOMEMLIMIT and GOGC bound the heap above that, and GOMAXPROCS the threads. EGo builds \
             a runtime with smaller tables."
                .into()
        }
        _ => "Reserve only what can be used, or map it with MAP_NORESERVE and use EDMM.".to_owned(),
    };
    let message = format!(
        "{} reserves {} that it barely uses, up to {} in one piece. Without EDMM the enclave must \
         hold and load all of it. {remedy}",
        script.habits.name,
        human(total),
        human(largest),
    );
    Some(finding("large-reservation", Severity::Warning, message))
}

pub(super) fn malloc_arenas(evidence: &Evidence) -> Option<Finding> {
    let script = evidence.program.scripts.iter().max_by_key(|script| arenas(script))?;
    let count = arenas(script);
    let size = Pages(ARENA.0 * u64::from(count));
    let message = format!(
        "In {}, glibc's malloc gives the threads {} of 64 MiB, {} in all. When one does not fit, \
         malloc tries again on every call, which is slow and shows no error. Set \
         MALLOC_ARENA_MAX=1 (--env MALLOC_ARENA_MAX=1 records with it), at the price of threads \
         waiting for one lock when they allocate; or keep the larger enclave.",
        script.habits.name,
        counted(count, "arena"),
        human(size),
    );
    let severity = if size >= LARGE { Severity::Warning } else { Severity::Note };
    (count > 0 && has_mmap(evidence.question.runtime))
        .then(|| finding("malloc-arenas", severity, message))
}

pub(super) fn realloc_copy(evidence: &Evidence) -> Option<Finding> {
    let habits = evidence.program.scripts.iter().map(|script| &script.habits);
    let habits = habits.max_by_key(|habits| habits.growths.largest)?;
    let (growths, runtime) = (habits.growths, evidence.question.runtime);
    let message = format!(
        "{} grows buffers of up to {} with realloc, in {}. {} has no mremap, so each step holds the \
         old and the new buffer together, which the size allows for, and copies: {} in all. \
         Allocate the final size at once, or keep the data in chunks.",
        habits.name,
        human(growths.largest),
        counted(growths.count, "step"),
        runtime.title(),
        human(growths.copied),
    );
    (growths.largest >= NOTABLE && runtime != Runtime::Occlum)
        .then(|| finding("realloc-copy", Severity::Warning, message))
}

pub(super) fn discard_frees_nothing(evidence: &Evidence) -> Option<Finding> {
    let habits = evidence.program.scripts.iter().map(|script| &script.habits);
    let habits = habits.max_by_key(|habits| habits.discarded)?;
    let runtime = evidence.question.runtime;
    let message = format!(
        "{} gives back {} with MADV_DONTNEED. {} frees no page on that call, even with EDMM, so no \
         saving is counted for it.",
        habits.name,
        human(habits.discarded),
        runtime.title(),
    );
    (habits.discarded >= NOTABLE && has_mmap(runtime))
        .then(|| finding("discard-frees-nothing", Severity::Note, message))
}
