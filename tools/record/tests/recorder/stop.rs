//! Requests to stop. The servers send them, so each arrives when its server is ready.

use ringfort_base::Pages;
use ringfort_record::{Outcome, Run};

use crate::support::{isolated, run, scene, shell};

fn serve(name: &str, expected: Outcome) -> Run {
    let run = run(&scene("server", name));
    assert_eq!(run.recording.outcome, expected);
    run
}

#[test]
fn a_signal_to_the_recorder_reaches_the_program_once() {
    isolated(|| drop(serve("counts-recorder", Outcome::Stopped(0))));
}

#[test]
fn a_signal_to_the_group_reaches_the_program_once() {
    isolated(|| drop(serve("counts-group", Outcome::Stopped(0))));
}

#[test]
fn a_server_that_dies_of_the_signal_leaves_a_whole_recording() {
    isolated(|| {
        assert!(serve("dies", Outcome::Stopped(130)).recording.peaks().touched > Pages(1001));
        // The request belongs to that run alone.
        assert_eq!(run(&shell("exit 1")).recording.outcome, Outcome::Exited(1));
    });
}

#[test]
fn a_server_that_fails_while_stopping_has_failed() {
    isolated(|| drop(serve("crashes", Outcome::Exited(3))));
}

#[test]
fn the_third_request_ends_a_server_that_ignores_them() {
    isolated(|| drop(serve("ignores", Outcome::Stopped(137))));
}

#[test]
fn the_request_passes_to_a_daemon_that_is_left_behind() {
    isolated(|| drop(serve("leaves-daemon", Outcome::Stopped(129))));
}

#[test]
fn a_signal_that_the_recorder_never_had_is_a_failure() {
    isolated(|| assert_eq!(run(&shell("kill $$")).recording.outcome, Outcome::Killed(15)));
}

#[test]
fn the_caller_gets_its_signals_back() {
    let caught = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status.lines().find(|line| line.starts_with("SigCgt")).unwrap().to_owned()
    };
    isolated(|| {
        let before = caught();
        run(&shell("true"));
        assert_eq!(caught(), before);
    });
}
