//! How the tuner's cost grows with a recording, and the page manager's with its ranges.

use std::fs::File;
use std::time::Duration;

use anyhow::Result;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_bench::report::{Table, Target};
use ringfort_bench::{Scale, cpu, stats, workloads};
use ringfort_pages::{Backend, Manager, Place, Policy, Refused, Usage};
use ringfort_record::{Entry, Event, ProcessId, Recording};
use ringfort_sgx_model::Driver;
use ringfort_tune::{Goal, Heap};

use crate::subject::tune;

const LONGER: u32 = 10;

const POLICIES: [&str; 3] = ["edmm", "edmm+batch+lf=100%", "auto"];
const FEW: usize = 100;
const MANY: usize = 100_000;
const REQUESTS: u32 = 200_000;

/// The small and the large case take turns this often, and the median of each counts.
const ROUNDS: usize = 5;

fn medians(measure: impl Fn() -> Result<[Duration; 2]>) -> Result<[f64; 2]> {
    let rounds = (0..ROUNDS).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    let seconds = |case: usize| rounds.iter().map(|r| r[case].as_secs_f64()).collect::<Vec<_>>();
    Ok([0, 1].map(|case| stats::median(&seconds(case))))
}

/// A process that does what the first of `once` did, `times` over, with an exec between.
fn repeated(once: &Recording, times: u32) -> Recording {
    let own = |entry: &&Entry| {
        entry.process == ProcessId(0) && !matches!(entry.event, Event::Fork | Event::Exit)
    };
    let pass = |n| {
        let later =
            move |entry: &Entry| Entry { time: entry.time + once.wall_time * n, ..entry.clone() };
        once.entries.iter().filter(own).map(later)
    };
    Recording {
        entries: (0..times).flat_map(pass).collect(),
        wall_time: once.wall_time * times,
        cpu_time: once.cpu_time * times,
        ..once.clone()
    }
}

fn long_recordings() -> Result<Target> {
    let mut table = Table::new(["Workload", "Tuning, s", "Ten times as long, s", "Ratio"]);
    let (folder, goal, mut ratios) = (tempfile::tempdir()?, Goal::default(), Vec::new());
    let paths = ["short", "long"].map(|name| folder.path().join(name));
    let time = |path| tune(path, &goal, Driver::Stock).map(|(_, time)| time);
    for workload in workloads() {
        let recording = workload.build(Scale::FULL)?.recorded()?.recording;
        repeated(&recording, 1).write(File::create(&paths[0])?)?;
        repeated(&recording, LONGER).write(File::create(&paths[1])?)?;
        let [short, long] = medians(|| Ok([time(&paths[0])?, time(&paths[1])?]))?;
        ratios.push(long / short);
        let figures = [format!("{short:.3}"), format!("{long:.3}"), format!("{:.1}", long / short)];
        table.row([workload.name.into()].into_iter().chain(figures));
    }
    println!("{table}");
    Ok(Target::at_most(
        "Tuning time of a tenfold recording, worst ratio",
        stats::max(&ratios),
        12.0,
    ))
}

/// A back end that takes no time, so that only the manager is measured.
struct Instant;

impl Backend for Instant {
    fn announce(&mut self, _: PageRange) {}

    fn commit(&mut self, range: PageRange) -> Pages {
        range.len()
    }

    fn release(&mut self, range: PageRange) -> Pages {
        range.len()
    }

    fn restrict(&mut self, _: PageRange, _: Perm, _: Perm) -> Result<(), Refused> {
        Ok(())
    }

    fn extend(&mut self, _: PageRange, _: Perm) {}

    fn wipe(&mut self, _: PageRange) {}

    fn is_zero(&mut self, _: Page) -> bool {
        true
    }

    fn stop(&mut self, reason: &'static str) -> ! {
        panic!("the manager stopped: {reason}")
    }
}

/// The time to unmap a random one of `live` ranges, and map and fault in another. Lengths and
/// permissions vary, so that neighbours do not join and there are holes to search.
fn request_time(policy: Policy, live: usize) -> Result<Duration> {
    let manager = Manager::new(PageRange::at(Page(0), Pages(1 << 24)), policy, Instant, Heap)?;
    let map = |random: &mut Xoshiro256PlusPlus| {
        let place = Place::Anywhere(Pages(random.random_range(1..=16)));
        let perm = if random.random() { Perm::RW } else { Perm::READ };
        let range = manager.map(place, perm, Usage::Ordinary)?;
        manager.fault(range.start(), Perm::READ).map(|()| range)
    };
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut ranges = (0..live).map(|_| map(&mut random)).collect::<Result<Vec<_>, _>>()?;
    let start = cpu::thread()?;
    for _ in 0..REQUESTS {
        let range = &mut ranges[random.random_range(0..live)];
        manager.unmap(*range)?;
        *range = map(&mut random)?;
    }
    Ok(cpu::thread()?.saturating_sub(start) / REQUESTS)
}

fn many_ranges() -> Result<Target> {
    let mut table = Table::new(["Policy", "100 ranges, ns", "100,000 ranges, ns", "Ratio"]);
    let mut ratios = Vec::new();
    for name in POLICIES {
        let policy = name.parse()?;
        let [few, many] =
            medians(|| Ok([request_time(policy, FEW)?, request_time(policy, MANY)?]))?;
        ratios.push(many / few);
        let [few_ns, many_ns] = [few, many].map(|seconds| format!("{:.0}", seconds * 1e9));
        table.row([name.into(), few_ns, many_ns, format!("{:.2}", many / few)]);
    }
    println!("{table}");
    Ok(Target::at_most(
        "Map and unmap among 100,000 ranges over 100, worst",
        stats::max(&ratios),
        3.0,
    ))
}

pub fn run() -> Result<Vec<Target>> {
    Ok(vec![long_recordings()?, many_ranges()?])
}
