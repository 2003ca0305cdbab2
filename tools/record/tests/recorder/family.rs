//! Threads, forks and execs.

use ringfort_base::{PageRange, Pages};
use ringfort_record::{Backing, Event, Outcome, ProcessId};

use crate::support::{
    at_exit, before, count, events, mappings, range, replay, run, runs, runs_ending, scene, touched,
};

#[test]
fn each_thread_starts_on_its_own_stack() {
    let run = run(&scene("family", "threads"));
    let mut stacks = Vec::new();
    replay(&run, |_, space, event| {
        if let Event::ThreadStart { stack } = *event {
            let (_, mapping) = space.mappings_in(PageRange::single(stack)).next().unwrap();
            assert_eq!(mapping.backing, Backing::ThreadStack);
            assert!(!stacks.contains(&stack));
            stacks.push(stack);
        }
    });
    assert_eq!((run.recording.peaks().threads, count(&run, &Event::ThreadEnd)), (9, 8));
}

#[test]
fn racing_threads_are_recorded_in_the_true_order() {
    for run in runs("family", "race") {
        let mut unmaps = 0;
        replay(&run, |_, space, event| match *event {
            Event::Map(range, _) if range.len() == Pages(17) => {
                assert_eq!(space.mappings_in(range).next(), None);
            }
            Event::Unmap(range) if range.len() == Pages(41) => {
                assert_eq!(space.touched_in(range).collect::<Vec<_>>(), [range.first(Pages(17))]);
                unmaps += 1;
            }
            _ => {}
        });
        assert_eq!(unmaps, 8 * 300);
    }
}

#[test]
fn the_last_touches_are_kept_when_many_threads_end_at_once() {
    for (name, outcome) in [("leave-threads", Outcome::Exited(0)), ("crash", Outcome::Killed(9))] {
        for run in runs_ending(&scene("family", name), outcome) {
            let space = at_exit(&run, 0);
            let found: Vec<_> = mappings(&run, 1002).map(|(it, _)| touched(&space, it)).collect();
            assert_eq!(found, [100; 8]);
        }
    }
}

#[test]
fn a_process_is_followed_after_its_first_thread_leaves() {
    for run in runs("family", "first-thread-leaves") {
        assert_eq!(touched(&at_exit(&run, 0), range(&run, 1003)), 700);
        assert!(run.kernel_peak_anonymous > Pages(4500));
    }
}

#[test]
fn any_thread_may_exec() {
    for run in runs("family", "thread-execs") {
        let old = before(&run, 0, |event| matches!(event, Event::Exec { .. }));
        assert_eq!(touched(&old, range(&run, 1001)), 900);
        assert_eq!(touched(&at_exit(&run, 0), range(&run, 1003)), 700);
        assert_eq!(run.recording.peaks().processes, 1);
    }
}

#[test]
fn a_child_inherits_touches_and_then_goes_its_own_way() {
    for run in runs("family", "forks") {
        let found = [0, 1].map(|process| touched(&at_exit(&run, process), range(&run, 1001)));
        assert_eq!(found, [200, 500]);
    }
}

#[test]
fn a_spawned_child_stops_sharing_memory_at_its_exec() {
    for run in runs("family", "spawns") {
        let names = events(&run).filter_map(|event| match event {
            Event::Exec { name, .. } => Some(name.as_str()),
            _ => None,
        });
        assert_eq!(names.collect::<Vec<_>>(), ["family", "family"]);
        let owner = |len| {
            let is_it = |it: &Event| matches!(it, Event::Map(range, _) if range.len().0 == len);
            let entries = run.recording.entries.iter().filter(|entry| is_it(&entry.event));
            entries.map(|entry| entry.process).collect::<Vec<_>>()
        };
        assert_eq!([owner(1001), owner(1003)], [[ProcessId(0)], [ProcessId(1)]]);
        assert_eq!(touched(&at_exit(&run, 0), range(&run, 1001)), 200);
    }
}

#[test]
fn no_child_is_lost_when_threads_fork_at_once() {
    let run = run(&scene("family", "fork-storm"));
    assert_eq!((run.recording.outcome, count(&run, &Event::Fork)), (Outcome::Exited(0), 160));
}

#[test]
fn a_hundred_daemons_are_followed_after_the_first_process_ends() {
    for run in runs("family", "daemons") {
        let mut found = Vec::new();
        let range = range(&run, 1001);
        replay(&run, |process, space, event| {
            if *event == Event::Exit && process != ProcessId(0) {
                found.push(touched(space, range));
            }
        });
        assert_eq!(found, [20; 100]);
        assert_eq!(run.recording.peaks().processes, 101);
    }
}

#[test]
fn a_stopped_process_stays_stopped_until_it_is_continued() {
    assert_eq!(run(&scene("family", "job-control")).recording.outcome, Outcome::Exited(0));
}

#[test]
fn real_time_signals_reach_the_program() {
    assert_eq!(run(&scene("family", "real-time-signal")).recording.outcome, Outcome::Killed(40));
}
