//! Gives a process the threads and arenas that it would have on a host with more cores.

use ringfort_base::{Page, PageRange, Pages, Perm};

use crate::habits::ARENA;
use crate::script::{Kind, Region, Script, Source, Span, Step};

/// glibc's limit on arenas (`NARENAS_FROM_NCORES` in `malloc.c`). One of them is the break.
const ARENAS_PER_CORE: u32 = 8;
/// What a thread that does little uses of its stack, and what a new arena makes writable.
const STACK_USED: Pages = Pages(2);
const ARENA_USED: Pages = Pages(33);
/// No runtime takes more, and a script's size stays bounded.
const MOST_THREADS: u32 = 1 << 14;

/// How a program's threads follow the cores.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trend {
    cores: u32,
    /// Known only if the runs had different numbers of cores.
    threads_per_core: Option<f64>,
}

impl Trend {
    /// The trend towards `cores`, from each run's cores and peak of threads.
    pub fn new(cores: u32, runs: &[(u32, u32)]) -> Self {
        let most = runs.iter().copied().max();
        let fewest = runs.iter().copied().min_by_key(|&(cores, threads)| (cores, !threads));
        let threads_per_core = most.zip(fewest).filter(|(a, b)| a.0 > b.0).map(|(most, fewest)| {
            f64::from(most.1.saturating_sub(fewest.1)) / f64::from(most.0 - fewest.0)
        });
        Self { cores, threads_per_core }
    }

    /// Adds to a process that ran on `cores`. The additions last for all of its life.
    pub fn apply(self, script: &mut Script, cores: u32) {
        let workers = script.habits.threads.saturating_sub(1);
        let more_cores = self.cores.saturating_sub(cores);
        // With one sample, any pool that is large enough to follow the cores is taken to do so.
        let guess = f64::from(workers) / f64::from(cores.max(1));
        let per_core = self.threads_per_core.unwrap_or(guess);
        let follows = workers > 0 && workers + 1 >= cores;
        let wanted = if follows { (per_core * f64::from(more_cores)).ceil() as u32 } else { 0 };
        let threads = wanted.min(MOST_THREADS);

        let had = arenas(script);
        let at_limit = had + 1 >= cores.saturating_mul(ARENAS_PER_CORE);
        let all = workers + threads;
        let share = f64::from(had) / f64::from(workers.max(1));
        let wanted = if at_limit { all } else { (share * f64::from(all)).ceil() as u32 };
        let limit = self.cores.saturating_mul(ARENAS_PER_CORE).saturating_sub(1);
        let arenas = wanted.min(limit).saturating_sub(had);

        let stack = script.regions.iter().rfind(|region| region.is_stack()).copied();
        let stacks = stack.into_iter().cycle().take(threads as usize);
        let arena = Region { len: ARENA, kind: Kind::Arena, inherited: false };
        prepend(script, stacks.chain(std::iter::repeat_n(arena, arenas as usize)).collect());
        script.habits.threads += threads;
    }
}

/// The number of arenas besides the break. One that outgrows its heap takes another, so there are
/// taken to be no more than the threads.
pub(crate) fn arenas(script: &Script) -> u32 {
    let heaps = script.regions.iter().filter(|region| region.kind == Kind::Arena).count();
    heaps.min(script.habits.threads.saturating_sub(1) as usize) as u32
}

/// Maps stacks and arenas as glibc does, before all else.
fn prepend(script: &mut Script, regions: Vec<Region>) {
    for span in script.steps.iter_mut().filter_map(Step::span_mut) {
        span.region += regions.len();
    }
    let steps = regions.iter().enumerate().flat_map(|(index, region)| {
        let whole = PageRange::at(Page(0), region.len);
        let (source, writable, used) = match region.kind {
            Kind::Arena => (Source::LazyZeroes, whole.first(ARENA_USED), whole.first(Pages(1))),
            _ => (Source::Zeroes, whole, whole.last(STACK_USED)),
        };
        let span = |pages| Span { region: index, pages };
        let place = Step::Place(Perm::NONE, source);
        [place, Step::Protect(span(writable), Perm::RW), Step::Touch(span(used), Perm::RW)]
    });
    script.steps.splice(..0, steps);
    script.regions.splice(..0, regions);
}
