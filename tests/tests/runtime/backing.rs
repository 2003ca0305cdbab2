//! The backing file as a host sees it, and fork.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};
use std::sync::LazyLock;

use ringfort_tests::{Program, Run};

use crate::{assert_stopped, build};

const PAGE: usize = 4096;
const SECRET: &[u8] = b"sixteen secrets";

static PROGRAM: LazyLock<Program> = LazyLock::new(|| build(include_str!("backing.c")).link());

/// A program that waits for the test between its steps.
struct Session {
    child: Child,
    lines: BufReader<ChildStdout>,
    file: PathBuf,
}

impl Session {
    fn start(case: &str, file: &str, cipher: &str) -> Self {
        let mut command = PROGRAM.command();
        command
            .arg(case)
            .env("RINGFORT_OPTIONS", format!("cache=1M,backing={file},cipher={cipher}"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap());
        Self { child, lines, file: PROGRAM.folder().join(file) }
    }

    fn wait(&mut self) -> String {
        let mut line = String::new();
        assert_ne!(self.lines.read_line(&mut line).unwrap(), 0, "the program ended early");
        line.trim().into()
    }

    fn resume(&mut self) {
        self.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    }

    fn finish(mut self) -> Run {
        self.resume();
        let output = self.child.wait_with_output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        Run { status: output.status, stdout: String::new(), stderr }
    }
}

/// Lets `change` edit the file, given its earlier state and two pages that are not in the cache.
fn tamper(name: &str, change: impl Fn(&mut [u8], &[u8], [usize; 2])) -> [Run; 2] {
    ["aegis", "aes-gcm"].map(|cipher| {
        let mut session = Session::start("rewrite", name, cipher);
        session.wait();
        let earlier = fs::read(&session.file).unwrap();
        session.resume();
        session.wait();
        let mut now = fs::read(&session.file).unwrap();
        let rewritten = |&at: &usize| now[at..at + PAGE] != earlier[at..at + PAGE];
        let pages: Vec<_> = (0..now.len()).step_by(PAGE).filter(rewritten).collect();
        change(&mut now, &earlier, [pages[100], pages[101]]);
        OpenOptions::new().write(true).open(&session.file).unwrap().write_all_at(&now, 0).unwrap();
        session.finish()
    })
}

fn assert_caught(runs: &[Run]) {
    for run in runs {
        assert_stopped(run, "integrity");
    }
}

fn shows_secret(bytes: &[u8]) -> bool {
    bytes.windows(SECRET.len()).any(|window| window == SECRET)
}

fn sealed_pages(file: &[u8]) -> HashSet<&[u8]> {
    file.chunks(PAGE).filter(|page| page.iter().any(|&byte| byte != 0)).collect()
}

#[test]
fn an_untouched_file_reads_back_and_shows_neither_plaintext_nor_equal_pages() {
    let runs = tamper("untouched", |now, earlier, _| {
        assert!(!shows_secret(now) && !shows_secret(earlier));
        assert!(sealed_pages(now).len() >= 1024);
    });
    for run in runs {
        run.ok();
    }
    assert!(shows_secret(&fs::read(PROGRAM.path()).unwrap()));
}

#[test]
fn a_flipped_bit_is_caught_whatever_handler_the_program_has() {
    assert_caught(&tamper("flipped", |now, _, [page, _]| now[page + 77] ^= 1));
}

#[test]
fn swapped_pages_are_caught() {
    assert_caught(&tamper("swapped", |now, _, [first, second]| {
        (0..PAGE).for_each(|byte| now.swap(first + byte, second + byte));
    }));
}

#[test]
fn a_replayed_page_is_caught_and_so_is_the_whole_file_with_its_tags() {
    assert_caught(&tamper("replayed", |now, earlier, [page, _]| {
        now[page..page + PAGE].copy_from_slice(&earlier[page..page + PAGE]);
    }));
    assert_caught(&tamper("replayed", |now, earlier, _| now.copy_from_slice(earlier)));
}

#[test]
fn the_file_is_private_to_one_process_at_a_time_and_stays() {
    let mut session = Session::start("rewrite", "taken", "aegis");
    session.wait();
    let second = || PROGRAM.options("backing=taken").arg("snapshots").run();
    assert_stopped(&second(), "backing=taken: another process uses it");
    session.resume();
    session.wait();
    let file = session.file.clone();
    session.finish().ok();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    second().ok();
}

#[test]
fn parent_and_child_each_keep_their_own_snapshot() {
    for options in ["cache=1M", "cache=1M,backing=forked"] {
        PROGRAM.options(options).arg("snapshots").run().ok();
    }
}

#[test]
fn a_child_seals_the_same_page_differently() {
    let mut session = Session::start("same_writes", "keys", "aegis");
    let mut backing_of_next = || {
        let open = fs::read_dir(format!("/proc/{}/fd", session.wait())).unwrap();
        let is_ours = |link: &PathBuf| link.read_link().unwrap().starts_with(PROGRAM.folder());
        let file =
            fs::read(open.map(|entry| entry.unwrap().path()).find(is_ours).unwrap()).unwrap();
        session.resume();
        file
    };
    let (child, parent) = (backing_of_next(), backing_of_next());
    let (child, parent) = (sealed_pages(&child), sealed_pages(&parent));
    assert!(child.len() >= 1024 && parent.len() >= 1024 && child.is_disjoint(&parent));
    assert!(session.child.wait().unwrap().success());
}

#[test]
fn a_descriptor_that_the_program_took_over_is_left_alone() {
    let run = PROGRAM.options("backing=closed").arg("closed_descriptors").run();
    assert_stopped(&run, "closed the descriptor of its backing file");
    assert_eq!(PROGRAM.folder().join("own").metadata().unwrap().len(), 0);
}
