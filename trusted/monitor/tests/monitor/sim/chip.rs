//! The references of the tree engine, the walker and the cache, wired into the machine.
//!
//! Every access then takes its value from here, and the machine's own RAM keeps only what the value
//! should be. The cache's reference has no port for the engine, so it decides locks and hits, and a
//! plain write-back cache holds the data.

use std::collections::{BTreeMap, BTreeSet};

use ringfort_hw_model::cache::{Cache, Geometry};
use ringfort_hw_model::engine::{self, Command, Engine, Keys, Line, Mode, PROTECTED, Registers};
use ringfort_hw_model::walker::{ENCLAVE, GUARD, Privilege, READABLE, Register, Walker};
use ringfort_monitor::{Frame, Hardware, World};

use super::{Cpu, HARTS, PAGE, RAM};

pub const LINE: u64 = 64;
const CACHED_LINES: usize = 128;

/// A kind of request that the chip ignores, so that a control shows why the monitor makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ignored {
    Clear,
    Evict,
    Hole,
    Walker,
    Unlock,
}

/// What an attacker at the memory bus can read and write.
#[derive(Clone)]
pub struct Dram(pub Vec<u8>);

impl engine::Memory for Dram {
    fn read(&mut self, address: u64, to: &mut [u8]) {
        to.copy_from_slice(&self.0[(address - RAM) as usize..][..to.len()]);
    }

    fn write(&mut self, address: u64, from: &[u8]) {
        self.0[(address - RAM) as usize..][..from.len()].copy_from_slice(from);
    }
}

#[derive(Clone, Copy)]
struct Cached {
    /// With [`PROTECTED`] or without, so one line of DRAM can be here twice.
    address: u64,
    bytes: Line,
    dirty: bool,
}

pub struct Chip {
    pub dram: Dram,
    pub engine: Engine,
    pub cache: Cache,
    pub modes: [Registers; HARTS],
    pub walkers: [Walker; HARTS],
    /// The address of each allocated subtree's room.
    pub rooms: BTreeMap<u64, u64>,
    /// The pages that may have changed since the last audit.
    pub touched: BTreeSet<u64>,
    pub ignored: Option<Ignored>,
    lines: [Option<Cached>; CACHED_LINES],
}

type Result<T> = std::result::Result<T, engine::Error>;

impl Chip {
    pub fn new(bytes: u64) -> Self {
        Self {
            dram: Dram(vec![0; bytes as usize]),
            engine: Engine::new(Keys { cipher: [4; 16], mac: [5; 16] }),
            cache: Cache::new(Geometry { cores: HARTS, ..Geometry::PENGLAI }),
            modes: Default::default(),
            walkers: Default::default(),
            rooms: BTreeMap::new(),
            touched: BTreeSet::new(),
            ignored: None,
            lines: [None; _],
        }
    }

    pub fn read(&mut self, address: u64) -> Result<u64> {
        Ok(u64::from_le_bytes(self.fetch(address)?.bytes.as_chunks().0[word_in_line(address)]))
    }

    /// Writes words that stay within one line.
    pub fn write(&mut self, address: u64, words: &[u64]) -> Result<()> {
        self.touched.insert(page_of(address));
        let line = self.fetch(address)?;
        line.dirty = true;
        for (bytes, word) in
            line.bytes.as_chunks_mut().0[word_in_line(address)..].iter_mut().zip(words)
        {
            *bytes = word.to_le_bytes();
        }
        Ok(())
    }

    /// What a load of a line would give. The cache stays as it is.
    pub fn inspect(&mut self, address: u64) -> Result<Line> {
        let cached = self.lines[place(address)].filter(|line| line.address == address);
        cached.map_or_else(|| self.engine.read(&mut self.dram, address), |line| Ok(line.bytes))
    }

    /// Empties the cache, as time would.
    pub fn settle(&mut self) -> Result<()> {
        (0..CACHED_LINES).try_for_each(|place| self.drop_line(place))
    }

    fn fetch(&mut self, address: u64) -> Result<&mut Cached> {
        let (address, place) = (address / LINE * LINE, place(address));
        if self.lines[place].is_none_or(|line| line.address != address) {
            self.drop_line(place)?;
            let bytes = self.engine.read(&mut self.dram, address)?;
            self.lines[place] = Some(Cached { address, bytes, dirty: false });
        }
        Ok(self.lines[place].as_mut().unwrap())
    }

    fn drop_line(&mut self, place: usize) -> Result<()> {
        let Some(line) = self.lines[place].take().filter(|line| line.dirty) else { return Ok(()) };
        self.touched.insert(page_of(line.address));
        self.engine.write(&mut self.dram, line.address, &line.bytes)
    }

    fn command(&mut self, command: Command) -> Result<()> {
        self.engine.command(&mut self.dram, command)
    }

    fn heeds(&self, request: Ignored) -> bool {
        self.ignored != Some(request)
    }
}

/// The two names of a line have different places, and pages are staggered.
const fn place(address: u64) -> usize {
    ((address / LINE + address / PAGE % 61 + (address >> 63) * 67) % CACHED_LINES as u64) as usize
}

const fn word_in_line(address: u64) -> usize {
    (address % LINE / 8) as usize
}

const fn page_of(address: u64) -> u64 {
    (address & !PROTECTED) / PAGE * PAGE
}

/// What `work` gives, unless the engine stops the machine.
pub fn unless_halted<T>(work: impl FnOnce() -> T) -> Result<T> {
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    result.map_err(|why| why.downcast().map_or_else(|bug| std::panic::resume_unwind(bug), |it| *it))
}

/// Stops the machine for tampering. Any other refusal is a bug of the monitor's.
pub fn or_halt<T>(result: Result<T>) -> T {
    if let Err(error @ engine::Error::Tampered) = result {
        std::panic::resume_unwind(Box::new(error));
    }
    result.unwrap()
}

impl<const GUARDED: bool> Cpu<'_, GUARDED> {
    fn command(&self, command: Command) {
        let result = self.0.chip().command(command);
        or_halt(result);
    }
}

impl<const GUARDED: bool> Hardware for Cpu<'_, GUARDED> {
    fn initialise(&self, meta_zone: Frame) {
        self.command(Command::Init { meta_zone: meta_zone.address(), stamp_limit: u64::MAX });
    }

    fn allocate(&self, subtree: u64, room: Frame) {
        self.command(Command::Allocate { subtree, metadata: room.address() });
        self.0.chip().rooms.insert(subtree, room.address());
    }

    fn revoke(&self, subtree: u64) {
        self.command(Command::Revoke { subtree });
        self.0.chip().rooms.remove(&subtree);
    }

    fn clear(&self, frame: Frame) {
        if self.0.chip().heeds(Ignored::Clear) {
            self.command(Command::Clear { page: frame.0 });
        }
    }

    fn evict(&self, frame: Frame) {
        let mut chip = self.0.chip();
        chip.touched.insert(frame.address());
        let result = (0..CACHED_LINES).try_for_each(|place| match chip.lines[place] {
            Some(line)
                if page_of(line.address) == frame.address() && chip.heeds(Ignored::Evict) =>
            {
                chip.drop_line(place)
            }
            _ => Ok(()),
        });
        drop(chip);
        or_halt(result);
    }

    fn set_mode(&self, world: World, hole_start: u64, hole_size: u64) {
        let mut chip = self.0.chip();
        let mode = if world == World::Enclave { Mode::Enclave } else { Mode::Host };
        let hole_size = if chip.heeds(Ignored::Hole) { hole_size } else { 0 };
        chip.modes[self.1] = Registers { mode, hole_start, hole_size };
    }

    fn set_walker(&self, world: World, tables: Option<[u64; 4]>) {
        let mut chip = self.0.chip();
        let tables = tables.filter(|_| chip.heeds(Ignored::Walker));
        let enclave = if world == World::Enclave { ENCLAVE } else { 0 };
        let control = (Register::Control, tables.map_or(0, |_| GUARD | READABLE | enclave));
        let bounds = (0..).map(Register::Bound).zip(tables.unwrap_or_default());
        for (register, value) in bounds.chain([control]) {
            chip.walkers[self.1].write(Privilege::Machine, register, value).unwrap();
        }
    }

    fn lock(&self, ways: u64) -> bool {
        self.0.chip().cache.lock(self.1, ways as usize).is_ok()
    }

    fn unlock(&self) {
        let mut chip = self.0.chip();
        if chip.heeds(Ignored::Unlock) {
            let _ = chip.cache.unlock(self.1);
        }
    }
}
