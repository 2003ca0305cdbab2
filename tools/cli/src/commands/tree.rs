//! `ringfort tree compare`.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::SignalFd;
use nix::unistd::Pid;
use ringfort_base::{Pages, parse_bytes};
use ringfort_record::Outcome;
use ringfort_tree_model::{
    Hardware, LINE_BYTES, MEMORY_PAGES, Obstacle, Prices, Program, Random, Refusal, Shape, Tracer,
};

use crate::comparison::{Comparison, Subject};
use crate::output::{self, Output};
use crate::progress::Progress;
use crate::{html, input, json, library, options, reach, text};

/// Compare hardware schemes that protect memory's integrity
#[derive(clap::Subcommand)]
pub enum Tree {
    Compare(Compare),
}

impl Tree {
    pub fn run(self) -> Result<ExitCode> {
        let Self::Compare(command) = self;
        command.run()
    }
}

/// Predict a program's slowdown under the Mountable Merkle Tree, SGX's tree and VAULT
///
/// The program runs under QEMU, with its threads and all that it starts. It may be for x86-64 or
/// 64-bit RISC-V, or a script. Its output goes to standard error. Ctrl-C stops it, and gives the
/// result so far. The same trace compares guarded page tables with two-stage walks.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true).args(["random", "command"]))]
#[command(override_usage = "ringfort tree compare [OPTIONS] (--random SIZE | -- CMD...)")]
pub struct Compare {
    /// Make random accesses to so much memory, such as 512M and at most 512G, in place of a program
    #[arg(long, value_name = "SIZE", value_parser = range)]
    random: Option<NonZeroU64>,
    /// Write the results as JSON; - for standard output
    #[arg(long, value_name = "OUT")]
    json: Option<Output>,
    /// Draw the results as one HTML page; - for standard output
    #[arg(long, value_name = "OUT")]
    html: Option<Output>,
    /// The program and its arguments
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    accesses: Accesses,
    #[command(flatten)]
    machine: Machine,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Random accesses")]
#[group(conflicts_with = "command")]
struct Accesses {
    /// How many to count [default: 2000000]
    #[arg(long = "accesses", value_name = "N", value_parser = count)]
    count: Option<NonZeroU64>,
    /// The share that are stores [default: 50%]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    writes: Option<u8>,
    /// The generator's seed [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The machine")]
struct Machine {
    /// Each core's cache of data, a power of two from 4K to 1G [default: 64K]
    #[arg(long, value_name = "SIZE", value_parser = lines)]
    cache: Option<usize>,
    /// That cache's ways, a power of two up to 64 [default: 2]
    #[arg(long, value_name = "N", value_parser = power_of_two::<64>)]
    ways: Option<usize>,
    /// Each scheme's cache of tree nodes, a power of two from 4K to 1G [default: 4K]
    #[arg(long, value_name = "SIZE", value_parser = lines)]
    metadata_cache: Option<usize>,
    /// The entries of each TLB, a power of two up to 65536 [default: 64]
    #[arg(long, value_name = "N", value_parser = power_of_two::<65536>)]
    tlb: Option<usize>,
    /// The cycles in which the memory controller reads a line [default: 65, within 38 to 93]
    #[arg(long, value_name = "CYCLES")]
    memory_latency: Option<u32>,
    /// The cycles to swap a page [default: 40000, within 26000 to 80000]
    #[arg(long, value_name = "CYCLES")]
    paging_cost: Option<u32>,
}

fn range(text: &str) -> Result<NonZeroU64> {
    let pages = NonZeroU64::new(options::size(text)?.0).filter(|it| it.get() <= MEMORY_PAGES);
    pages.with_context(|| format!("the trees reach only {}", Pages(MEMORY_PAGES)))
}

fn count(text: &str) -> Result<NonZeroU64> {
    text.parse().ok().context("expected a number above zero, in digits alone")
}

fn percent(text: &str) -> Result<u8> {
    options::percent(text, 100).map(|percent| percent as u8)
}

fn lines(text: &str) -> Result<usize> {
    let bytes = parse_bytes(text)?;
    let sizes = Pages(1).bytes()..=Shape::MOST_ENTRIES as u64 * LINE_BYTES;
    ensure!(
        bytes.is_power_of_two() && sizes.contains(&bytes),
        "expected a power of two from 4K to 1G"
    );
    Ok((bytes / LINE_BYTES) as usize)
}

fn power_of_two<const MOST: usize>(text: &str) -> Result<usize> {
    let number = text.parse().ok().filter(|&it: &usize| it.is_power_of_two() && it <= MOST);
    number.with_context(|| format!("expected a power of two from 1 to {MOST}"))
}

impl Machine {
    fn hardware(&self) -> Hardware {
        let change = |shape: &mut Shape, entries: Option<_>, ways: Option<_>| {
            let new = Shape::new(entries.unwrap_or(shape.entries()), ways.unwrap_or(shape.ways()));
            *shape = new.expect("the parsers take only powers of two");
        };
        let mut hardware = Hardware::PAPER;
        change(&mut hardware.core.cache, self.cache, self.ways);
        change(&mut hardware.core.tlb, self.tlb, None);
        change(&mut hardware.metadata, self.metadata_cache, None);
        hardware
    }

    fn prices(&self) -> Prices {
        Prices {
            read: self.memory_latency.map_or(Prices::PUBLISHED.read, Into::into),
            swap: self.paging_cost.map_or(Prices::PUBLISHED.swap, Into::into),
        }
    }
}

impl Accesses {
    fn over(&self, pages: NonZeroU64) -> Random {
        let usual = Random::over(pages);
        Random {
            pages,
            accesses: self.count.unwrap_or(usual.accesses),
            write_percent: self.writes.unwrap_or(usual.write_percent),
            seed: self.seed.unwrap_or(usual.seed),
        }
    }
}

impl Compare {
    fn run(self) -> Result<ExitCode> {
        let outputs: Vec<_> = self.json.iter().chain(&self.html).collect();
        output::prepare(&outputs, &input::files_of(&self.command))?;
        let (hardware, prices) = (self.machine.hardware(), self.machine.prices());

        let subject = if let Some(pages) = self.random {
            let (random, _progress) = (self.accesses.over(pages), Progress::start("Simulating"));
            Subject::Random(random, random.run(hardware)?)
        } else {
            trace(self.command, hardware)?
        };
        let comparison = Comparison { subject, hardware, prices };

        json::write(self.json.as_ref(), || json::comparison(&comparison))?;
        if let Some(page) = &self.html {
            page.write(html::comparison(&comparison)?.as_bytes())?;
        }
        output::show(&text::comparison(&comparison), &outputs)?;
        Ok(super::verdict(!comparison.failed()))
    }
}

fn trace(command: Vec<OsString>, hardware: Hardware) -> Result<Subject> {
    let name = input::name(command[0].as_ref());
    let program = resolve(command).map_err(|it| anyhow!(text::printable(&it.to_string())))?;
    let run = || {
        let tracer = Tracer::start(program, &library::tree_plugin()?, hardware)?;
        let stopped = pass_on_stops(Pid::from_raw(tracer.id().cast_signed()))?;
        let (trace, status) = tracer.finish()?;
        anyhow::Ok((trace, outcome(status, stopped.load(Ordering::Relaxed))))
    };
    let (trace, outcome) = run().with_context(|| format!("cannot trace {name}"))?;
    Ok(Subject::Program { name, trace, outcome })
}

fn resolve(command: Vec<OsString>) -> Result<Program, Refusal> {
    let name = Path::new(&command[0]);
    // A path says more about what is wrong with it than a search does.
    let is_path = name.as_os_str().as_encoded_bytes().contains(&b'/');
    let Some(path) = reach::locate(name.as_os_str()).or(is_path.then(|| name.into())) else {
        return Err(Refusal {
            program: name.into(),
            interpreter: None,
            obstacle: Obstacle::Missing,
        });
    };
    Program::resolve(&path, command, |qemu| reach::locate(qemu.as_ref()))
}

/// From now on, a request to stop is for the program, and the third kills it. The flag tells
/// whether there has been one.
fn pass_on_stops(program: Pid) -> Result<Arc<AtomicBool>> {
    /// The origin of a signal from the terminal, which the program has had too.
    const SI_KERNEL: i32 = 0x80;

    let (signals, stopped) = (SigSet::from(Signal::SIGINT) | Signal::SIGTERM, Arc::default());
    signals.thread_block()?;
    let (requests, flag): (_, Arc<AtomicBool>) = (SignalFd::new(&signals)?, Arc::clone(&stopped));
    std::thread::spawn(move || {
        for (request, number) in requests.zip(1..) {
            flag.store(true, Ordering::Relaxed);
            if number >= 3 {
                _ = kill(program, Signal::SIGKILL);
            } else if request.ssi_code != SI_KERNEL {
                _ = kill(program, Signal::try_from(request.ssi_signo.cast_signed()).ok());
            }
        }
    });
    Ok(stopped)
}

fn outcome(status: ExitStatus, stopped: bool) -> Outcome {
    let own = match status.signal() {
        Some(signal) => Outcome::Killed(signal as u8),
        None => Outcome::Exited(status.code().unwrap_or_default() as u8),
    };
    if stopped { Outcome::Stopped(own.status()) } else { own }
}
