//! Redis, unmodified, with its allocations of 1K to 10K in `paged`.

use std::collections::BTreeSet;
use std::process::Command;

use ringfort_tests::programs::{Built, REDIS};
use ringfort_tests::{Launch, full};

use crate::support::{Exception, Scratch, Server, assert_same_passes, both, offline};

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
    if full() {
        assert_same_passes(&both(REDIS, FLAGS).map(|built| passes(&built)), 2000, EXCEPTIONS);
    }
}

fn passes(built: &Built) -> BTreeSet<String> {
    let suite = offline("./runtest --durable --dont-clean --clients 4", built.folder());
    let output = suite.env("TERM", "dumb").options(format!("cache={CACHE}")).run().stdout;
    let failures = output.lines().filter(|line| line.starts_with("[e"));
    failures.for_each(|line| eprintln!("{line}"));
    let passed = output.lines().filter_map(|line| line.strip_prefix("[ok]: "));
    passed.map(|line| name_of(line).to_owned()).collect()
}

/// Drops the time from `SET and GET an item (1 ms)`.
fn name_of(line: &str) -> &str {
    line.rsplit_once(" (").map_or(line, |(name, _)| name)
}
