//! The face verification server of `examples/faces`, plain and over each ORAM.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use anyhow::{Context, Result};
use ringfort_bench::report::{Table, Target};
use ringfort_tests::{Build, Program};

/// The 4 KiB blocks of an image, and of all images.
const BLOCKS: usize = 64;
const ALL_BLOCKS: usize = 1024 * BLOCKS;
/// Each round times eight batches of bare accesses, and as many batches of requests.
const ROUNDS: usize = 4;
const BATCHES: usize = 8;
const REQUESTS: &str = "40";

/// Each store, and its slowdown in the paper's Table 5.
const STORES: [(&str, f64); 2] = [("oram", 8.6), ("oram_paged", 5.8)];

fn source(text: &str) -> Build {
    Build::c(text).source("faces.h", include_str!("../../../examples/faces/faces.h")).flags(["-O2"])
}

struct Server {
    process: Child,
    port: String,
    /// The mean time of a request in the quickest batch, in microseconds.
    least: f64,
}

impl Server {
    fn start(program: &Program) -> Result<Self> {
        let process = program.command().stdout(Stdio::piped()).spawn()?;
        let mut server = Self { process, port: String::new(), least: f64::INFINITY };
        let output = server.process.stdout.take().context("the server has no output")?;
        BufReader::new(output).read_line(&mut server.port)?;
        Ok(server)
    }

    /// The kiosk fails if an answer is wrong.
    fn time_batch(&mut self, kiosk: &Program) -> Result<()> {
        let output = kiosk.args([self.port.trim(), REQUESTS]).run().ok();
        let micros = output.split(' ').nth_back(2).context("the kiosk gave no time")?;
        self.least = self.least.min(micros.parse()?);
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

fn bare_micros(program: &Program) -> Result<f64> {
    let output = program.args([ALL_BLOCKS.to_string()]).run().ok();
    Ok(output.split(' ').next().unwrap_or_default().parse::<f64>()? / 1000.0)
}

pub fn run() -> Result<Vec<Target>> {
    let server = source(include_str!("../../../examples/faces/server.c"));
    let kiosk = source(include_str!("../../../examples/faces/kiosk.c")).plain();
    let bare = Build::c(include_str!("../../stores/oram.c")).flags(["-O2"]).link();
    let [oram, stacked] =
        STORES.map(|(store, _)| server.clone().flags([format!("-DSTORE={store}")]).link());
    let programs = [server.plain(), oram, stacked];
    let mut servers = programs.iter().map(Server::start).collect::<Result<Vec<_>>>()?;

    let mut access = f64::INFINITY;
    for _ in 0..ROUNDS {
        access = access.min(bare_micros(&bare)?);
        for _ in 0..BATCHES {
            servers.iter_mut().try_for_each(|server| server.time_batch(&kiosk))?;
        }
    }

    let plain = servers[0].least;
    let mut table = Table::new(["Images in", "µs a request", "Slowdown", "The paper's, in SGX"]);
    table.row(["Plain memory".into(), format!("{plain:.0}"), String::new(), String::new()]);
    for ((store, papers), Server { least, .. }) in STORES.iter().zip(&servers[1..]) {
        let slowdown = format!("{:.2}", least / plain);
        table.row([format!("`{store}`"), format!("{least:.0}"), slowdown, papers.to_string()]);
    }
    println!("Measured: 1,024 images of 256 KiB, one request at a time over loopback.\n\n{table}");
    println!("A bare access of 4 KiB in 256 MiB takes {access:.1} µs.\n");
    Ok(vec![Target::at_most(
        "What `oram` adds to a request, over 64 bare accesses",
        (servers[1].least - plain) / (BLOCKS as f64 * access),
        1.25,
    )])
}
