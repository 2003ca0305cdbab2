//! The stock runtimes' sizes and counts.

mod support;

use std::time::Duration;

use proptest::prelude::*;
use ringfort_base::{Pages, Perm};
use ringfort_config::{Limits, Runtime};
use ringfort_record::{Backing, Event, Recording};
use ringfort_tune::stock::{Draws, Margin, Plans, fit};
use ringfort_tune::{Advice, Production, Program, Question};
use support::{Run, config, nonsense, programs};

fn plans(run: Run, runtime: Runtime) -> Plans {
    Plans::new(&Program::new(&[run.finish()]).unwrap(), runtime, Margin::default())
}

/// A heap with a flag for each page. `Some` takes a block, and `None` frees the oldest.
fn reference_heap(requests: &[Option<usize>]) -> (usize, usize) {
    let (mut taken, mut live, mut peak) = (Vec::<bool>::new(), Vec::new(), 0);
    for &request in requests {
        if let Some(len) = request {
            let is_free = |at: &usize| taken.iter().skip(*at).take(len).all(|taken| !taken);
            let start = (0..=taken.len()).find(is_free).unwrap();
            taken.resize(taken.len().max(start + len), false);
            taken[start..start + len].fill(true);
            live.push(start..start + len);
            peak = taken.iter().filter(|&&taken| taken).count().max(peak);
        } else if !live.is_empty() {
            taken[live.remove(0)].fill(false);
        }
    }
    (peak, taken.len())
}

proptest! {
    #![proptest_config(config(4))]

    #[test]
    fn a_heaps_peak_and_holes_are_those_of_a_plain_first_fit(
        requests in prop::collection::vec(prop::option::weighted(0.6, 1..30usize), 1..60),
    ) {
        let (mut run, mut live) = (Run::new(), Vec::new());
        for &request in &requests {
            // None of these is in the heap.
            run.map(Pages(7), Backing::File, Perm::READ);
            run.map(Pages(9), Backing::Anonymous, Perm::NONE);
            run.map(Pages(5), Backing::ThreadStack, Perm::RW);
            match request {
                Some(len) => live.push(run.allocate(Pages(len as u64))),
                None if live.is_empty() => {}
                None => run.push(Event::Unmap(live.remove(0))),
            }
        }
        let sizing = plans(run, Runtime::OpenEnclave).sizing;
        let ours = (sizing.reserved.0 as usize, (sizing.reserved + sizing.holes).0 as usize);
        prop_assert_eq!(ours, reference_heap(&requests));
    }
}

proptest! {
    #![proptest_config(config(16))]

    #[test]
    fn an_advised_size_fits_fresh_layouts_and_half_of_it_lacks_the_margin(run in programs()) {
        let program = Program::new(&[run]).unwrap();
        for runtime in Runtime::ALL {
            let limits = Plans::new(&program, runtime, Margin::default()).fixed.limits;
            let half = Limits { memory: Pages(limits.memory.0 / 2), ..limits };
            let failed = |limits, margin, draws| fit(&program, runtime, limits, margin, draws).failed;
            let fresh = Draws { count: Some(1000), seed: 7 };
            prop_assert_eq!(failed(&limits, Margin::NONE, fresh), 0, "{}", runtime);
            // At the edge only a rare layout fails, which other draws than the tuner's may lack.
            prop_assert!(failed(&half, Margin::default(), Draws::default()) > 0, "{}", runtime);
        }
    }

    #[test]
    fn no_recording_panics_the_advice(run in nonsense(), runtime in prop::sample::select(&Runtime::ALL[..])) {
        let production = Production { cores: Some(16), warm_up: Duration::from_secs(3) };
        let question = Question { runtime, production, ..Question::default() };
        if let Ok(advice) = Advice::new(&[run], &question, &mut |_| ()) {
            prop_assert!(advice.fixed.limits.memory >= advice.plans.sizing.needed());
        }
    }
}

#[test]
fn gramine_commits_a_reservation_at_once_and_trims_it_with_two_calls() {
    let mut run = Run::new();
    let range = run.map(Pages(100), Backing::Anonymous, Perm::NONE);
    run.push(Event::Protect(range.first(Pages(10)), Perm::RW));
    run.push(Event::Unmap(range));
    let counts = plans(run, Runtime::Gramine).dynamic[0].tally.counts;
    assert_eq!((counts.eaug, counts.aex, counts.eremove), (100, 100, 100));
    // It restricts all of the pages, and asks the host even to widen ten.
    assert_eq!((counts.emodpr, counts.emodpe, counts.eexit), (110, 10, 1 + 1 + 2));
}

#[test]
fn the_sdk_adds_and_trims_only_above_its_static_heap() {
    let mut run = Run::new();
    for _ in 0..3 {
        let scratch = run.allocate(Pages::mib(49));
        run.push(Event::Unmap(scratch));
    }
    for plan in plans(run, Runtime::SgxSdk).dynamic {
        let above = Pages::mib(49).saturating_sub(plan.limits.static_memory);
        // Less than 2 MiB at the top of the heap is never trimmed.
        let expected =
            if above > Pages::mib(2) { (3 * above.0, 3 * above.0) } else { (above.0, 0) };
        assert_eq!((plan.tally.counts.eaug, plan.tally.counts.eremove), expected);
    }
}

#[test]
fn occlum_holds_the_processes_that_live_at_once_but_no_copy_for_one_that_is_spawned() {
    let mut run = Run::new();
    run.allocate(Pages::mib(100));
    for mib in [30, 40] {
        run.child(|child| {
            child.push(Event::Exec { name: "tool".into(), stack_limit: None });
            child.allocate(Pages::mib(mib));
        });
    }
    let plans = plans(run, Runtime::Occlum);
    // Each process has 1 MiB for its break.
    assert_eq!(plans.sizing.reserved, Pages::mib(100 + 40 + 2));
    assert!(plans.dynamic.iter().all(|plan| plan.tally.counts.eremove == 0));
}

fn threaded(cores: u32, threads: u32) -> Recording {
    let mut run = Run::new();
    for _ in 1..threads {
        let stack = run.map(Pages::mib(2), Backing::ThreadStack, Perm::RW);
        run.push(Event::ThreadStart { stack: stack.end() - Pages(1) });
    }
    Recording { cores, ..run.finish() }
}

#[test]
fn threads_and_their_stacks_follow_the_cores() {
    let on_64_cores = |runs: &[Recording]| {
        let production = Production { cores: Some(64), ..Production::default() };
        Program::in_production(runs, production).unwrap()
    };
    // One sample cannot tell ten fixed threads and two for each core from seven for each.
    assert_eq!(on_64_cores(&[threaded(2, 15)]).threads, 1 + 7 * 64);
    let program = on_64_cores(&[threaded(2, 15), threaded(4, 19)]);
    assert_eq!((program.threads, program.peaks.threads), (11 + 2 * 64, 19));
    let sizing = Plans::new(&program, Runtime::Gramine, Margin::default()).sizing;
    assert!(sizing.reserved >= Pages::mib(2 * 138));
    assert_eq!(on_64_cores(&[threaded(8, 3)]).threads, 3);
}
