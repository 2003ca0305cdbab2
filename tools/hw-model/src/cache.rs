//! A shared write-back cache whose ways can be locked for a core.
//!
//! The ways form *partitions*: one for each core that holds a lock, and one that the other cores
//! share. A core hits, fills and evicts only in its own partition, so what it sends to memory, and
//! when, depends on no other. A line may therefore have a copy in each. The copies stay equal: a
//! write changes the data of them all, and a fill prefers a copy's data to memory's.

use crate::memory::{BusError, Memory, WORD};

/// The bytes of a line.
pub const LINE: u64 = 64;

const WORDS: usize = (LINE / WORD) as usize;

/// The size of a cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// The cores that share it.
    pub cores: usize,
    /// Its ways, of which all but one can be locked.
    pub ways: usize,
    /// Its sets.
    pub sets: usize,
}

impl Geometry {
    /// Penglai's 16 KiB, which the RTL has by default.
    pub const PENGLAI: Self = Self { cores: 4, ways: 4, sets: 64 };
}

/// Why a lock or an unlock was refused. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It asked for no ways, or would have left none to share.
    Ways,
    /// The core holds a lock already.
    Locked,
    /// The core holds no lock.
    NotLocked,
}

#[derive(Clone, Copy, Debug)]
struct Line {
    address: u64,
    words: [u64; WORDS],
    dirty: bool,
    last_used: u64,
}

#[derive(Clone, Debug)]
struct Way {
    owner: Option<usize>,
    lines: Vec<Option<Line>>,
}

/// The cache, with the memory behind it.
#[derive(Clone, Debug)]
pub struct Cache {
    /// That memory. An access has hit if it adds nothing to the log.
    pub memory: Memory,
    geometry: Geometry,
    ways: Vec<Way>,
    accesses: u64,
    lost_write: bool,
}

impl Cache {
    /// An empty cache with no locks, as after a reset.
    pub fn new(geometry: Geometry) -> Self {
        let ways = vec![Way { owner: None, lines: vec![None; geometry.sets] }; geometry.ways];
        Self { memory: Memory::default(), geometry, ways, accesses: 0, lost_write: false }
    }

    /// Empties `ways` of the shared ways, the lowest, and reserves them for `core`.
    ///
    /// # Errors
    /// If the core holds a lock, or `ways` is zero or would leave none to share.
    pub fn lock(&mut self, core: usize, ways: usize) -> Result<(), Refusal> {
        if self.locked_ways(core) != 0 {
            return Err(Refusal::Locked);
        }
        let shared = self.owned_by(None);
        if ways == 0 || ways >= shared.len() {
            return Err(Refusal::Ways);
        }
        self.hand_over(&shared[..ways], Some(core));
        Ok(())
    }

    /// Empties the core's ways, and shares them again.
    ///
    /// # Errors
    /// If it has none.
    pub fn unlock(&mut self, core: usize) -> Result<(), Refusal> {
        if self.locked_ways(core) == 0 {
            return Err(Refusal::NotLocked);
        }
        self.hand_over(&self.owned_by(Some(core)), None);
        Ok(())
    }

    /// How many ways are reserved for `core`.
    ///
    /// # Panics
    /// If there is no such core.
    pub fn locked_ways(&self, core: usize) -> usize {
        assert!(core < self.geometry.cores, "there is no core {core}");
        self.ways.iter().filter(|way| way.owner == Some(core)).count()
    }

    /// Whether an access of `core` to this address would hit.
    pub fn holds(&self, core: usize, address: u64) -> bool {
        self.partition(core).into_iter().any(|way| self.copy(way, address).is_some())
    }

    /// Whether memory has refused a write-back since the reset.
    pub fn has_lost_write(&self) -> bool {
        self.lost_write
    }

    /// Reads the word that holds `address`.
    ///
    /// # Errors
    /// If it misses, and memory refuses a word of the line.
    pub fn read(&mut self, core: usize, address: u64) -> Result<u64, BusError> {
        Ok(self.touch(core, address)?.words[word_of(address)])
    }

    /// Writes those bytes of the word that have a bit in `strobes`.
    ///
    /// # Errors
    /// As [`Self::read`].
    pub fn write(
        &mut self,
        core: usize,
        address: u64,
        value: u64,
        strobes: u8,
    ) -> Result<(), BusError> {
        self.touch(core, address)?.dirty = true;
        let set = self.set_of(address);
        let lines = self.ways.iter_mut().filter_map(|way| way.lines[set].as_mut());
        for copy in lines.filter(|line| line.address == line_of(address)) {
            let word = &mut copy.words[word_of(address)];
            *word = merge(*word, value, strobes);
        }
        Ok(())
    }

    /// The core's own copy of a line, fetched if need be, and now its most recently used.
    fn touch(&mut self, core: usize, address: u64) -> Result<&mut Line, BusError> {
        let set = self.set_of(address);
        // A hit, or else the first empty way, or else the least recently used.
        let rank = |&way: &usize| {
            let last_used = self.ways[way].lines[set].map(|line| line.last_used);
            (self.copy(way, address).is_none(), last_used)
        };
        let way = self.partition(core).into_iter().min_by_key(rank).expect("a way stays shared");
        let line = if let Some(&line) = self.copy(way, address) {
            line
        } else {
            self.evict(way, set);
            self.fetch(line_of(address))?
        };
        self.accesses += 1;
        Ok(self.ways[way].lines[set].insert(Line { last_used: self.accesses, ..line }))
    }

    /// Reads all of the line from memory even if it has a copy, whose presence must not show.
    fn fetch(&mut self, address: u64) -> Result<Line, BusError> {
        let reads: [_; WORDS] =
            std::array::from_fn(|word| self.memory.read(address + word as u64 * WORD));
        let mut words = [0; WORDS];
        for (word, read) in words.iter_mut().zip(reads) {
            *word = read?;
        }
        let copy = (0..self.ways.len()).find_map(|way| self.copy(way, address));
        let words = copy.map_or(words, |copy| copy.words);
        Ok(Line { address, words, dirty: false, last_used: 0 })
    }

    fn evict(&mut self, way: usize, set: usize) {
        if let Some(line) = self.ways[way].lines[set].take().filter(|line| line.dirty) {
            for (address, word) in (line.address..).step_by(WORD as usize).zip(line.words) {
                self.lost_write |= self.memory.write(address, word).is_err();
            }
        }
    }

    fn hand_over(&mut self, ways: &[usize], owner: Option<usize>) {
        for &way in ways {
            (0..self.geometry.sets).for_each(|set| self.evict(way, set));
            self.ways[way].owner = owner;
        }
    }

    fn partition(&self, core: usize) -> Vec<usize> {
        self.owned_by((self.locked_ways(core) != 0).then_some(core))
    }

    fn owned_by(&self, owner: Option<usize>) -> Vec<usize> {
        (0..self.ways.len()).filter(|&way| self.ways[way].owner == owner).collect()
    }

    fn copy(&self, way: usize, address: u64) -> Option<&Line> {
        let line = self.ways[way].lines[self.set_of(address)].as_ref();
        line.filter(|line| line.address == line_of(address))
    }

    fn set_of(&self, address: u64) -> usize {
        (address / LINE) as usize % self.geometry.sets
    }
}

/// `old`, with those bytes of `new` that have a bit in `strobes`.
pub fn merge(old: u64, new: u64, strobes: u8) -> u64 {
    let mask = u64::from_le_bytes(std::array::from_fn(|byte| (strobes >> byte & 1) * 0xff));
    old & !mask | new & mask
}

fn line_of(address: u64) -> u64 {
    address - address % LINE
}

fn word_of(address: u64) -> usize {
    (address % LINE / WORD) as usize
}
