//! `ringfort record`.

use std::fs::Permissions;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Desk, MIB, Said};

#[test]
fn the_programs_status_and_streams_are_passed_on() {
    let script = "echo out; echo err >&2; exit 7";
    let said =
        Desk::new().run_words(&["record", "-o", "run.rec", "--", "sh", "-c", script]).exits(7);
    assert_eq!((said.out.as_str(), said.err.as_str()), ("out\n", "err\n"));
}

#[test]
fn a_recording_can_be_piped_to_the_tuner() {
    let desk = Desk::new();
    let mut record =
        desk.command(&["record", "-o", "-", "sh", "-c", "echo noise; exec ./scenes hold 20"]);
    let mut record = record.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let tune =
        desk.command(&["tune", "-", "--json", "-"]).stdin(record.stdout.take().unwrap()).output();
    assert!(record.wait().unwrap().success());
    let touched =
        Said::from(tune.unwrap()).exits(0).document().number("/program/peak_touched_bytes");
    assert_eq!(touched / MIB, 20);
}

#[test]
fn a_server_that_is_stopped_has_not_failed_but_may_have_been_idle() {
    let desk = Desk::new();
    let mut record = desk.command(&["record", "-o", "run.rec", "--", "./scenes", "serve", "1"]);
    let mut record = record.stderr(Stdio::piped()).spawn().unwrap();
    let ready = BufReader::new(record.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(ready, "ready");
    std::thread::sleep(std::time::Duration::from_secs(2));
    kill(Pid::from_raw(record.id().try_into().unwrap()), Signal::SIGTERM).unwrap();
    assert_eq!(record.wait().unwrap().code(), Some(143));

    let advice = desk.tune("run.rec");
    assert!(!advice.has("failed-run"));
    advice.finds("idle-run", "warning", &["heaviest load"]);
}

#[test]
fn an_old_recording_survives_a_command_that_cannot_start() {
    let desk = Desk::new();
    desk.write("run.rec", "old");
    desk.run("record -o run.rec -- ./absent").refuses("not found");
    assert_eq!(desk.read("run.rec"), "old");
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_program_runs() {
    let desk = Desk::new();
    desk.run("record -o absent/run.rec -- touch ran").refuses("cannot write absent/run.rec");
    desk.run("tune --html . -- touch ran").refuses("it is a folder");
    assert!(!desk.path("ran").exists());
}

#[test]
fn a_recording_replaces_the_target_of_a_link_and_keeps_its_mode() {
    let desk = Desk::new();
    desk.write("old.rec", "old");
    std::fs::set_permissions(desk.path("old.rec"), Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("old.rec", desk.path("link.rec")).unwrap();
    desk.run("record -o link.rec -- true").exits(0);

    desk.run("tune old.rec").exits(0);
    assert!(desk.path("link.rec").is_symlink());
    assert_eq!(desk.path("old.rec").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(desk.path(".").read_dir().unwrap().count(), 3);
}
