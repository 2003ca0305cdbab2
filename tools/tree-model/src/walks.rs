//! The entries that a page walk reads, with one stage and with two.

use ringfort_tree_trace::{Cache, Lookup, Shape};

use crate::{Translation, WalkTally};

/// The bits of a page's number that each of Sv39's three levels takes.
pub const LEVEL_BITS: u32 = 9;
const LINE_ENTRIES: u64 = 8;

/// A page's translation by the program's own tables.
#[derive(Clone, Copy)]
pub struct Path {
    pub page: u64,
    /// The frames of its tables, from the root.
    pub tables: [u64; 3],
    pub frame: u64,
}

/// A walker, which reads entries through a cache of their lines.
pub struct Walker {
    /// The levels of the second stage, from its root.
    second_stage: &'static [u32],
    cache: Cache,
    pub tally: WalkTally,
}

impl Walker {
    pub fn new(translation: Translation, cache: Shape) -> Self {
        let second_stage: &[_] = match translation {
            Translation::Guarded => &[],
            Translation::TwoStageHuge => &[2, 1],
            Translation::TwoStage => &[2, 1, 0],
        };
        Self { second_stage, cache: Cache::new(cache), tally: WalkTally::default() }
    }

    pub fn walk(&mut self, Path { page, tables, frame }: Path) {
        for (table, level) in tables.into_iter().zip([2, 1, 0]) {
            self.translate(table);
            let index = (page >> (LEVEL_BITS * level)) % (1 << LEVEL_BITS);
            self.read((table << LEVEL_BITS | index) / LINE_ENTRIES);
        }
        self.translate(frame);
    }

    /// Walks the second stage. Each of its levels is one array.
    fn translate(&mut self, frame: u64) {
        for &level in self.second_stage {
            // The offset keeps the levels apart, and their first lines in different sets.
            let array = u64::from(level + 1) * (1 << 48 | 0x15);
            self.read(array + (frame >> (LEVEL_BITS * level)) / LINE_ENTRIES);
        }
    }

    fn read(&mut self, line: u64) {
        self.tally.entries += 1;
        self.tally.reads += u64::from(self.cache.access(line, false) != Lookup::Hit);
    }
}
