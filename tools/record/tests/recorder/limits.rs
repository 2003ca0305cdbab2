//! Programs under an enclave's limits, each beside a run that the limit leaves alone.

use std::ffi::OsString;

use ringfort_base::Pages;
use ringfort_record::{Backing, Confinement, Event, LimitKind, Options, Outcome, Request, Run};

use crate::support::{build, events, run_with, scene, shell};

const SUCCESS: Outcome = Outcome::Exited(0);
/// How a scene says that it saw the refusal which it looks for.
const REFUSED: Outcome = Outcome::Exited(3);
const CRASHED: Outcome = Outcome::Killed(11);

/// Gramine's default for the stack and the break.
const SMALL: Pages = Pages(64);

fn address_space(mib: u64) -> Confinement {
    Confinement { address_space: Some(Pages::mib(mib)), ..Confinement::default() }
}

fn stack(size: Pages) -> Confinement {
    Confinement { stack: Some(size), ..Confinement::default() }
}

fn threads(count: u32) -> Confinement {
    Confinement { threads: Some(count), ..Confinement::default() }
}

#[track_caller]
fn confined(command: &[OsString], confinement: Confinement, outcome: Outcome) -> Run {
    let run = run_with(command, &Options { confinement, ..Options::default() });
    assert_eq!(run.recording.outcome, outcome, "{:?}", run.limits_hit);
    run
}

#[track_caller]
fn play(name: &str, confinement: Confinement, outcome: Outcome) -> Run {
    confined(&scene("limits", name), confinement, outcome)
}

/// Plays a scene that must succeed with nothing refused.
#[track_caller]
fn passes(name: &str, confinement: Confinement) -> Run {
    let run = play(name, confinement, SUCCESS);
    assert_eq!(run.limits_hit, []);
    run
}

/// The count and the greatest request of the only limit that was hit.
#[track_caller]
fn only_hit(run: &Run) -> (u64, Request) {
    let [hit] = &run.limits_hit[..] else { panic!("{:?}", run.limits_hit) };
    (hit.count, hit.asked)
}

#[test]
fn reservations_count_against_the_address_space_and_the_largest_refusal_is_named() {
    passes("reservations", address_space(200));
    let run = play("reservations", address_space(64), REFUSED);
    let (2, Request::Mapping { size, mapped }) = only_hit(&run) else { panic!("{run:?}") };
    assert_eq!(size, Pages::mib(100));
    assert!(Pages::mib(40) < mapped && mapped < Pages::mib(48), "{mapped}");
    assert_eq!(
        run.limits_hit[0].to_string(),
        format!(
            "`limits` ran out of address space 2 times; at worst, it asked for 100M with {mapped} \
             already mapped"
        )
    );
}

#[test]
fn address_space_that_is_freed_or_replaced_counts_once() {
    passes("reuse", address_space(48));
    play("reuse", address_space(32), Outcome::Exited(99));
}

#[test]
fn mremap_and_brk_count_against_the_address_space() {
    passes("growth", address_space(200));
    let run = play("growth", address_space(64), REFUSED);
    assert_eq!((only_hit(&run).0, run.limits_hit[0].limit()), (2, LimitKind::AddressSpace));
}

#[test]
fn racing_threads_fill_the_address_space_and_never_pass_it() {
    let confinement = Confinement { stack: Some(SMALL), ..address_space(64) };
    let mapped = play("racing-reservations", confinement, SUCCESS).recording.peaks().mapped;
    assert!(Pages::mib(63) < mapped && mapped <= Pages::mib(64), "{mapped}");
}

#[test]
fn a_refused_arena_is_reported_though_the_program_survives() {
    passes("arena", address_space(256));
    let (_, asked) = only_hit(&play("arena", address_space(48), SUCCESS));
    assert!(matches!(asked, Request::Mapping { size, .. } if size == Pages::mib(128)), "{asked:?}");
}

#[test]
fn an_image_that_does_not_fit_is_killed() {
    let command = [build("limits.c", "large-image", &["-DLARGE_IMAGE"]).into(), "remap".into()];
    confined(&command, address_space(300), SUCCESS);
    let (_, asked) = only_hit(&confined(&command, address_space(200), Outcome::Killed(9)));
    assert!(matches!(asked, Request::Image(size) if size > Pages::mib(256)), "{asked:?}");
}

#[test]
fn the_break_stops_at_its_limit_to_the_byte() {
    let brk = |size| Confinement { brk: Some(size), ..Confinement::default() };
    passes("exact-break", brk(Pages(65)));
    assert_eq!(only_hit(&play("exact-break", brk(SMALL), REFUSED)), (1, Request::Break(Pages(65))));
}

#[test]
fn glibc_falls_back_to_mmap_past_the_breaks_limit() {
    let heap = |run: &Run| -> Pages {
        let growth = events(run).filter_map(|event| match event {
            Event::Map(range, it) if it.backing == Backing::Brk => Some(range.len()),
            _ => None,
        });
        growth.sum()
    };
    assert!(heap(&passes("small-blocks", Confinement::default())) > Pages::mib(3));
    let confinement = Confinement { brk: Some(SMALL), ..Confinement::default() };
    let run = play("small-blocks", confinement, SUCCESS);
    assert!(heap(&run) <= SMALL && matches!(only_hit(&run), (_, Request::Break(_))));
}

#[test]
fn without_mremap_a_growing_block_is_held_twice() {
    let no_mremap = Confinement { no_mremap: true, ..Confinement::default() };
    assert_eq!(only_hit(&play("remap", no_mremap, REFUSED)), (1, Request::Remap(Pages(2))));

    let native = passes("growing-block", Confinement::default());
    assert!(native.recording.peaks().mapped < Pages::mib(140));
    let run = play("growing-block", no_mremap, SUCCESS);
    assert!(run.recording.peaks().mapped > Pages::mib(96 + 128));
    assert_eq!(only_hit(&run), (3, Request::Remap(Pages::mib(128) + Pages(1))));
}

#[test]
fn only_threads_that_are_alive_at_once_count() {
    passes("six-threads", threads(6));
    passes("threads-in-turn", threads(2));
    let run = play("six-threads", threads(5), REFUSED);
    assert_eq!(run.recording.peaks().threads, 5);
    let text = "`limits` could not start a thread: it wanted 6 threads at once";
    assert_eq!(run.limits_hit.iter().map(ToString::to_string).collect::<Vec<_>>(), [text]);
}

#[test]
fn each_process_has_its_own_limits_and_each_program_its_own_report() {
    let [first, second] = ["limits", "other"].map(|name| build("limits.c", name, &[]));
    let script = format!("'{0}' $0 & '{0}' $0; wait; '{1}' $0", first.display(), second.display());
    let command = [shell(&script), vec!["six-threads".into()]].concat();
    assert_eq!(confined(&command, threads(6), SUCCESS).limits_hit, []);
    let run = confined(&command, threads(3), REFUSED);
    let hits: Vec<_> = run.limits_hit.iter().map(|hit| (hit.program.as_str(), hit.count)).collect();
    assert_eq!(hits, [("limits", 2), ("other", 1)]);
}

#[test]
fn an_overflow_of_the_main_stack_is_recognised() {
    passes("deep-main", stack(Pages::mib(2)));
    let hit = only_hit(&play("deep-main", stack(SMALL), CRASHED));
    assert_eq!(hit, (1, Request::MainStack(SMALL + Pages(1))));
}

#[test]
fn an_overflow_into_a_threads_guard_is_recognised() {
    for name in ["deep-thread", "guard-in-place"] {
        passes(name, stack(Pages::mib(2)));
        let hit = only_hit(&play(name, stack(SMALL), CRASHED));
        assert_eq!(hit, (1, Request::ThreadStack(SMALL + Pages(1))), "{name}");
    }
}

#[test]
fn other_crashes_are_not_blamed_on_the_stack_limit() {
    for command in
        [scene("limits", "wild-write"), scene("limits", "own-size"), shell("kill -SEGV $$")]
    {
        assert_eq!(confined(&command, stack(SMALL), CRASHED).limits_hit, []);
    }
}

#[test]
fn a_small_machine_is_seen_through_sysinfo_and_meminfo() {
    passes("small-machine", Confinement::default());
    let confinement = Confinement { memory_seen: Some(Pages::mib(300)), ..Confinement::default() };
    assert_eq!(play("small-machine", confinement, REFUSED).limits_hit, []);
}

/// The number in what `script` prints when the machine seems to have `mib`.
fn printed(script: &str, mib: u64) -> u64 {
    let file = tempfile::NamedTempFile::new().unwrap();
    let confinement = Confinement { memory_seen: Some(Pages::mib(mib)), ..Confinement::default() };
    confined(&shell(&format!("{script} > '{}'", file.path().display())), confinement, SUCCESS);
    let text = std::fs::read_to_string(file).unwrap();
    text.split_whitespace().find_map(|word| word.parse().ok()).unwrap()
}

#[test]
fn java_takes_a_quarter_of_the_memory_that_it_sees() {
    let script = "java -XX:+PrintFlagsFinal --version | grep -w MaxHeapSize";
    assert_eq!([1024, 2048].map(|mib| printed(script, mib) >> 20), [256, 512]);
}

#[test]
fn node_sizes_its_heap_from_the_memory_that_it_sees() {
    assert_eq!(printed("node -p 'os.totalmem()'", 1024) >> 20, 1024);
    for mib in [1024, 2048] {
        // Half is for the old generation, and the young one comes on top.
        let heap = printed("node -p 'v8.getHeapStatistics().heap_size_limit'", mib) >> 20;
        assert!((mib / 2..mib * 3 / 4).contains(&heap), "{heap} of {mib}");
    }
}
