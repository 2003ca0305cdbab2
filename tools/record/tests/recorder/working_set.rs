//! The sampled working set of programs that use a known amount of memory.

use ringfort_base::Pages;
use ringfort_record::{Event, Options, Outcome, Recording, WorkingSet};

use crate::support::{run, run_with, scene, shell};

const EPC_MIB: u64 = 64;
const EPC: Pages = Pages::mib(EPC_MIB);
/// What a count may lack because it stayed in a TLB, and have extra for code, stack and libraries.
const UNSEEN: Pages = Pages::mib(16);
const OVERHEAD: Pages = Pages::mib(4);

fn sweeps(name: &str, mib: u64) -> Recording {
    let recording = run(&[scene("sweeps", name), vec![mib.to_string().into()]].concat()).recording;
    assert_eq!(recording.outcome, Outcome::Exited(0));
    recording
}

/// The working set from when the program mapped its `nth` sentinel, counting from zero.
fn since_sentinel(recording: &Recording, nth: usize) -> WorkingSet {
    let mut sentinels = recording.entries.iter().filter(|entry| {
        matches!(entry.event, Event::Map(range, it) if it.shared && range.len() == Pages(1))
    });
    recording.working_set().since(sentinels.nth(nth).unwrap().time)
}

#[track_caller]
fn assert_near(measured: Pages, size: Pages) {
    assert!(size - UNSEEN <= measured && measured <= size + OVERHEAD, "{measured} for {size}");
}

fn check_sweeps(order: &str) {
    for mib in [EPC_MIB / 2, EPC_MIB, EPC_MIB * 4] {
        let (size, recording) = (Pages::mib(mib), sweeps(order, mib));
        let steady = since_sentinel(&recording, 0);
        assert_near(steady.peak(), size);
        assert_eq!(steady.misses_per_second(EPC + OVERHEAD) > 0.0, size > EPC, "{size}");
        assert!(steady.misses_per_second(Pages::mib(8)) > 0.0, "{size}");
    }
}

#[test]
fn a_sequential_sweep_misses_only_if_it_is_larger_than_the_epc() {
    check_sweeps("sequential");
}

#[test]
fn a_random_sweep_misses_only_if_it_is_larger_than_the_epc() {
    check_sweeps("random");
}

#[test]
fn memory_that_is_touched_once_leaves_the_working_set() {
    let (size, recording) = (Pages::mib(128), sweeps("much-then-little", 128));
    let (whole, steady) = (recording.working_set(), since_sentinel(&recording, 1));
    assert!(recording.peaks().touched >= size);
    // The touches may be spread over several rounds, and some may fall between two.
    let seen: Pages = whole.over_time().iter().map(|&(_, used)| used).sum();
    assert!(seen >= Pages(size.0 / 2), "{seen}");
    assert!(steady.over_time().len() >= 3);
    assert!(steady.peak() <= Pages::mib(2) + OVERHEAD, "{}", steady.peak());
}

#[test]
fn processes_are_counted_together() {
    let recording = sweeps("two-processes", 48);
    assert!(recording.peaks().touched < Pages::mib(48) + OVERHEAD);
    assert_near(recording.working_set().peak(), Pages::mib(96));
}

#[test]
fn sampling_can_be_left_out() {
    let sampled = |skip_working_set| {
        let options = Options { skip_working_set, ..Options::default() };
        !run_with(&shell("sleep 1"), &options).recording.working_set().is_empty()
    };
    assert_eq!([false, true].map(sampled), [true, false]);
}
