//! memcached, with one annotation that puts its slabs in `paged`.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use ringfort_tests::full;
use ringfort_tests::programs::{Built, MEMCACHED};

use crate::suite::{Exception, Suite, whole};
use crate::support::{Scratch, Server, both, offline};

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

/// Runs what `make test` runs.
#[test]
fn memcached_passes_its_own_suite() {
    if !full() {
        return;
    }
    let builds = both(MEMCACHED, &[]);
    // The suite skips the tests of a feature that `configure` has left out.
    let [expected, found] = builds.each_ref().map(|built| built.folder().join("config.h"));
    assert_eq!(fs::read_to_string(found).unwrap(), fs::read_to_string(expected).unwrap());

    let files =
        fs::read_dir(builds[0].folder().join("t")).unwrap().map(|file| file.unwrap().path());
    let scripts = files.filter(|file| file.extension().is_some_and(|extension| extension == "t"));
    let scripts = scripts.map(|file| format!("prove t/{}", file.file_name().unwrap().display()));
    let parts = scripts.chain(["./sizes", "./testapp"].map(String::from)).collect();
    let run = |built: &Built, part: &str| {
        whole(part, &offline(part, built.folder()).options(format!("cache={CACHE}")).run())
    };
    Suite { parts, at_least: 70, at_once: 4, timed: true, run: &run, exceptions: EXCEPTIONS }
        .assert_passes(&builds);
}
