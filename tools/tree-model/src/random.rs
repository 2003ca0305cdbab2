//! Uniformly random accesses to one range of memory: the worst case for every scheme.

use std::num::NonZeroU64;

use ringfort_tree_trace::{Core, Miss, PAGE_LINES};

use crate::machine::{Machine, PROTECTED_PAGES};
use crate::walks::{LEVEL_BITS, Path};
use crate::{Counts, Error, Hardware, MEMORY_PAGES};

const ACCESSES: NonZeroU64 = NonZeroU64::new(2_000_000).unwrap();

/// A loop of random accesses.
#[derive(Clone, Copy, Debug)]
pub struct Random {
    /// The size of the range, which is contiguous in physical memory too.
    pub pages: NonZeroU64,
    /// Those that are counted.
    pub accesses: NonZeroU64,
    /// The share of them that are stores.
    pub write_percent: u8,
    /// Equal seeds give equal counts.
    pub seed: u64,
}

impl Random {
    /// In each turn of the loop: enough for a small generator, the access and the branch.
    const INSTRUCTIONS: u64 = 10;

    /// Two million accesses, half of them stores.
    pub const fn over(pages: NonZeroU64) -> Self {
        Self { pages, accesses: ACCESSES, write_percent: 50, seed: 1 }
    }

    /// Fills protected memory and the caches, and then counts.
    ///
    /// # Errors
    /// [`Error::TooLarge`].
    pub fn run(&self, hardware: Hardware) -> Result<Counts, Error> {
        let pages =
            Some(self.pages.get()).filter(|&it| it <= MEMORY_PAGES).ok_or(Error::TooLarge)?;
        let (mut core, mut machine) = (Core::new(hardware.core), Machine::new(hardware));
        for page in 0..pages.min(PROTECTED_PAGES) {
            machine.pager().bring(page);
        }
        let mut generator = fastrand::Rng::with_seed(self.seed);
        let mut count = |accesses| {
            for _ in 0..accesses {
                let line = generator.u64(..pages * PAGE_LINES);
                let write = generator.u8(..100) < self.write_percent;
                machine.run(Self::INSTRUCTIONS);
                core.access(line, write, &mut |miss| match miss {
                    Miss::Read(line) => machine.access(line, false),
                    Miss::Write(line) => machine.access(line, true),
                    Miss::Walk(page) => machine.walk(path(page)),
                });
            }
            machine.take()
        };
        let cached = hardware.core.cache.entries().max(hardware.metadata.entries());
        count(16 * (cached as u64).min(pages * PAGE_LINES));
        Ok(count(self.accesses.get()))
    }
}

/// The root comes first, then room for every middle table, and then the lowest ones.
fn path(page: u64) -> Path {
    let middle = 1 + (page >> (2 * LEVEL_BITS));
    let lowest = 1 + (1 << LEVEL_BITS) + (page >> LEVEL_BITS);
    Path { page, tables: [0, middle, lowest].map(|table| MEMORY_PAGES + table), frame: page }
}
