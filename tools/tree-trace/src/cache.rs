//! A set-associative cache that replaces the least recently used entry, and writes back.
//!
//! It holds only keys. The caches of data, code, nodes and table entries are all one, as is a TLB.

use std::ops::Range;

/// How many entries a cache has, and how many of them are in a set. Both are powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    entries: usize,
    ways: usize,
}

impl Shape {
    /// Enough for 1 GiB of lines.
    pub const MOST_ENTRIES: usize = 1 << 24;

    /// A cache with fewer entries than `ways` is one set.
    pub const fn new(entries: usize, ways: usize) -> Option<Self> {
        if entries.is_power_of_two() && ways.is_power_of_two() && entries <= Self::MOST_ENTRIES {
            Some(Self { entries, ways: if ways < entries { ways } else { entries } })
        } else {
            None
        }
    }

    /// In all sets together.
    pub const fn entries(self) -> usize {
        self.entries
    }

    /// The entries in a set.
    pub const fn ways(self) -> usize {
        self.ways
    }
}

/// What became of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// The key was there.
    Hit,
    /// It has been brought in.
    Miss {
        /// The entry that made room, if that had been written.
        write_back: Option<u64>,
    },
}

/// A cache of keys below 2^62. A key's low bits choose its set.
#[derive(Clone, Debug)]
pub struct Cache {
    /// Each set, from its most recent entry. A slot is a key and two flags.
    slots: Box<[u64]>,
    ways: usize,
    set_mask: u64,
}

const DIRTY: u64 = 1;
const VALID: u64 = 2;
const FLAG_BITS: u32 = 2;

impl Cache {
    /// An empty cache.
    pub fn new(Shape { entries, ways }: Shape) -> Self {
        Self { slots: vec![0; entries].into(), ways, set_mask: (entries / ways - 1) as u64 }
    }

    /// Makes `key` the most recent of its set.
    #[inline]
    pub fn access(&mut self, key: u64, write: bool) -> Lookup {
        if self.repeats(key, write) {
            return Lookup::Hit;
        }
        let wanted = key << FLAG_BITS | VALID;
        let set = self.set(key);
        let mut moving = set[0];
        for way in 1..set.len() {
            moving = std::mem::replace(&mut set[way], moving);
            if moving & !DIRTY == wanted {
                set[0] = moving | u64::from(write);
                return Lookup::Hit;
            }
        }
        set[0] = wanted | u64::from(write);
        Lookup::Miss { write_back: (moving & DIRTY != 0).then_some(moving >> FLAG_BITS) }
    }

    /// Makes the access only if `key` is the most recent of its set already, and says whether it is.
    #[inline]
    pub(crate) fn repeats(&mut self, key: u64, write: bool) -> bool {
        let first = self.first(key);
        let slot = self.slots.get_mut(first).filter(|it| **it & !DIRTY == key << FLAG_BITS | VALID);
        slot.map(|slot| *slot |= u64::from(write)).is_some()
    }

    /// Drops these keys, written or not.
    pub fn forget(&mut self, keys: &Range<u64>) {
        for key in keys.clone().take(self.set_mask as usize + 1) {
            let set = self.set(key);
            let mut kept = 0;
            for way in 0..set.len() {
                let slot = std::mem::take(&mut set[way]);
                if !keys.contains(&(slot >> FLAG_BITS)) {
                    set[kept] = slot;
                    kept += 1;
                }
            }
        }
    }

    #[inline]
    fn set(&mut self, key: u64) -> &mut [u64] {
        let first = self.first(key);
        &mut self.slots[first..][..self.ways]
    }

    #[inline]
    fn first(&self, key: u64) -> usize {
        ((key & self.set_mask) as usize).wrapping_mul(self.ways)
    }
}
