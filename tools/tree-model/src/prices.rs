//! Predicted slowdowns: counts times the cycles of each event. `docs/tree-compare.md` gives the
//! source of each price.
//!
//! The core runs one instruction a cycle and waits for each miss. Nothing overlaps.

use crate::{Counts, Scheme, Setting, Traffic, Translation};

/// From a core to the memory controller and back.
const BUS: f64 = 66.0;
/// A write is posted, and takes only its turn on the memory's bus.
const WRITE: f64 = 10.0;
const HASH: f64 = 20.0;
/// An entry in the walker's cache.
const ENTRY: f64 = 2.0;

/// A figure that is known only within bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// The least.
    pub low: f64,
    /// The likeliest.
    pub middle: f64,
    /// The most.
    pub high: f64,
}

impl From<u32> for Spread {
    fn from(exactly: u32) -> Self {
        Self { low: exactly.into(), middle: exactly.into(), high: exactly.into() }
    }
}

/// The prices that are in doubt, in cycles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    /// The controller reads a line from memory.
    pub read: Spread,
    /// One page leaves protected memory and another comes in.
    pub swap: Spread,
}

/// Where the time goes, at the likeliest prices.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cycles {
    /// The program's own instructions.
    pub instructions: f64,
    /// Its misses and write-backs, as in unprotected memory.
    pub data: f64,
    /// Counters and the nodes above them.
    pub nodes: f64,
    /// The tags of data.
    pub tags: f64,
    /// Sealing again after overflows.
    pub overflows: f64,
    /// The root tree.
    pub mounting: f64,
    /// Swaps.
    pub paging: f64,
}

impl Cycles {
    /// The name of each part, for scripts and for people.
    pub const PARTS: [(&str, &str); 7] = [
        ("instructions", "Instructions"),
        ("data", "Data"),
        ("nodes", "Nodes"),
        ("tags", "Tags"),
        ("overflows", "Overflows"),
        ("mounting", "Mounting"),
        ("paging", "Paging"),
    ];

    /// In the order of [`Self::PARTS`].
    pub fn parts(&self) -> [f64; 7] {
        let Self { instructions, data, nodes, tags, overflows, mounting, paging } = *self;
        [instructions, data, nodes, tags, overflows, mounting, paging]
    }

    /// The time in unprotected memory.
    pub fn unprotected(&self) -> f64 {
        self.instructions + self.data
    }

    /// The whole time.
    pub fn total(&self) -> f64 {
        self.parts().iter().sum()
    }
}

/// What a scheme is predicted to cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slowdown {
    /// Its time over that of unprotected memory.
    pub factor: Spread,
    /// The parts of its time.
    pub cycles: Cycles,
}

impl Prices {
    /// At 2 GHz: DDR3-1600 with its row open, closed or in conflict, and three published swaps.
    pub const PUBLISHED: Self = Self {
        read: Spread { low: 38.0, middle: 65.0, high: 93.0 },
        swap: Spread { low: 26_000.0, middle: 40_000.0, high: 80_000.0 },
    };

    /// Page walks are left out, here and in the unprotected time.
    pub fn slowdown(&self, counts: &Counts, setting: Setting, scheme: Scheme) -> Slowdown {
        let tally = counts.tally(setting, scheme);
        let at = |read: f64, swap: f64| {
            let price = |Traffic { reads, writes, hashes }| {
                reads as f64 * read + writes as f64 * WRITE + hashes as f64 * HASH
            };
            Cycles {
                nodes: price(tally.nodes),
                tags: price(tally.tags),
                overflows: price(tally.resealing),
                mounting: price(tally.mounting),
                paging: tally.swaps as f64 * swap,
                ..unprotected(counts, read)
            }
        };
        let factor =
            self.spread(|read, swap| at(read, swap).total() / at(read, swap).unprotected());
        Slowdown { factor, cycles: at(self.read.middle, self.swap.middle) }
    }

    /// The time with this translation, over that with plain Sv39, both in unprotected memory.
    pub fn walk_slowdown(&self, counts: &Counts, translation: Translation) -> Spread {
        let time = |translation, read| {
            unprotected(counts, read).total() + walking(counts, translation, read)
        };
        self.spread(|read, _| time(translation, read) / time(Translation::Guarded, read))
    }

    /// The cycles of all walks, at the likeliest prices.
    pub fn walk_cycles(&self, counts: &Counts, translation: Translation) -> f64 {
        walking(counts, translation, self.read.middle)
    }

    /// A ratio of two sums is least and most where each price is at a bound.
    fn spread(&self, ratio: impl Fn(f64, f64) -> f64) -> Spread {
        let Self { read, swap } = *self;
        let middle = ratio(read.middle, swap.middle);
        let corners =
            [read.low, read.high].map(|read| [swap.low, swap.high].map(|it| ratio(read, it)));
        let corners = || corners.into_iter().flatten();
        Spread {
            low: corners().fold(middle, f64::min),
            middle,
            high: corners().fold(middle, f64::max),
        }
    }
}

fn unprotected(counts: &Counts, read: f64) -> Cycles {
    let data = counts.reads as f64 * (BUS + read) + counts.writes as f64 * WRITE;
    Cycles { instructions: counts.instructions as f64, data, ..Cycles::default() }
}

fn walking(counts: &Counts, translation: Translation, read: f64) -> f64 {
    let tally = counts.walk_tally(translation);
    tally.entries as f64 * ENTRY + tally.reads as f64 * (BUS + read)
}
