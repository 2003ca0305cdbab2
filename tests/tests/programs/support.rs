//! What the tests of all the programs share.

use std::fs;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use ringfort_tests::programs::{Built, Recipe};
use ringfort_tests::{Compiler, Launch};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const WHOLE_HEAP: &[&str] = &["-fringfort-heap=paged"];

/// How long one part of another project's suite may take.
pub const SUITE: Duration = Duration::from_mins(15);

/// The plain build and ours.
pub fn both(recipe: Recipe, flags: &[&str]) -> [Built; 2] {
    [(Compiler::Plain, &[][..]), (Compiler::Ringfort, flags)]
        .map(|(compiler, flags)| recipe.build(compiler, flags).unwrap_or_else(|e| panic!("{e:#}")))
}

/// A scratch folder, with a place for the statistics of one run.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn options(&self, cache: &str) -> String {
        format!("cache={cache},stats={}", self.stats().display())
    }

    /// The pages that `paged` brought in during the last run with [`Self::options`].
    pub fn misses(&self) -> u64 {
        let text = fs::read(self.stats()).expect("the program wrote no statistics");
        fs::remove_file(self.stats()).unwrap();
        let stats: Value = serde_json::from_slice(&text).unwrap();
        stats["stores"]["paged"]["misses"].as_u64().unwrap_or_else(|| panic!("{stats}"))
    }

    /// More misses than the cache has frames prove that pages were evicted.
    #[track_caller]
    pub fn assert_outgrew(&self, cache: &str) {
        let frames = ringfort_base::parse_bytes(cache).unwrap() / 4096;
        let misses = self.misses();
        assert!(misses > frames, "{misses} misses in a cache of {frames} frames");
    }

    fn stats(&self) -> PathBuf {
        self.path().join("stats.json")
    }
}

/// Runs a script in a network of its own, which has only loopback. Some suites listen on every
/// address, and they all use fixed ports. Its mounts are its own too.
pub fn offline(script: &str, folder: &Path) -> Launch {
    Launch::new("unshare", folder)
        .args(["--map-root-user", "--net", "--mount", "sh", "-ec"])
        .arg(format!("exec 2>&1; PATH=$PATH:/usr/sbin:/sbin ip link set lo up; {script}"))
        .patience(SUITE)
}

/// A server on a Unix socket. It is killed if the test fails.
pub struct Server(Child);

impl Server {
    /// Returns once the server accepts connections on `socket`.
    pub fn start(command: &mut Command, socket: &Path) -> Self {
        let mut server = Self(command.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap());
        for _ in 0..1200 {
            if UnixStream::connect(socket).is_ok() {
                return server;
            }
            assert_eq!(server.0.try_wait().unwrap(), None, "the server did not start");
            sleep(Duration::from_millis(50));
        }
        panic!("the server does not listen");
    }

    /// Asks the server to end, which it must do cleanly.
    pub fn stop(mut self) {
        kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
        for _ in 0..1200 {
            if let Some(status) = self.0.try_wait().unwrap() {
                return assert!(status.success(), "{status}");
            }
            sleep(Duration::from_millis(50));
        }
        panic!("the server does not end");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
