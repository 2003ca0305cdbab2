//! Redis, unmodified, with its allocations of 1K to 10K in `paged`.

use std::process::Command;

use ringfort_tests::programs::{Built, REDIS};
use ringfort_tests::{Launch, full};

use crate::suite::{Exception, Failures, Suite, whole};
use crate::support::{Scratch, Server, both, offline};

const FLAGS: &[&str] = &["-fringfort-heap=paged:1K-10K"];
const CACHE: &str = "8M";
const EXCEPTIONS: &[Exception] = &[];

/// Six times the cache in values. The second digest is of what a forked child saved.
const COMMANDS: [&str; 2] = [
    "debug populate 48000 key 1024\ndebug digest\nbgsave\n",
    "debug reload nosave\ndebug digest\ndbsize\n",
];

#[test]
fn redis_keeps_and_saves_six_times_its_cache() {
    if !full() {
        return;
    }
    let scratch = Scratch::new();
    let [expected, found] = both(REDIS, FLAGS).map(|built| {
        let (src, data) = (built.folder().join("src"), Scratch::new());
        let socket = data.path().join("socket");
        let mut server = Command::new(src.join("redis-server"));
        server.args(["--port", "0", "--save", "", "--enable-debug-command", "yes", "--unixsocket"]);
        server.arg(&socket).current_dir(data.path());
        let server = Server::start(server.env("RINGFORT_OPTIONS", scratch.options(CACHE)), &socket);
        let ask = |commands: &str| {
            let client = Launch::new(src.join("redis-cli"), data.path()).arg("-s").arg(&socket);
            client.stdin(commands).run().ok()
        };
        let first = ask(COMMANDS[0]);
        while ask("info persistence\n").contains("rdb_bgsave_in_progress:1") {}
        let second = ask(COMMANDS[1]);
        server.stop();
        first + &second
    });
    assert!(expected.ends_with("48000\n"), "{expected}");
    assert_eq!(found, expected);
    scratch.assert_outgrew(CACHE);
}

#[test]
fn redis_passes_its_own_suite() {
    if !full() {
        return;
    }
    let builds = both(REDIS, FLAGS);
    let list = Launch::script("./runtest --list-tests", builds[0].folder()).run().ok();
    let parts = list.lines().map(String::from).collect();
    Suite { parts, at_least: 70, at_once: 3, timed: true, run: &run, exceptions: EXCEPTIONS }
        .assert_passes(&builds);
}

fn run(built: &Built, part: &str) -> Failures {
    // Each run begins by emptying that folder.
    let command =
        format!("mount -t tmpfs none tests/tmp; ./runtest --durable --clients 2 --single {part}");
    let suite = offline(&command, built.folder()).env("TERM", "dumb");
    let run = suite.options(format!("cache={CACHE}")).run();
    // Such a line ends in `NAME in tests/FILE`.
    let failed = run.stdout.lines().filter_map(|line| line.strip_prefix("[err]: "));
    let named: Failures = failed.map(String::from).collect();
    let unnamed = whole(part, &run);
    if named.is_empty() || !run.stdout.contains("The End") { unnamed } else { named }
}
