//! What a lock of one way in four costs, in Penglai's set-up: 16 KiB, read and written in order.
//!
//! The paper does not say how its program orders the reads and writes, so each reading is run.

use anyhow::Result;
use ringfort_bench::report::{Table, Target};
use ringfort_hw::cache::{self, Driver, Op};
use ringfort_hw::rig::Timing;

const BYTES: u64 = 16 << 10;
const LATENCY: u64 = 40;
const CORE: usize = 0;

/// The cycles in Penglai's Table 2, without the lock and with it.
const PAPER: [u64; 2] = [56_888, 66_976];

/// The cycles of the lock, of the program and of the unlock, from an empty cache.
fn cycles(program: &[Op], latency: u64, locks: bool) -> Result<[u64; 3]> {
    let mut rtl = Driver::new(&cache::design(), Timing::Steady(latency))?;
    let mut time = |ops: &[Op]| ops.iter().map(|&op| rtl.time(CORE, op)).sum();
    Ok(if locks {
        [time(&[Op::Lock(1)]), time(program), time(&[Op::Unlock])]
    } else {
        [0, time(program), 0]
    })
}

pub fn run() -> Result<Vec<Target>> {
    let words = || (0..BYTES).step_by(8);
    let write = |address| Op::Write(address, address, 0xff);
    let two_passes: Vec<_> = words().map(Op::Read).chain(words().map(write)).collect();
    let one_pass: Vec<_> = words().flat_map(|word| [Op::Read(word), write(word)]).collect();

    let mut table =
        Table::new(["Program", "Unlocked", "Locked", "Added", "Cost", "On the paper's baseline"]);
    let mut row = |name: String, [unlocked, locked]: [u64; 2]| {
        let added = locked as f64 - unlocked as f64;
        let of = |baseline| format!("{:.1}%", 100.0 * added / baseline as f64);
        let [unlocked_text, locked_text] = [unlocked, locked].map(|cycles| cycles.to_string());
        table.row([
            name,
            unlocked_text,
            locked_text,
            added.to_string(),
            of(unlocked),
            of(PAPER[0]),
        ]);
    };
    row("Penglai, on an FPGA".into(), PAPER);
    for (name, program, latency) in [
        ("Read all, then write all", &two_passes, LATENCY),
        ("Read all, then write all", &two_passes, LATENCY / 2),
        ("Read and write each word", &one_pass, LATENCY),
    ] {
        let both = [cycles(program, latency, false)?[1], cycles(program, latency, true)?[1]];
        row(format!("{name}, latency {latency}"), both);
    }
    let [lock, _, unlock] = cycles(&two_passes, LATENCY, true)?;
    println!(
        "Counted: cycles of the RTL, which has no core, so that one access follows another at once. \
         The last column is predicted: our added cycles over the paper's unlocked run.\n\n{table}\n\
         Besides, a lock of an empty way takes {lock} cycles, and any unlock of one way {unlock}.\n"
    );
    Ok(Vec::new())
}
