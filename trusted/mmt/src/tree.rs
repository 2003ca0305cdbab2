//! Reads and changes one line of a tree, from a trusted stamp down.
//!
//! A subtree is two levels of inner nodes over leaves. The root tree is three over lines of roots.
//! Each line is copied in once, and is used only after its tag has been checked under the counter
//! that its parent has for it.

use crate::node::{ARITY, Counter, Inner, Line};
use crate::{Error, Platform, Result};

pub const LINE: u64 = 64;
/// The nodes of the first three levels.
pub const NODES: u64 = 1 + ARITY + ARITY * ARITY;
pub const ROOT_LINES: u64 = ARITY * ARITY * ARITY;
/// The level of a subtree's leaves, and that of the root tree's lines.
pub const LEAF_LEVEL: usize = 2;
pub const ROOT_LINE_LEVEL: usize = 3;

/// Gives out numbers that never repeat.
#[derive(Clone)]
pub struct Stamps {
    pub next: u64,
    /// Those below were given out under an older key.
    pub first_of_key: u64,
    pub limit: u64,
}

impl Stamps {
    pub fn take(&mut self) -> Result<u64> {
        let stamp = Some(self.next).filter(|&next| next < self.limit).ok_or(Error::Exhausted)?;
        self.next += 1;
        Ok(stamp)
    }

    /// Whether counters may go on from this one. Those of an empty node may not.
    pub fn is_current(&self, counter: Counter) -> bool {
        counter.global >= self.first_of_key
    }
}

pub struct Tree<'a, P> {
    pub platform: &'a mut P,
    /// Tells its tags from those of every other tree.
    pub name: u64,
    pub address: u64,
    /// The level of its lowest lines.
    pub depth: usize,
}

/// A line of a tree.
#[derive(Clone, Copy)]
struct Place {
    level: usize,
    index: u64,
}

/// The checked lines from the top to one of the lowest.
pub struct Path {
    index: u64,
    lines: [Line; ROOT_LINE_LEVEL + 1],
    pub last: Line,
}

impl<P: Platform> Tree<'_, P> {
    pub fn read(&mut self, top: u64, index: u64) -> Result<Path> {
        let mut path = Path { index, lines: [Line::default(); _], last: Line::default() };
        let mut counter = top_counter(top);
        for level in 0..=self.depth {
            path.last = self.load(self.above(index, level), counter)?;
            path.lines[level] = path.last;
            if level < self.depth {
                counter = Inner(path.last).counter(self.above(index, level + 1).index);
            }
        }
        Ok(path)
    }

    /// Stores the path with its last line changed, and returns the tree's new stamp.
    pub fn write(&mut self, path: &Path, stamps: &mut Stamps) -> Result<u64> {
        let mut line = path.last;
        for level in (1..=self.depth).rev() {
            let place = self.above(path.index, level);
            let old = Inner(path.lines[level - 1]);
            let mut parent = old;
            if !(stamps.is_current(old.counter(place.index)) && parent.raise(place.index)) {
                parent = old.renewed(stamps.take()?, place.index);
                self.retag_siblings(place, &old, &parent)?;
            }
            self.store(place, parent.counter(place.index), line);
            line = parent.0;
        }
        let top = stamps.take()?;
        self.store(Place { level: 0, index: 0 }, top_counter(top), line);
        Ok(top)
    }

    fn retag_siblings(&mut self, of: Place, old: &Inner, new: &Inner) -> Result<()> {
        let first = of.index - of.index % ARITY;
        for index in (first..first + ARITY).filter(|&index| index != of.index) {
            if old.counter(index).is_written() {
                let line = self.load(Place { index, ..of }, old.counter(index))?;
                self.store(Place { index, ..of }, new.counter(index), line);
            }
        }
        Ok(())
    }

    fn above(&self, index: u64, level: usize) -> Place {
        Place { level, index: index >> (ARITY.ilog2() as usize * (self.depth - level)) }
    }

    fn load(&mut self, place: Place, counter: Counter) -> Result<Line> {
        if !counter.is_written() {
            return Ok(Line::default());
        }
        let mut bytes = [[0; 8]; 8];
        self.platform.read(self.address_of(place), bytes.as_flattened_mut());
        let mut line = bytes.map(u64::from_le_bytes);
        let found = if let Some(address) = self.tag_apart(place) {
            self.platform.read(address, &mut bytes[0]);
            u64::from_le_bytes(bytes[0])
        } else {
            core::mem::take(&mut line[7])
        };
        if found == self.tag(place, counter, &line) { Ok(line) } else { Err(Error::Tampered) }
    }

    fn store(&mut self, place: Place, counter: Counter, mut line: Line) {
        let tag = self.tag(place, counter, &line);
        match self.tag_apart(place) {
            Some(address) => self.platform.write(address, &tag.to_le_bytes()),
            None => line[7] = tag,
        }
        self.platform.write(self.address_of(place), line.map(u64::to_le_bytes).as_flattened());
    }

    fn tag(&self, place: Place, counter: Counter, line: &Line) -> u64 {
        let mut message = [0; 11];
        message[..3].copy_from_slice(&[
            self.name << 32 | number(place),
            counter.global,
            counter.local,
        ]);
        message[3..].copy_from_slice(line);
        self.platform.key(counter.global).0.hash(message.map(u64::to_le_bytes).as_flattened())
    }

    fn address_of(&self, place: Place) -> u64 {
        self.address + number(place) * LINE
    }

    /// Four roots fill a line, so those lines have their tags after them all.
    fn tag_apart(&self, place: Place) -> Option<u64> {
        (place.level == ROOT_LINE_LEVEL)
            .then(|| self.address + (NODES + ROOT_LINES) * LINE + place.index * 8)
    }
}

/// Lines are numbered level by level.
fn number(place: Place) -> u64 {
    [0, 1, 1 + ARITY, NODES][place.level] + place.index
}

fn top_counter(stamp: u64) -> Counter {
    Counter { global: stamp, local: (stamp != 0).into() }
}
