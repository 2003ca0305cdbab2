//! The cycles that the tree engine takes to mount a subtree, and to read and write a line.

use anyhow::{Result, ensure};
use fastrand::Rng;
use ringfort_bench::report::{Table, Target};
use ringfort_hw::engine::{Rig, Timing, design};
use ringfort_hw_model::engine::{
    Command, Error, Keys, LINE_BYTES, META_ZONE_BYTES, METADATA_BYTES, PAGE_BYTES, PROTECTED,
    SUBTREE_SPAN,
};

const LATENCY: u64 = 40;
/// The cycles that memory needs for each transfer. The target is held to the second.
const INTERVALS: [u64; 3] = [1, 4, 8];

/// 512 MiB, which is four times what the mount table covers.
const SUBTREES: u64 = 128;
/// So many lines are used in each. All are written first, since a read of any other is quicker.
const LINES: u64 = 16;
const META_ZONE: u64 = 1 << 30;

const MIXED_ACCESSES: u32 = 10_000;
/// Enough for counters to overflow in the root tree.
const WRITES: u32 = 100_000;

#[derive(Clone, Copy, Default)]
struct Mean {
    cycles: u64,
    count: u64,
    most: u64,
}

impl Mean {
    fn add(&mut self, cycles: u64) {
        *self = Self {
            cycles: self.cycles + cycles,
            count: self.count + 1,
            most: self.most.max(cycles),
        };
    }

    fn get(self) -> f64 {
        self.cycles as f64 / self.count as f64
    }
}

#[derive(Default)]
struct Figures {
    mount: Mean,
    over_unchanged: Mean,
    over_changed: Mean,
    read: Mean,
    write: Mean,
}

fn timed<T>(rig: &mut Rig, request: impl FnOnce(&mut Rig) -> T) -> (u64, T) {
    let start = rig.cycles();
    rig.memory.written.clear();
    let outcome = request(rig);
    (rig.cycles() - start, outcome)
}

fn allocate(subtree: u64) -> Command {
    Command::Allocate { subtree, metadata: META_ZONE + META_ZONE_BYTES + subtree * METADATA_BYTES }
}

fn address(subtree: u64, line: u64) -> u64 {
    PROTECTED | (subtree * SUBTREE_SPAN + line * (SUBTREE_SPAN / LINES))
}

fn start(interval: u64) -> Result<Rig> {
    let mut rig = Rig::new(&design(), Keys { cipher: [1; _], mac: [2; _] })?;
    rig.command(Command::Init { meta_zone: META_ZONE, stamp_limit: u64::MAX })?;
    for subtree in 0..SUBTREES {
        rig.command(allocate(subtree))?;
        (0..LINES).try_for_each(|line| rig.write(address(subtree, line), [1; _]))?;
    }
    rig.memory.timing = Timing { latency: LATENCY..=LATENCY, interval, stalls: 0 };
    Ok(rig)
}

/// Allocating a subtree again mounts it and does nothing else, so that separates each access from
/// its mounting. The same command's time on a mounted subtree is taken off.
fn random_accesses(rig: &mut Rig, accesses: u32, share_of_writes: f64) -> Result<Figures> {
    let (mut figures, mut rng) = (Figures::default(), Rng::with_seed(1));
    for _ in 0..accesses {
        let subtree = rng.u64(..SUBTREES);
        let (first, refusal) = timed(rig, |rig| rig.command(allocate(subtree)));
        let wrote_back = !rig.memory.written.is_empty();
        let (again, _) = timed(rig, |rig| rig.command(allocate(subtree)));
        ensure!(refusal == Err(Error::Allocated), "subtree {subtree} gave {refusal:?}");
        if first > again {
            let kind =
                if wrote_back { &mut figures.over_changed } else { &mut figures.over_unchanged };
            kind.add(first - again);
            figures.mount.add(first - again);
        }

        let address = address(subtree, rng.u64(..LINES));
        if rng.f64() < share_of_writes {
            let (cycles, outcome) = timed(rig, |rig| rig.write(address, [1; _]));
            figures.write.add(outcome.map(|()| cycles)?);
        } else {
            let (cycles, line) = timed(rig, |rig| rig.read(address));
            ensure!(line? == [1; 64], "the line at {address:#x} has changed");
            figures.read.add(cycles);
        }
    }
    Ok(figures)
}

/// The worst case for a leaf: one line of a full page is written over and over.
fn hot_line(rig: &mut Rig) -> Result<Mean> {
    let page = address(0, 0) + PAGE_BYTES;
    (0..PAGE_BYTES / LINE_BYTES)
        .try_for_each(|line| rig.write(page + line * LINE_BYTES, [1; _]))?;
    let mut mean = Mean::default();
    for _ in 0..10 * 63 {
        let (cycles, outcome) = timed(rig, |rig| rig.write(page, [2; _]));
        mean.add(outcome.map(|()| cycles)?);
    }
    Ok(mean)
}

const ROWS: [&str; 9] = [
    "Mounting, with half of the accesses writes",
    "  over an unchanged root",
    "  over a changed root, which is written back",
    "Read, mounted",
    "Write, mounted",
    "Write to one line of a full page, on average",
    "  each 63rd, which reseals the page",
    "Plain read",
    "Plain write",
];

fn column(interval: u64) -> Result<[f64; ROWS.len()]> {
    let mut rig = start(interval)?;
    let mixed = random_accesses(&mut rig, MIXED_ACCESSES, 0.5)?;
    let hot = hot_line(&mut rig)?;
    let (plain_read, read) = timed(&mut rig, |rig| rig.read(SUBTREES * SUBTREE_SPAN));
    let (plain_write, write) = timed(&mut rig, |rig| rig.write(SUBTREES * SUBTREE_SPAN, [3; _]));
    read.and(write)?;
    Ok([
        mixed.mount.get(),
        mixed.over_unchanged.get(),
        mixed.over_changed.get(),
        mixed.read.get(),
        mixed.write.get(),
        hot.get(),
        hot.most as f64,
        plain_read as f64,
        plain_write as f64,
    ])
}

pub fn run() -> Result<Vec<Target>> {
    let columns = INTERVALS.into_iter().map(column).collect::<Result<Vec<_>>>()?;
    let headings = INTERVALS.map(|interval| format!("A transfer every {interval}"));
    let mut table = Table::new(["Cycles".into()].into_iter().chain(headings));
    for (row, name) in ROWS.into_iter().enumerate() {
        let figures = columns.iter().map(|column| format!("{:.0}", column[row]));
        table.row([name.into()].into_iter().chain(figures));
    }
    let interval = INTERVALS[1];
    let worst = random_accesses(&mut start(interval)?, WRITES, 1.0)?.mount;
    println!(
        "Counted: the engine's RTL under Verilator, with random accesses to 512 MiB. Memory \
         answers each read and write after {LATENCY} cycles. A mounting includes the clock's \
         sweep, the write-back and every check of the root tree.\n\n{table}\n\
         With only writes, every victim is written back. The longest of {} such mountings took {} \
         cycles.\n",
        worst.count, worst.most
    );
    let setting = format!("a transfer every {interval} cycles");
    Ok(vec![
        Target::at_most("Cycles a mounting, half writes", columns[1][0], 300.0).under(&setting),
        Target::at_most("Cycles a mounting, only writes", worst.get(), 300.0).under(&setting),
    ])
}
