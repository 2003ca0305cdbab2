//! memcached, with one annotation that puts its slabs in `paged`.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use ringfort_tests::full;
use ringfort_tests::programs::{Built, MEMCACHED};

use crate::support::{Exception, Scratch, Server, assert_same_passes, both, offline};

const CACHE: &str = "8M";
const EXCEPTIONS: &[Exception] = &[];

/// Six times the cache, in values of 1K.
const ITEMS: usize = 48_000;

#[test]
fn memcached_serves_six_times_its_cache() {
    if !full() {
        return;
    }
    let ([_, ours], scratch) = (both(MEMCACHED, &[]), Scratch::new());
    let socket = scratch.path().join("socket");
    let mut server = Command::new(ours.folder().join("memcached"));
    // It heeds `-u` only if it is started by root.
    server.args(["-u", "root", "-m", "128", "-s"]).arg(&socket);
    let server = Server::start(server.env("RINGFORT_OPTIONS", scratch.options(CACHE)), &socket);

    let mut stream = UnixStream::connect(&socket).unwrap();
    stream.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
    let mut expect = |request: String, answer: String| {
        stream.write_all(request.as_bytes()).unwrap();
        let mut found = vec![0; answer.len()];
        stream.read_exact(&mut found).unwrap();
        assert_eq!(String::from_utf8_lossy(&found), answer);
    };
    let value = |item: usize| format!("{item:08}").repeat(128);
    for item in 0..ITEMS {
        expect(format!("set k{item} 0 0 1024\r\n{}\r\n", value(item)), "STORED\r\n".into());
    }
    for item in (0..ITEMS).map(|step| step * 7919 % ITEMS) {
        let answer = format!("VALUE k{item} 0 1024\r\n{}\r\nEND\r\n", value(item));
        expect(format!("get k{item}\r\n"), answer);
    }
    server.stop();
    scratch.assert_outgrew(CACHE);
}

#[test]
fn memcached_passes_its_own_suite() {
    if full() {
        assert_same_passes(&both(MEMCACHED, &[]).map(|built| passes(&built)), 70, EXCEPTIONS);
    }
}

/// Runs what `make test` runs, but goes on after a failure.
fn passes(built: &Built) -> BTreeSet<String> {
    let files = fs::read_dir(built.folder().join("t")).unwrap().map(|file| file.unwrap().path());
    let scripts = files.filter(|file| file.extension().is_some_and(|extension| extension == "t"));
    let scripts = scripts.map(|file| format!("prove t/{}", file.file_name().unwrap().display()));
    let passes = |command: &String| {
        let run = offline(command, built.folder()).options(format!("cache={CACHE}")).run();
        eprint!("{}", if run.status.success() { "" } else { &run.stdout });
        run.status.success()
    };
    scripts.chain(["./sizes", "./testapp"].map(String::from)).filter(passes).collect()
}
