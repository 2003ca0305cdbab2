//! Bad input, missing parts, and guests that misbehave.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use ringfort_attest::{Measurement, development};
use ringfort_guest::{Change, Outward, Status, Stream, wire};
use rustix::process::{Pid, Signal, kill_process};

use super::{FILES, MACHINE, Tree, program};
use crate::support::Said;

const WAIT: &str = "exec sleep 600";
const EXITED: Outward = Outward::Ended(Status::Exited(0));

fn frames(messages: &[Outward]) -> Vec<u8> {
    messages.iter().flat_map(wire::frame).collect()
}

const fn new_file(path: &[u8]) -> Outward<'_> {
    Outward::Change(Change::File { path, mode: 0o644, modified: Duration::ZERO, size: 0 })
}

#[test]
fn a_file_that_is_not_a_static_risc_v_program_gets_its_cause_before_any_boot() {
    let (tree, mut arm) = (Tree::new(), program());
    tree.emulate(b"", "touch booted");
    arm[MACHINE] = 183;
    let files: [(&[u8], _); 5] = [
        (b"", "empty"),
        (b"#!/bin/sh\n", "script"),
        (b"some text", "not an ELF file"),
        (&arm, "not 64-bit RISC-V"),
        (&program()[..100], "truncated"),
    ];
    for command in ["vm run", "attest measure"] {
        for (contents, cause) in files {
            tree.write("file", contents);
            tree.run(&format!("{command} file")).refuses(cause);
        }
        tree.run(&format!("{command} absent")).refuses("cannot read absent");
        tree.run(&format!("{command} work")).refuses("it is a folder");
        tree.run(&format!("{command} /dev/zero")).refuses("not an ELF file");
    }
    assert!(!tree.path("booted").exists());
    tree.run("vm run program").refuses("the virtual machine failed");
    assert!(tree.path("booted").exists());
}

#[test]
fn a_senseless_option_is_refused_before_any_boot() {
    let tree = Tree::new();
    tree.emulate(b"", "touch booted");
    File::create(tree.path("work/huge")).unwrap().set_len(1 << 40).unwrap();
    let other = development::owner().sign_manifest(Measurement([0; 32]));
    tree.write("other", other);
    tree.write("unsigned", [&other[..74], &[0; 64]].concat());
    for (options, cause) in [
        ("--memory 64M", "128M to 64G"),
        ("--harts 0", "1 to 8 harts"),
        ("--isolation none", "gpt"),
        ("--copies 0", "1..=10000"),
        ("--manifest other", "--copies"),
        ("--copies 2 --manifest other", "the manifest of another program"),
        ("--copies 2 --manifest unsigned", "bad signature"),
        ("--copies 2 --manifest program", "not a Ringfort manifest"),
        ("--server absent", "cannot read absent"),
        ("--server other", "not an ELF file"),
        ("--server-arg x --server program", "must follow a --server"),
        ("--server program --server-manifest other", "the manifest of another program"),
        ("--server program --server-manifest other --server-manifest other", "has one"),
        ("--env NAME", "NAME=VALUE"),
        ("--report out", "--nonce"),
        ("--report out --nonce 1234", "64 hexadecimal digits"),
        ("--json program", "named twice"),
        ("--json absent/out", "cannot write"),
        ("--dir absent", "cannot read absent"),
        ("--dir program", "Not a directory"),
        ("--dir work", "more than 256 MiB"),
    ] {
        tree.run(&format!("vm run {options} program")).refuses(cause);
    }
    let alone = tree.run("vm run --server-arg x program").exits(2);
    assert_eq!(alone.err, "error: --server-arg must follow a --server\n");
    assert!(!tree.path("booted").exists());
}

#[test]
fn a_missing_part_is_named_with_its_remedy() {
    let tree = Tree::new();
    let all_say = |words: &str| {
        tree.run("vm run program").refuses(words);
        tree.run("vm shell").refuses(words);
        tree.run("doctor").shows(words);
    };
    all_say("in the package qemu-system-misc");
    tree.emulate(b"", "");
    tree.run("doctor").shows("`ringfort vm` can run");
    for name in FILES {
        let path = format!("lib/ringfort/riscv/{name}");
        fs::remove_file(tree.path(&path)).unwrap();
        all_say(&format!("{name} is not installed; in a checkout, run `cargo xtask install"));
        tree.write(&path, "");
    }
    fs::remove_dir_all(tree.path("lib")).unwrap();
    all_say("the RISC-V machine is not installed");
}

#[test]
fn the_console_is_kept_from_the_program_s_streams_and_its_flags_from_ours() {
    let tree = Tree::new();
    let mut line = frames(&[
        Outward::Started,
        Outward::Output(Stream::Output, b"out"),
        Outward::Output(Stream::Errors, b"err"),
        Outward::Ended(Status::Exited(7)),
        Outward::Done,
    ]);
    line.splice(12..12, *b"[ 0.5] a kernel's line\r\n");
    tree.emulate(&line, WAIT);
    let said = tree.run("vm run program --help --json out -- -x").exits(7);
    assert_eq!((&*said.out, &*said.err), ("out", "err"));
    assert!(!tree.path("out").exists());
}

#[test]
fn a_bound_program_is_warned_that_its_store_needs_a_folder() {
    let tree = Tree::new();
    tree.emulate(&frames(&[Outward::Started, EXITED, Outward::Done]), WAIT);
    tree.run("storage bind --server program program bound").exits(0);
    let said = tree.run("vm run bound").exits(0);
    assert!(said.err.contains("no --dir is given, so the program's store is lost"), "{}", said.err);
    assert_eq!(tree.run("vm run --dir work bound").exits(0).err, "");
}

#[test]
fn a_machine_that_dies_shows_its_console_and_changes_nothing() {
    let tree = Tree::new();
    let line = frames(&[Outward::Started, EXITED, new_file(b"new")]);
    tree.emulate(&[&line[..], b"Kernel panic\x1b[2J\r\n"].concat(), "echo qemu: trouble >&2");
    let said = tree.run("vm run --dir work --json out program");
    assert!(said.err.contains("  | Kernel panic[2J\n  | qemu: trouble\n"), "{}", said.err);
    said.refuses("work is left as it was");
    assert!(!tree.path("work/new").exists() && !tree.path("out").exists());
}

#[test]
fn a_guest_that_breaks_the_rules_is_ended_and_changes_nothing() {
    let tree = Tree::new();
    let with =
        |middle| frames(&[Outward::Started, EXITED, new_file(b"new"), middle, Outward::Done]);
    for (line, cause) in [
        (with(new_file(b"../escaped")), "cannot be in the folder: ../escaped"),
        (with(Outward::Change(Change::Bytes(b"more"))), "contradicts itself"),
        (with(Outward::Started), "makes no sense"),
        (with(Outward::Failed("no \x07room")), "failed: no room"),
        (frames(&[Outward::Done]), "makes no sense"),
        (vec![0xff; 1 << 20], "makes no sense"),
    ] {
        tree.emulate(&line, WAIT);
        tree.run("vm run --dir work program").refuses(cause);
        assert!(!tree.path("work/new").exists() && !tree.path("escaped").exists());
    }
    tree.emulate(&with(Outward::Hungry), WAIT);
    tree.run("vm run program").refuses("makes no sense");
    tree.run("vm run --dir work program").exits(0);
    assert!(tree.path("work/new").exists());
}

#[test]
fn a_program_that_is_stopped_still_gets_its_changes_out() {
    let tree = Tree::new();
    let line = frames(&[Outward::Started, Outward::Output(Stream::Output, b"text")]);
    tree.write("rest", frames(&[Outward::Ended(Status::Stopped), new_file(b"new"), Outward::Done]));
    tree.emulate(&line, &format!("head -c 1 > /dev/null; cat rest; {WAIT}"));
    let run = |options: &str, output: Stdio| {
        let mut command = tree.command(&format!("vm run --dir work {options}program"));
        let said = Said::from(command.stdout(output).output().unwrap());
        fs::remove_file(tree.path("work/new")).unwrap();
        said
    };
    let late = run("--timeout 100ms ", Stdio::null()).exits(124);
    assert_eq!(late.err, "error: the run was stopped after its --timeout of 100ms\n");
    let held = run("--timeout 100ms --server program ", Stdio::null()).exits(124);
    assert!(held.err.contains("every --server has taken a name"), "{}", held.err);
    let closed = io::pipe().unwrap().1;
    assert_eq!(run("", closed.into()).exits(141).err, "");
    run("", File::create("/dev/full").unwrap().into()).refuses("No space left");
}

#[test]
fn however_ringfort_ends_qemu_ends_and_no_file_is_left() {
    let tree = Tree::new();
    tree.write("up", frames(&[Outward::Started, Outward::Output(Stream::Output, b"!")]));
    tree.emulate(b"", &format!("echo $$ > pid; cat up; {WAIT}"));
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        // A shell makes its background jobs, such as these tests perhaps, ignore SIGINT.
        let mut command = std::process::Command::new("/usr/bin/env");
        command.args([
            "--default-signal",
            "PATH=bin",
            "TMPDIR=tmp",
            "ringfort",
            "vm",
            "run",
            "--dir=work",
            "program",
        ]);
        let mut child = command.current_dir(&tree.0).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let stat = format!("/proc/{}/stat", fs::read_to_string(tree.path("pid")).unwrap().trim());
        let is_alive = || fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z "));
        assert!(is_alive());

        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
        let killed = Instant::now();
        while is_alive() {
            assert!(killed.elapsed() < Duration::from_mins(1), "QEMU outlived {signal:?}");
            thread::sleep(Duration::from_millis(5));
        }
        assert_eq!(["tmp", "work"].map(|it| tree.path(it).read_dir().unwrap().count()), [0, 0]);
    }
}
