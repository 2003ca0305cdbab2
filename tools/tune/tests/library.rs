//! What the libraries are predicted to save, and when they are recommended.

mod support;

use std::time::Duration;

use proptest::prelude::*;
use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_config::Runtime;
use ringfort_record::{Backing, Event, Mapping, Recording};
use ringfort_tune::stock::Plans;
use ringfort_tune::{Goal, Library, Objective, Preloading, Program, Question, Tally, Worth};
use support::{Run, config, exec, mapping, nonsense, programs};

const BLOCK: Pages = Pages::mib(8);

fn ask(recording: Recording, question: &Question) -> Library {
    let program = Program::new(&[recording]).unwrap();
    let plans = Plans::new(&program, question.runtime, question.margin);
    let without = *plans.best_dynamic(&question.goal).unwrap();
    let question = Question { edmm: Some(true), ..question.clone() };
    Library::new(&program, &question, &plans.fixed, without).unwrap().unwrap()
}

fn following(policy: &str) -> Question {
    Question { preloading: Preloading::Kept(policy.parse().unwrap()), ..Question::default() }
}

/// The pages that the library adds to a program which asks for none.
fn own_pages() -> u64 {
    let library = ask(Run::dynamic().finish(), &Question::default());
    library.best.tally.counts.eaug - library.without.tally.counts.eaug
}

/// The pages that the default policy saves `run` from adding.
fn saved(run: Run) -> u64 {
    let library = ask(run.finish(), &Question::default());
    library.without.tally.counts.eaug + own_pages() - library.usual.tally.counts.eaug
}

/// Allocates a block and frees it, twenty times, with `between` after each.
fn churn(mut run: Run, mut between: impl FnMut(&mut Run)) -> Run {
    for _ in 0..20 {
        let block = run.allocate(BLOCK);
        run.push(Event::Unmap(block));
        between(&mut run);
    }
    run
}

/// The pages that a cache with a flag for each adds and removes. `Some` takes the lowest fit,
/// `None` frees the oldest block, and the highest pages past `limit` go back.
fn reference_cache(requests: &[Option<usize>], limit: usize) -> (u64, u64) {
    let (mut live, mut present) = (vec![false; 2000], vec![false; 2000]);
    let (mut blocks, mut added, mut removed) = (Vec::new(), 0, 0);
    for &request in requests {
        if let Some(len) = request {
            let start = live.windows(len).position(|pages| !pages.contains(&true)).unwrap();
            added += present[start..start + len].iter().filter(|&&is| !is).count() as u64;
            live[start..start + len].fill(true);
            present[start..start + len].fill(true);
            blocks.push(start..start + len);
        } else if !blocks.is_empty() {
            live[blocks.remove(0)].fill(false);
            let kept: Vec<_> = (0..live.len()).filter(|&at| present[at] && !live[at]).collect();
            for &page in kept.iter().skip(limit) {
                present[page] = false;
                removed += 1;
            }
        }
    }
    (added, removed)
}

proptest! {
    #![proptest_config(config(16))]

    #[test]
    fn the_pages_are_those_of_a_plain_cache(
        requests in prop::collection::vec(prop::option::weighted(0.55, 1..30usize), 1..60),
        limit in 0..80usize,
    ) {
        let (mut run, mut live) = (Run::dynamic(), Vec::new());
        for &request in &requests {
            match request {
                Some(len) => live.push(run.allocate(Pages(len as u64))),
                None if live.is_empty() => {}
                None => run.push(Event::Unmap(live.remove(0))),
            }
        }
        let policy = following(&format!("edmm+lf={}K", 4 * limit));
        let [idle, counts] =
            [Run::dynamic(), run].map(|run| ask(run.finish(), &policy).best.tally.counts);
        let ours = (counts.eaug - idle.eaug, counts.eremove - idle.eremove);
        prop_assert_eq!(ours, reference_cache(&requests, limit));
    }

    #[test]
    fn no_recording_that_can_be_replayed_stops_the_prediction(recording in nonsense()) {
        let mut run = Run::dynamic();
        let own = recording.entries.iter().skip(1).filter(|entry| entry.event != Event::Exit);
        own.for_each(|entry| run.push(entry.event.clone()));
        let recording = run.finish();
        prop_assume!(Program::new(std::slice::from_ref(&recording)).is_ok());
        let Tally { counts, kept, peak_committed, .. } = ask(recording, &following("auto")).best.tally;
        let left = counts.eaug - counts.eremove;
        prop_assert!((kept.0..=peak_committed.0 * counts.ecreate).contains(&left));
    }

    #[test]
    fn a_library_that_keeps_nothing_changes_nothing(recording in programs()) {
        let Library { without, best, worth, .. } = ask(recording, &following("edmm"));
        let (stock, ours) = (without.tally.counts, best.tally.counts);
        prop_assert_eq!(ours.eaug, stock.eaug + stock.ecreate * own_pages());
        prop_assert_eq!((ours.eremove, ours.emodpr), (stock.eremove, stock.emodpr));
        prop_assert_eq!(worth, Worth::NoGain);
    }
}

#[test]
fn it_is_recommended_for_churn_and_not_for_growth_or_a_static_program() {
    let worth = |run: Run| ask(run.finish(), &Question::default()).worth;
    assert_eq!(worth(churn(Run::dynamic(), |_| {})), Worth::Recommended);
    assert_eq!(worth(churn(Run::new(), |_| {})), Worth::OutOfReach);
    let mut growth = Run::dynamic();
    growth.allocate(Pages::mib(100));
    assert_eq!(worth(growth), Worth::NoGain);
}

#[test]
fn only_plain_private_mappings_are_saved() {
    let plain = mapping(Backing::Anonymous, Perm::RW);
    let twice = |mapping: Mapping, perm: Perm| {
        let (mut run, range) = (Run::dynamic(), PageRange::at(Page(1 << 30), BLOCK));
        for _ in 0..2 {
            run.push(Event::Map(range, mapping));
            run.push(Event::Protect(range, perm));
            run.push(Event::Touch(range));
            run.push(Event::Unmap(range));
        }
        saved(run)
    };
    assert_eq!(twice(plain, Perm::RW), BLOCK.0);
    assert_eq!(twice(Mapping { backing: Backing::Brk, ..plain }, Perm::RW), BLOCK.0);
    assert_eq!(twice(plain, Perm::READ), 0);
    for other in [
        Mapping { shared: true, ..plain },
        Mapping { no_reserve: true, ..plain },
        Mapping { perm: Perm::NONE, ..plain },
        Mapping { backing: Backing::File, ..plain },
        Mapping { backing: Backing::ThreadStack, ..plain },
    ] {
        assert_eq!(twice(other, Perm::RW), 0, "{other:?}");
    }
}

#[test]
fn a_fork_empties_the_cache_and_a_static_program_after_an_exec_has_none() {
    let library = ask(churn(Run::dynamic(), |run| run.child(|_| {})).finish(), &following("auto"));
    assert_eq!(library.best.tally.counts.eremove, 20 * BLOCK.0);
    let mut run = Run::dynamic();
    run.push(exec());
    assert_eq!(saved(churn(run, |_| {})), 0);
}

#[test]
fn what_one_threads_arena_discards_serves_another() {
    let mut run = Run::dynamic();
    for start in [Page(1 << 30), Page(1 << 31)] {
        let arena = PageRange::at(start, Pages::mib(64));
        let reserved = Mapping { no_reserve: true, ..mapping(Backing::Anonymous, Perm::NONE) };
        run.push(Event::Map(arena, reserved));
        let used = arena.first(BLOCK);
        run.push(Event::Protect(used, Perm::RW));
        for _ in 0..2 {
            run.push(Event::Touch(used));
            run.push(Event::Discard(used));
        }
    }
    assert_eq!(saved(run), BLOCK.0);
}

#[test]
fn a_buffer_grows_where_it_lies() {
    let mut run = Run::dynamic();
    let from = run.allocate(BLOCK);
    run.push(Event::Remap { from, to: PageRange::at(Page(1 << 30), BLOCK + BLOCK) });
    assert_eq!(saved(run), BLOCK.0);
}

#[test]
fn a_program_that_pauses_for_longer_than_the_decay_gets_a_policy_without_it() {
    let policy = |seconds| {
        let run = churn(Run::dynamic(), |run| {
            run.wait(Duration::from_secs(seconds));
            // Only a call makes the library look at the clock.
            run.allocate(Pages(1));
        });
        ask(run.finish(), &Question::default()).best.policy.to_string()
    };
    assert_eq!(policy(2), "auto");
    assert!(policy(20).starts_with("edmm+lf="));
}

#[test]
fn a_limit_on_memory_caps_the_cache() {
    // What the cache keeps cannot serve a file, so the two add up.
    let files = |run: &mut Run| {
        let file = run.map(Pages(BLOCK.0 / 2), Backing::File, Perm::READ);
        run.push(Event::Unmap(file));
    };
    let recording = churn(Run::dynamic(), files).finish();
    let with = |goal| ask(recording.clone(), &Question { goal, ..Question::default() });
    let most = with(Goal::default()).best.tally.peak_committed - Pages::mib(2);
    let capped = with(Goal { max_memory: Some(most), ..Goal::default() });
    assert_eq!(capped.best.policy.to_string(), "auto+lf=6M");
    assert_eq!((capped.worth, capped.best.tally.peak_committed), (Worth::Recommended, most));
    let frugal = with(Goal { objective: Objective::Memory, ..Goal::default() });
    assert_eq!(frugal.worth, Worth::CostsMemory);
}

#[test]
fn the_sdk_gets_lazy_free_only_for_a_heap_that_shrinks_and_grows_again() {
    let goal = Goal { objective: Objective::Startup, ..Goal::default() };
    let sdk = Question { runtime: Runtime::SgxSdk, goal, ..Question::default() };
    let Library { without, usual, best, worth, .. } = ask(churn(Run::new(), |_| {}).finish(), &sdk);
    assert!(best.policy.keep.is_some() && worth == Worth::Recommended);
    let [intel, batched, lazy] = [without.tally, usual.tally, best.tally].map(|it| it.counts);
    assert_eq!((batched.eaug, batched.eremove), (intel.eaug, intel.eremove));
    // Each round has one exit to add its pages, and two to remove them.
    assert_eq!((batched.exits(), lazy.exits()), (60, 1));
    assert_eq!((lazy.eaug * 20, lazy.eremove), (intel.eaug, 0));

    let mut growth = Run::new();
    growth.allocate(Pages::mib(100));
    assert_eq!(ask(growth.finish(), &sdk).best.policy.to_string(), "edmm+batch");
}
