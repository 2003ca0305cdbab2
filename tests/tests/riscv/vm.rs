//! `ringfort vm` and `ringfort attest`, as a user runs them.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use ringfort_tests::{Launch, Run, checkout};
use ringfort_vm::{Ending, Firmware, Isolation, Job};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{self, PATIENCE};

const NONCE: [u8; 32] = [0x11; 32];

/// A folder with the programs `hello` and `probe`, in which `ringfort` is on the path.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let hello = fs::read_to_string(checkout().join("examples/hello/hello.c")).unwrap();
        for (name, source) in [("hello", &*hello), ("probe", include_str!("probe.c"))] {
            fs::copy(harness::c_program(name, source, &[]), folder.path().join(name)).unwrap();
        }
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn sh(&self, script: &str) -> Run {
        let launch =
            Launch::new("sh", self.path()).args(["-ec", script]).env("PATH", search_path());
        launch.env("NONCE", "11".repeat(32)).env("NO_COLOR", "1").patience(PATIENCE).run()
    }
}

fn search_path() -> String {
    let bin = harness::shipped().ancestors().nth(3).unwrap().join("bin");
    format!("{}:{}", bin.display(), std::env::var("PATH").unwrap())
}

#[test]
fn hello_runs_and_its_figures_are_reported() {
    if harness::skipped() {
        return;
    }
    let run = Desk::new().sh("ringfort vm run --json - ./hello");
    assert_eq!(run.stderr, "Hello, enclave!\n");
    let document: Value = serde_json::from_str(&run.ok()).unwrap();
    let figure = |name: &str| document[name].as_u64().unwrap_or_else(|| panic!("{document:#}"));
    assert_eq!(["format", "peak_enclaves", "ram_bytes"].map(figure), [1, 1, 1 << 30]);
    assert_eq!(figure("secure_bytes_after"), figure("secure_bytes_before"));
    assert!(figure("secure_bytes_peak") > figure("secure_bytes_before") + (256 << 10));
    assert!((1..=figure("ram_bytes") / 20).contains(&figure("monitor_bytes")));
    // Hashing the program's 400 KiB alone takes millions of instructions.
    assert!((2_000_000..200_000_000).contains(&figure("create_instructions")));
    assert!(document["fork_instructions"].is_null());
}

#[test]
fn streams_arguments_and_status_pass_unchanged() {
    if harness::skipped() {
        return;
    }
    let run = Desk::new().sh(
        r#"{ seq 100000; head -c 40000 /dev/urandom; } > in
        # What comes late goes over the serial line.
        { head -c 500000 in; sleep 1; tail -c +500001 in; } |
        ringfort vm run --harts 2 --env 'COLOUR=a=b c' ./probe copy --json '' -- "$(printf 'x\377')" \
            > out 2> err || echo "status $?"
        cmp in out
        printf './probe|copy|--json||--|x\377|a=b c' | cmp - err"#,
    );
    assert_eq!(run.ok(), "status 7\n");
}

#[test]
fn an_enclave_that_faults_or_exhausts_memory_ends_alone_with_a_reason() {
    if harness::skipped() {
        return;
    }
    let run = Desk::new().sh(
        "echo 'for task in fault hoard; do ringfort-run probe $task; echo $?; done; ringfort-run hello again' |
        ringfort vm shell --memory 128M --dir .",
    );
    assert_eq!(run.ok(), "139\n137\nHello, again!\n");
    assert!(
        run.stderr.contains("segmentation fault") && run.stderr.contains("out of memory"),
        "{run:?}"
    );
}

#[test]
fn an_enclave_that_spins_is_stopped_and_its_changes_come_out() {
    if harness::skipped() {
        return;
    }
    let run = Desk::new().sh("mkdir -p work/in; echo before > work/in/kept; touch work/doomed
        ringfort vm run --timeout 5s --dir work --json json ./probe spin || echo $?
        cat work/in/kept; ls work; grep bytes_after json");
    assert_eq!(run.ok(), "124\nbefore\nafter\nin\n  \"secure_bytes_after\": 0,\n");
    assert!(run.stderr.contains("--timeout of 5s"), "{}", run.stderr);
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    if harness::skipped() {
        return;
    }
    let run = Desk::new().sh("{ ringfort vm run ./probe chatter || echo $? >&2; } | head -n 2");
    assert_eq!((&*run.ok(), &*run.stderr), ("more\nmore\n", "141\n"));
}

#[test]
fn a_report_verifies_outside_and_not_with_another_program_permission_nonce_or_monitor() {
    if harness::skipped() {
        return;
    }
    let desk = Desk::new();
    let verify = |options: &str| desk.sh(&format!("ringfort attest verify {options}"));
    let fails = |options: &str, cause: &str| {
        let run = verify(options);
        assert!(run.status.code() == Some(1) && run.stderr.contains(cause), "{run:?}");
    };
    let run = desk.sh("ringfort vm run --nonce $NONCE --report report ./hello");
    assert!(run.ok() == "Hello, enclave!\n" && run.stderr.contains("development key"));
    verify("report --nonce $NONCE --program hello").ok();
    verify("report --nonce $NONCE --measurement $(ringfort attest measure hello)").ok();

    let hello = fs::read(desk.path().join("hello")).unwrap();
    let greeting = hello.windows(6).position(|bytes| bytes == b"Hello,").unwrap();
    // The program headers follow the ELF header. The first of type 1 is the code's.
    let code = (64..).step_by(56).find(|&at| hello[at..at + 4] == [1, 0, 0, 0]).unwrap();
    for at in [greeting, code + 4] {
        let changed = [&hello[..at], &[hello[at] ^ 2], &hello[at + 1..]].concat();
        fs::write(desk.path().join("changed"), changed).unwrap();
        fails("report --nonce $NONCE --program changed", "the program has another measurement");
    }
    fails(&format!("report --nonce {} --program hello", "12".repeat(32)), "another nonce");

    let job = Job::enclave(&harness::installed(), hello, &["hello".into()], Some(&NONCE));
    let unguarded =
        job.firmware(Firmware::unguarded(&harness::for_tests(), Isolation::Gpt)).limit(PATIENCE);
    let report = unguarded.output(&[]).unwrap().outcome.report.unwrap();
    fs::write(desk.path().join("other"), report).unwrap();
    fails("other --nonce $NONCE --program hello", "the monitor has another");
}

#[test]
fn a_folder_goes_in_whole_and_the_console_stays_out_of_the_streams() {
    if harness::skipped() {
        return;
    }
    let desk = Desk::new();
    desk.sh("mkdir -p 'w, 1/a/empty'; cd w*; seq 50000 > a/big; ln -s a/big link; : > \"$(printf 'n\\377\\nl')\"
        echo old > dated; chmod 640 dated; touch -d @86400 dated").ok();
    let script = r"stat -c '%a %Y' dated; readlink link; ls a; rm n*
        mv a b; echo 1 >> b/big; mkdir -m 750 new; ln -sf b/big link
        while echo '<0>noise' > /dev/kmsg; do :; done 2> /dev/null &
        for n in $(seq 300); do echo out; echo err >&2; done";
    let folder = desk.path().join("w, 1");
    let captured = harness::script(script).folder(&folder).harts(2).output(&[]).unwrap();
    assert_eq!(captured.ok(), format!("640 86400\na/big\nbig\nempty\n{}", "out\n".repeat(300)));
    assert_eq!(captured.stderr, b"err\n".repeat(300));
    assert!(captured.outcome.console.contains("noise"));

    let listing =
        desk.sh("cd w*; find . | LC_ALL=C sort; { seq 50000; echo 1; } | cmp - link").ok();
    assert_eq!(listing, ".\n./b\n./b/big\n./b/empty\n./dated\n./link\n./new\n");
    assert_eq!(folder.join("dated").metadata().unwrap().mtime(), 86400);
    assert_eq!(folder.join("new").metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn a_machine_that_dies_leaves_the_folder_as_it_was() {
    if harness::skipped() {
        return;
    }
    let desk = Desk::new();
    let job = harness::script("rm hello; poweroff -f").folder(desk.path());
    let outcome = job.output(&[]).unwrap().outcome;
    assert!(matches!(outcome.ending, Ending::Died(_)), "{outcome:?}");
    assert!(outcome.console.contains("Power down") && desk.path().join("hello").exists());
}

#[test]
fn on_a_terminal_the_shell_prompts_and_ctrl_d_and_ctrl_c_work() {
    if harness::skipped() {
        return;
    }
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut keyboard = File::from(openpt(flags).unwrap());
    unlockpt(&keyboard).unwrap();
    let terminal = || Stdio::from(ioctl_tiocgptpeer(&keyboard, flags).unwrap());
    let mut shell = Command::new("setsid");
    shell.args(["--ctty", "env", "--default-signal", "ringfort", "vm", "shell", "--timeout=5m"]);
    shell.env("PATH", search_path()).stdin(terminal()).stdout(terminal()).stderr(terminal());
    let mut child = shell.spawn().unwrap();
    drop(shell);

    let mut answer = |typed: &str| {
        keyboard.write_all(typed.as_bytes()).unwrap();
        let (mut screen, mut byte) = (String::new(), [0]);
        while !screen.ends_with("ringfort:/work# ") && keyboard.read_exact(&mut byte).is_ok() {
            screen.push(byte[0].into());
        }
        screen
    };
    assert!(answer("").contains("development key"));
    let screen = answer("[ -t 0 ] && [ -t 1 ] && echo $((6 * 7))\n");
    assert!(screen.ends_with("))\r\n42\r\nringfort:/work# "), "{screen:?}");
    let screen = answer("wc -c\nfour\x04\x04");
    assert!(screen.ends_with("4\r\nringfort:/work# "), "{screen:?}");
    answer("\x03");
    assert_eq!(child.wait().unwrap().signal(), Some(2));
}
