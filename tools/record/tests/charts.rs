//! The working set and memory over time, for recordings whose answers are known exactly.

#![expect(clippy::float_cmp, reason = "the times and counts give exact quotients")]

use std::time::Duration;

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_record::{
    Backing, Entry, Event, Mapping, Outcome, ProcessId, Recording, Sample, Usage, WorkingSet,
};

/// A run of 100 seconds, with these events by second and process.
fn recording(events: impl IntoIterator<Item = (u64, u32, Event)>) -> Recording {
    let exec = (0, 0, Event::Exec { name: "p".into(), stack_limit: None });
    let entries = [exec].into_iter().chain(events).map(|(second, process, event)| Entry {
        time: Duration::from_secs(second),
        process: ProcessId(process),
        event,
    });
    Recording {
        program: "p".into(),
        cores: 1,
        entries: entries.collect(),
        samples: Vec::new(),
        outcome: Outcome::Exited(0),
        wall_time: Duration::from_secs(100),
        cpu_time: Duration::ZERO,
    }
}

/// Each sample is its start and end in seconds, and its pages.
fn working_set(samples: &[(u64, u64, u64)]) -> WorkingSet {
    let samples = samples.iter().map(|&(start, end, used)| Sample {
        start: Duration::from_secs(start),
        end: Duration::from_secs(end),
        used: Pages(used),
    });
    Recording { samples: samples.collect(), ..recording([]) }.working_set()
}

#[test]
fn the_miss_rate_is_the_footprints_slope_at_the_size_of_the_epc() {
    let set = working_set(&[(0, 1, 100), (0, 4, 250), (0, 16, 370)]);
    let rates = [0, 99, 100, 249, 250, 369, 370].map(|epc| set.misses_per_second(Pages(epc)));
    assert_eq!(rates, [100.0, 100.0, 50.0, 50.0, 10.0, 10.0, 0.0]);
}

#[test]
fn rounds_count_by_their_length_and_a_warm_up_can_be_left_out() {
    let set = working_set(&[(0, 1, 800), (0, 2, 900), (2, 3, 40), (2, 8, 50)]);
    let at = |second, pages| (Duration::from_secs(second), Pages(pages));
    assert_eq!(set.over_time(), [at(2, 900), at(8, 50)]);
    assert_eq!((set.peak(), set.misses_per_second(Pages(100))), (Pages(900), 200.0));

    let steady = set.since(Duration::from_secs(1));
    assert_eq!((steady.over_time(), steady.misses_per_second(Pages(100))), (vec![at(8, 50)], 0.0));
    assert!(!steady.is_empty() && set.since(Duration::from_secs(3)).is_empty());
}

#[test]
fn memory_that_is_unmapped_within_a_round_was_still_used() {
    assert_eq!(working_set(&[(0, 1, 500), (0, 4, 20)]).peak(), Pages(500));
}

#[test]
fn no_samples_give_zeroes() {
    let set = working_set(&[]);
    assert!(set.is_empty() && set.over_time().is_empty());
    assert_eq!((set.peak(), set.misses_per_second(Pages(0))), (Pages(0), 0.0));
}

/// A parent with a brief spike, and later a child that outgrows it.
fn spike_and_child() -> Recording {
    let at = |start, len| PageRange::at(Page(start), Pages(len));
    let plain =
        Mapping { backing: Backing::Anonymous, perm: Perm::RW, shared: false, no_reserve: false };
    recording([
        (0, 0, Event::Map(at(0, 10), plain)),
        (0, 0, Event::Touch(at(0, 4))),
        (25, 0, Event::Map(at(100, 990), plain)),
        (25, 0, Event::Unmap(at(100, 990))),
        (61, 0, Event::Fork),
        (62, 1, Event::Touch(at(0, 9))),
        (63, 1, Event::Exit),
    ])
}

#[test]
fn each_slice_has_the_most_that_was_held_in_it() {
    let pair = |usage: Usage| (usage.mapped.0, usage.touched.0);
    let slices = spike_and_child().over_time(5).into_iter();
    let slices: Vec<_> = slices.map(|it| (it.time.as_secs(), pair(it.largest))).collect();
    let expected = [(0, (10, 4)), (20, (1000, 4)), (40, (10, 4)), (60, (10, 9)), (80, (10, 4))];
    assert_eq!(slices, expected);
}

#[test]
fn no_number_of_points_loses_a_peak() {
    let mut instant = spike_and_child();
    instant.wall_time = Duration::ZERO;
    instant.entries.iter_mut().for_each(|entry| entry.time = Duration::ZERO);
    for recording in [spike_and_child(), instant] {
        assert_eq!(recording.over_time(0), []);
        for points in [1, 2, 3, 7, 8, usize::MAX] {
            let (slices, peaks) = (recording.over_time(points), recording.peaks());
            assert_eq!(slices.len(), points.min(recording.entries.len()));
            assert_eq!(slices.iter().map(|it| it.largest.mapped).max(), Some(peaks.mapped));
            assert_eq!(slices.iter().map(|it| it.largest.touched).max(), Some(peaks.touched));
        }
    }
}
