//! An output is whole or absent, and takes no other file's place unasked.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{bytes, desk, listing, mode, shell};

#[test]
fn a_file_is_replaced_only_when_asked_and_only_by_a_whole_one() {
    let desk = desk();
    shell(&desk, "echo precious > out; chmod 640 out; head -c -1 sealed > cut").exits(0);
    desk.run("file seal --key key plain out").refuses("--force");
    desk.run("file open --key key sealed out").refuses("--force");
    desk.run("file open --key key --force cut out").exits(1);
    desk.run("file seal --key key --force out ./out").refuses("will not overwrite");
    desk.run("file open --key key --force sealed .").refuses("it is a folder");
    assert_eq!(desk.read("out"), "precious\n");

    desk.run("file open --key key --force sealed out").exits(0);
    assert!(bytes(&desk, "out") == bytes(&desk, "plain"));
    assert_eq!(mode(&desk, "out"), 0o640);
}

#[test]
fn only_the_owner_can_read_a_new_plain_file() {
    let desk = desk();
    let script =
        "umask 22; ringfort file seal --key key plain s; ringfort file open --key key s out";
    shell(&desk, script).exits(0);
    assert_eq!((mode(&desk, "s"), mode(&desk, "out")), (0o644, 0o600));
}

#[test]
fn a_signal_leaves_nothing_behind() {
    let desk = desk();
    let before = listing(&desk);
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let mut seal = desk.command(&["file", "seal", "--key", "key", "-", "out"]);
        let mut child = seal.stdin(Stdio::piped()).spawn().unwrap();
        // A pipe holds far less, so most of this has been sealed.
        let mut input = child.stdin.take().unwrap();
        input.write_all(&vec![1; 4 << 20]).unwrap();
        kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal as i32));
        assert_eq!(listing(&desk), before);
    }
}

#[test]
fn a_full_disk_is_reported_and_loses_nothing() {
    let desk = desk();
    desk.write("out", "precious");
    let before = listing(&desk);
    for command in ["seal --key key plain", "open --key key sealed"] {
        let limited = format!("trap '' XFSZ; ulimit -f 300; ringfort file {command} --force out");
        shell(&desk, &limited).refuses("cannot write out: File too large");
        assert_eq!((desk.read("out"), listing(&desk)), ("precious".into(), before.clone()));
        desk.run(&format!("file {command} /dev/full")).refuses("/dev/full: No space left");
    }
}
