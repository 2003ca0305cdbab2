//! Results of Harmony (Kumar et al.) and of Dhanraj et al., on programs of the same shapes.

mod support;

use ringfort_base::Pages;
use ringfort_pages::Policy;
use ringfort_record::Event;
use ringfort_sgx_model::Driver;
use ringfort_tune::{Costs, Program, Setup, replay};

use crate::support::Run;

fn prepare(run: Run) -> Program {
    Program::new(&[run.finish()]).unwrap()
}

#[test]
fn harmonys_worked_example_has_an_impact_score_of_a_quarter() {
    let mut run = Run::new();
    let first = run.allocate(Pages::mib(100));
    run.push(Event::Unmap(first.last(Pages::mib(50))));
    let second = run.allocate(Pages::mib(100));
    run.push(Event::Unmap(first.first(Pages::mib(50))));
    run.push(Event::Unmap(second));
    assert!((prepare(run).impact_score - 0.25).abs() < 1e-9);
}

/// The fixed part is added once, and whatever scratch lies beyond the pool once for each call.
#[test]
fn harmonys_microbenchmarks_follow_the_closed_form_of_its_table_ii() {
    const PEAK: u64 = 256_000;
    const CALLS: u64 = 2;
    for fixed in [PEAK, PEAK / 2, 0] {
        let mut run = Run::new();
        if fixed > 0 {
            run.allocate(Pages(fixed));
        }
        for _ in (0..CALLS).filter(|_| fixed < PEAK) {
            let scratch = run.allocate(Pages(PEAK - fixed));
            run.push(Event::Unmap(scratch));
        }
        let program = prepare(run);
        for pool in (0..=10).map(|tenths| PEAK * tenths / 10) {
            let policy = Policy { pre: Pages(pool), ..Policy::EDMM };
            let counts = replay(&program, policy, Setup::default()).unwrap().counts;
            let eaug = fixed.saturating_sub(pool) + CALLS * (PEAK - fixed.max(pool));
            // The address held for the break takes one page of the pool, and so adds one per call.
            assert_eq!(counts.eadd, pool);
            assert!((eaug..=eaug + CALLS).contains(&counts.eaug), "{fixed} {pool}: {counts:?}");
        }
    }
}

#[test]
fn each_optimisation_helps_a_collector_and_demand_alone_hurts_it() {
    let mut run = Run::new();
    for arenas in [128, 48, 48, 48] {
        let ranges: Vec<_> = (0..arenas).map(|_| run.allocate(Pages::mib(1))).collect();
        for range in ranges {
            run.push(Event::Unmap(range));
        }
    }
    let program = prepare(run);
    for driver in [Driver::Stock, Driver::Batch] {
        let setup = Setup { enclave_size: Some(Pages::mib(512)), driver };
        let time = |policy: &str| {
            let tally = replay(&program, policy.parse().unwrap(), setup).unwrap();
            Costs::default().run_ms(&tally.counts).middle
        };
        for ever_faster in [
            &[
                "edmm+demand",
                "edmm",
                "edmm+pre=32M",
                "edmm+pre=32M+batch",
                "edmm+pre=32M+batch+lf=5%",
                "static",
            ][..],
            &["edmm+demand", "edmm+demand=8", "edmm+demand=64", "edmm+demand=64+lf=5%"],
        ] {
            let times: Vec<_> = ever_faster.iter().copied().map(time).collect();
            assert!(times.is_sorted_by(|a, b| a > b), "{ever_faster:?}: {times:?}");
        }
    }
}
