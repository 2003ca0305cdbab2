//! Redis and memcached on loopback, with six times as much data as their cache holds.

mod client;
mod epc;

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::time::ClockId;
use nix::unistd::Pid;
use ringfort_bench::report::{Table, Target};
use ringfort_bench::stats;
use ringfort_tests::Compiler;
use ringfort_tests::programs::{MEMCACHED, REDIS, Recipe};
use tempfile::TempDir;

use self::client::{Client, Protocol};

pub const REDIS_FLAGS: &[&str] = &["-fringfort-heap=paged:1K-10K"];

/// 100 MB, in whole pages.
const CACHE_BYTES: f64 = 99_999_744.0;
/// The builds take turns this often, and the median of each counts.
const ROUNDS: usize = 9;
const TURN: Duration = Duration::from_secs(2);
/// The flags for each size of page. The last suits values of 1 KiB, and is held to the target.
const PAGES: [(&str, &[&str]); 2] = [("4K", &[]), ("2K", &["-fringfort-page-size=2K"])];
const START: Duration = Duration::from_secs(30);

struct Subject {
    name: &'static str,
    recipe: Recipe,
    flags: &'static [&'static str],
    protocol: Protocol,
    program: &'static str,
    /// The port follows.
    arguments: &'static [&'static str],
    share_of_sets: f64,
}

/// The mixes of requests are the paper's.
const SUBJECTS: [Subject; 2] = [
    Subject {
        name: "Redis",
        recipe: REDIS,
        flags: REDIS_FLAGS,
        protocol: Protocol::Redis,
        program: "src/redis-server",
        arguments: &["--bind", "127.0.0.1", "--save", "", "--port"],
        share_of_sets: 0.0,
    },
    Subject {
        name: "memcached",
        recipe: MEMCACHED,
        flags: &[],
        protocol: Protocol::Memcached,
        program: "memcached",
        arguments: &["-l", "127.0.0.1", "-u", "root", "-m", "1024", "-t", "1", "-p"],
        share_of_sets: 0.1,
    },
];

/// For one request, but for the last.
struct Figures {
    plain_micros: f64,
    paged_micros: f64,
    misses: f64,
    store_bytes: f64,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

struct Server {
    process: Process,
    folder: TempDir,
    client: Client,
    answered: usize,
    /// For each turn: requests a second, and the server's CPU time for each in microseconds.
    turns: Vec<[f64; 2]>,
}

impl Server {
    fn start(subject: &Subject, built: &Path) -> Result<Self> {
        let folder = TempDir::new()?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let mut command = Command::new(built.join(subject.program));
        command.args(subject.arguments).arg(port.to_string()).current_dir(&folder);
        command.env("RINGFORT_OPTIONS", format!("cache={CACHE_BYTES},stats=stats.json"));
        let process = Process(command.stdout(Stdio::null()).spawn()?);

        let deadline = Instant::now() + START;
        let mut client = loop {
            match Client::connect(subject.protocol, port) {
                Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(20)),
                connected => break connected?,
            }
        };
        client.load()?;
        Ok(Self { process, folder, client, answered: 0, turns: Vec::new() })
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.process.0.id().cast_signed())
    }

    fn take_turn(&mut self, share_of_sets: f64) -> Result<()> {
        let clock = ClockId::pid_cpu_clock_id(self.pid())?;
        let (start, used) = (Instant::now(), clock.now()?);
        let answered = self.client.drive(share_of_sets, TURN)?;
        let micros = Duration::from(clock.now()? - used).as_secs_f64() * 1e6;
        self.turns
            .push([answered as f64 / start.elapsed().as_secs_f64(), micros / answered as f64]);
        self.answered += answered;
        Ok(())
    }

    fn medians(&self) -> [f64; 2] {
        [0, 1].map(|i| stats::median(&self.turns.iter().map(|turn| turn[i]).collect::<Vec<_>>()))
    }

    /// Stops the server, and returns its misses for each request and the size of its store.
    fn statistics(mut self) -> Result<[f64; 2]> {
        kill(self.pid(), Signal::SIGTERM)?;
        self.process.0.wait()?;
        let json: serde_json::Value =
            serde_json::from_slice(&fs::read(self.folder.path().join("stats.json"))?)?;
        let count = |name: &str| json["stores"]["paged"][name].as_f64().context("no such counter");
        // The loading fills each page once, and misses no other way.
        let pages = count("zero_fills")?;
        Ok([(count("misses")? - pages) / self.answered as f64, pages * count("page_size")?])
    }
}

pub fn run() -> Result<Vec<Target>> {
    let miss_micros = super::miss::paged_micros()?;
    let mut table = Table::new([
        "Server",
        "Plain, requests/s",
        "`paged`",
        "Ratio",
        "Plain, server µs",
        "`paged`",
        "Misses a request",
    ]);
    let (mut targets, mut predictions) = (Vec::new(), Vec::new());
    for subject in &SUBJECTS {
        eprintln!("Building and measuring {}", subject.name);
        let mut plain =
            Server::start(subject, subject.recipe.build(Compiler::Plain, &[])?.folder())?;
        let start = |(_, page): (_, &[&str])| {
            let built =
                subject.recipe.build(Compiler::Ringfort, &[subject.flags, page].concat())?;
            Server::start(subject, built.folder())
        };
        let mut ours = PAGES.into_iter().map(start).collect::<Result<Vec<_>>>()?;
        for _ in 0..ROUNDS {
            for server in [&mut plain].into_iter().chain(&mut ours) {
                server.take_turn(subject.share_of_sets)?;
            }
        }
        let [plain_rate, plain_micros] = plain.medians();
        for (paged, (page, flags)) in ours.into_iter().zip(PAGES) {
            let [rate, paged_micros] = paged.medians();
            let [misses, store_bytes] = paged.statistics()?;
            let (name, ratio) = (format!("{}, pages of {page}", subject.name), rate / plain_rate);
            let rates = [plain_rate, rate].map(|each| format!("{each:.0}"));
            let rest = [ratio, plain_micros, paged_micros, misses].map(|each| format!("{each:.2}"));
            table.row([name.clone()].into_iter().chain(rates).chain(rest));
            if flags.is_empty() {
                // SGX's pages are of this size, so both miss equally often.
                let figures = Figures { plain_micros, paged_micros, misses, store_bytes };
                predictions.push(epc::predict(subject.name, &figures, miss_micros));
            } else {
                targets.push(Target::at_least(format!("{name}, throughput"), ratio, 0.75));
            }
        }
    }
    println!("Measured, but for the misses, which are counted.\n\n{table}");
    println!(
        "Predicted: `paged` over SGX's own paging. The paper measured 1.6 to 2.2 at 93 MiB.\n"
    );
    for prediction in predictions {
        println!("{prediction}");
    }
    Ok(targets)
}
