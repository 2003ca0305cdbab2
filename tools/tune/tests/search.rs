//! The search against brute force, and replay against itself and against nonsense.

mod support;

use std::time::Duration;

use proptest::prelude::*;
use ringfort_base::{PageRange, Pages, Perm};
use ringfort_pages::Policy;
use ringfort_record::{Backing, Entry, Event, Recording};
use ringfort_sgx_model::Driver;
use ringfort_tune::{Goal, Objective, Production, Program, Setup, Tally, replay, search};

use crate::support::{Run, config, nonsense, programs};

const OBJECTIVES: [Objective; 4] =
    [Objective::Total, Objective::Startup, Objective::Memory, Objective::Harmony];

fn prepare(recording: Recording) -> Program {
    Program::new(&[recording]).unwrap()
}

fn count(program: &Program, policy: &str) -> Tally {
    replay(program, policy.parse().unwrap(), Setup::default()).unwrap()
}

fn grid() -> Vec<Policy> {
    let mut policies = vec![Policy::STATIC];
    for mode in
        ["auto", "edmm", "edmm+batch", "edmm+demand", "edmm+batch+demand=8", "edmm+batch+demand=64"]
    {
        for pre in ["", "+pre=1M", "+pre=4M", "+pre=16M"] {
            for keep in ["", "+lf=1M", "+lf=15%", "+lf=100%"] {
                policies.push(format!("{mode}{pre}{keep}").parse().unwrap());
            }
        }
    }
    policies
}

proptest! {
    #![proptest_config(config(4))]

    #[test]
    fn no_policy_in_a_grid_beats_the_choice(
        recording in programs(),
        driver in prop_oneof![Just(Driver::Stock), Just(Driver::Batch)],
        max_startup in prop::option::of((28..60u64).prop_map(Duration::from_millis)),
        spare_percent in prop::option::of(0..50u64),
        warm_up in prop_oneof![3 => Just(0), 1 => 1..12u64].prop_map(Duration::from_secs),
    ) {
        let program = Program::in_production(&[recording], Production { cores: None, warm_up }).unwrap();
        let least = count(&program, "edmm+demand").peak_committed;
        let max_memory = spare_percent.map(|spare| least + Pages(least.0 * spare / 100));
        let setup = Setup { enclave_size: None, driver };
        let rivals: Vec<_> =
            grid().into_iter().map(|rival| (rival, replay(&program, rival, setup).unwrap())).collect();
        for objective in OBJECTIVES {
            let goal = Goal { objective, max_startup, max_memory, ..Goal::default() };
            let choice = search(&program, &goal, driver, true, &mut |_| ()).unwrap();
            prop_assert_eq!(Ok(choice.tally), replay(&program, choice.policy, setup));
            let score = |tally| (goal.score(tally).excess, goal.score(tally).objective);
            for (rival, tally) in &rivals {
                let (ours, theirs) = (score(&choice.tally), score(tally));
                prop_assert!(ours <= theirs, "{goal:?}: {} {ours:?}, {rival} {theirs:?}", choice.policy);
            }
        }
    }

    #[test]
    fn a_sweep_counts_the_same_as_its_pages_one_by_one(recording in programs()) {
        let split = |entry: &Entry| match entry.event {
            Event::Touch(range) => {
                let touch = |page| Entry { event: Event::Touch(PageRange::single(page)), ..*entry };
                range.pages().map(touch).collect()
            }
            _ => vec![entry.clone()],
        };
        // A stack is swept from its top, so splitting would change the order.
        let mut whole = recording;
        whole.entries.retain(|entry| {
            !matches!(entry.event, Event::Map(_, mapping) if mapping.backing == Backing::ThreadStack)
        });
        let entries = whole.entries.iter().flat_map(split).collect();
        let (single, whole) = (prepare(Recording { entries, ..whole.clone() }), prepare(whole));
        for policy in ["edmm+demand", "edmm+demand=2+lf=1M", "edmm+pre=1M+demand=7+lf=100%"] {
            prop_assert_eq!(count(&whole, policy), count(&single, policy), "{}", policy);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8 * config(1).cases, ..config(1) })]

    #[test]
    fn no_recording_that_can_be_read_causes_a_panic(recording in nonsense()) {
        if let Ok(program) = Program::new(&[recording]) {
            for policy in ["static", "edmm", "auto", "edmm+pre=64K+batch+demand=3+lf=64K"] {
                for enclave_size in [None, Some(Pages(300))] {
                    let setup = Setup { enclave_size, ..Setup::default() };
                    let _ = replay(&program, policy.parse().unwrap(), setup);
                }
            }
        }
    }
}

#[test]
fn a_file_neither_counts_as_anonymous_memory_nor_hides_an_earlier_peak() {
    let mut run = Run::new();
    let data = run.allocate(Pages(100));
    run.push(Event::Unmap(data));
    let file = run.map(Pages(500), Backing::File, Perm::READ);
    run.push(Event::Unmap(file));
    let tally = count(&prepare(run.finish()), "edmm");
    assert_eq!((tally.peak_anonymous, tally.peak_committed), (Pages(100), Pages(500)));
}

#[test]
fn the_effort_on_hundreds_of_forks_is_bounded_by_the_programs_own_time() {
    let mut run = Run::new();
    for _ in 0..100 {
        let range = run.map(Pages(64), Backing::Anonymous, Perm::RW);
        run.push(Event::Touch(range.first(Pages(40))));
    }
    for _ in 0..300 {
        run.child(|child| _ = child.allocate(Pages(1000)));
    }
    let recording = run.finish();
    let trials = |cpu_time| {
        let (program, mut trials) = (prepare(Recording { cpu_time, ..recording.clone() }), 0);
        search(&program, &Goal::default(), Driver::Stock, true, &mut |_| trials += 1).unwrap();
        trials
    };
    let (brief, long) = (trials(Duration::ZERO), trials(Duration::from_secs(6)));
    assert!(brief < long, "{brief} trials for a brief run, and {long} for a long one");
}
