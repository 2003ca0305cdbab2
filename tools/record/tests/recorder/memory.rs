//! Mappings and touches in one thread, under both scan methods.

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_record::{Backing, Event, Outcome, Run};

use crate::support::{at_exit, before, build, events, mappings, range, runs, runs_ending, touched};

/// The calls made on `range` after it was mapped.
fn calls_on(run: &Run, range: PageRange) -> Vec<Event> {
    let after = events(run).skip_while(|event| !matches!(event, Event::Map(it, _) if *it == range));
    let on_range = after.skip(1).filter(|event| match **event {
        Event::Map(it, _)
        | Event::Unmap(it)
        | Event::Protect(it, _)
        | Event::Discard(it)
        | Event::Remap { from: it, .. } => !it.intersect(range).is_empty(),
        _ => false,
    });
    on_range.cloned().collect()
}

#[test]
fn each_call_of_a_dynamic_or_static_program_is_recorded_with_its_touches() {
    for (name, flags) in [("memory", &[][..]), ("memory-static", &["-static"])] {
        let command = [build("memory.c", name, flags).into(), "calls".into()];
        for run in runs_ending(&command, Outcome::Exited(0)) {
            let range = range(&run, 1001);
            let discard = Event::Discard(range.first(Pages(100)));
            let protect = Event::Protect(range.last(Pages(801)), Perm::NONE);
            assert_eq!(calls_on(&run, range), [discard.clone(), protect, Event::Unmap(range)]);
            assert_eq!(
                touched(&before(&run, 0, |it| *it == discard), range.first(Pages(100))),
                100
            );
            assert_eq!(touched(&before(&run, 0, |it| *it == Event::Unmap(range)), range), 210);
            assert_eq!(run.recording.program, name);
        }
    }
}

#[test]
fn a_failed_call_records_nothing() {
    for run in runs("memory", "failures") {
        let range = range(&run, 1001);
        assert_eq!(calls_on(&run, range), [Event::Unmap(range.last(Pages(1)))]);
        assert_eq!(touched(&at_exit(&run, 0), range), 1000);
    }
}

#[test]
fn touches_by_the_kernel_count() {
    for run in runs("memory", "kernel-touches") {
        let space = at_exit(&run, 0);
        assert_eq!([1001, 1002].map(|len| touched(&space, range(&run, len))), [1001, 500]);
    }
}

#[test]
fn only_written_private_pages_count() {
    for run in runs("memory", "not-anonymous") {
        let space = at_exit(&run, 0);
        assert_eq!([1001, 1002, 1003].map(|len| touched(&space, range(&run, len))), [0, 0, 7]);
        let kinds = [1002, 1003, 1004].map(|len| mappings(&run, len).next().unwrap().1);
        assert_eq!(kinds.map(|it| it.shared), [true, false, true]);
        assert_eq!(kinds[1].backing, Backing::File);
        let segment = range(&run, 1004);
        assert_eq!(calls_on(&run, segment), [Event::Unmap(segment)]);
    }
}

#[test]
fn touched_pages_move_with_their_mapping() {
    for run in runs("memory", "remap") {
        let (from, to) = (range(&run, 1001), range(&run, 2002));
        assert_eq!(calls_on(&run, from), [Event::Remap { from, to }]);
        let runs: Vec<_> = at_exit(&run, 0).touched_in(to).collect();
        assert_eq!(runs, [to.first(Pages(400)), to.first(Pages(1550)).last(Pages(50))]);
    }
}

#[test]
fn pages_are_not_found_at_their_new_place_before_the_move_is_recorded() {
    for run in runs("memory", "many-moves") {
        let found = |event: &&Event| matches!(event, Event::Touch(run) if run.len() > Pages(1000));
        assert!(events(&run).filter(found).count() <= 1);
    }
}

#[test]
fn the_break_maps_and_unmaps() {
    for run in runs("memory", "heap") {
        let (range, mapping) = mappings(&run, 1001).next().unwrap();
        assert_eq!(mapping.backing, Backing::Brk);
        let top = range.last(Pages(501));
        assert_eq!(touched(&before(&run, 0, |event| *event == Event::Unmap(top)), top), 501);
        assert_eq!(touched(&at_exit(&run, 0), range), 500);
    }
}

#[test]
fn the_main_stack_is_followed_down() {
    for run in runs("memory", "deep-stack") {
        let space = at_exit(&run, 0);
        let mut all = space.mappings_in(PageRange::new(Page(0), Page::LIMIT));
        let (stack, _) = all.find(|(_, it)| it.backing == Backing::MainStack).unwrap();
        assert!((1001..1100).contains(&touched(&space, stack)), "{stack:?}");
    }
}

#[test]
fn a_peak_between_two_calls_is_not_missed() {
    for run in runs("memory", "brief-peak") {
        assert!(run.recording.peaks().touched >= Pages(4450));
    }
}

#[test]
fn touches_are_found_deep_in_a_terabyte() {
    for run in runs("memory", "terabyte") {
        assert!(touched(&at_exit(&run, 0), range(&run, 1 << 28)) >= 1900);
        assert!(run.recording.peaks().inaccessible > Pages(1 << 28));
    }
}

#[test]
fn touches_are_found_in_thousands_of_mappings() {
    for run in runs("memory", "many-mappings") {
        assert!((5000..5100).contains(&at_exit(&run, 0).touched().0));
    }
}

#[test]
fn a_program_that_makes_itself_undumpable_is_still_seen() {
    for run in runs("memory", "undumpable") {
        assert_eq!(touched(&at_exit(&run, 0), range(&run, 1001)), 600);
    }
}
