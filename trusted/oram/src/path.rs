//! Path ORAM: read one path, and write it back with every block as deep as it can go.
//!
//! The path is copied in behind the stash. Each slot is then given a rank, and a sorting network
//! puts the blocks in the order of their ranks.

use crate::secret::Mask;
use crate::tree::{Buckets, Entry, LEVELS, holds, reach, words};
use crate::vectors::{Lanes, Line};
use crate::{Far, Platform};

pub const BUCKET: usize = 4;
pub const STASH: usize = 80;

/// The ranks of the slots that stay in the stash. Those of the buckets follow.
const EMPTY: u64 = 0;
const STAYS: u64 = 1;
const ROOT: u64 = 2;

/// Between accesses its first slot is empty, for the next block to be put.
pub struct Stash {
    size: usize,
    entries: &'static mut [Entry],
    ranks: &'static mut [u64],
    blocks: &'static mut [Line],
}

impl Stash {
    pub fn new(platform: &mut impl Platform, size: usize, lines: usize) -> Option<Self> {
        let slots = size + BUCKET * LEVELS;
        let (entries, ranks) = (words(platform, slots)?, words(platform, slots)?);
        Some(Self { size, entries, ranks, blocks: platform.lines(slots * lines)? })
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries[..self.size]
    }

    #[inline(always)]
    pub fn take(
        &mut self,
        lanes: impl Lanes,
        buckets: &mut Buckets<impl Far>,
        block: u64,
        leaf: usize,
        buffer: &mut [Line],
    ) {
        let lines = buckets.lines;
        for level in 0..buckets.levels {
            let (bucket, slot) = (buckets.bucket(level, leaf), self.size + level * BUCKET);
            self.entries[slot..][..BUCKET].copy_from_slice(bucket.entries);
            lanes.copy(&mut self.blocks[slot * lines..], bucket.blocks);
        }
        buffer.fill(Line::default());
        let entries = &mut self.entries[..self.size + buckets.levels * BUCKET];
        for (entry, slot) in entries.iter_mut().zip(self.blocks.chunks(lines)) {
            let found = holds(*entry, block);
            *entry = found.pick(0, *entry);
            lanes.copy_if(found, buffer, slot);
        }
    }

    /// Says whether the next block will find no slot.
    #[inline(always)]
    pub fn put(
        &mut self,
        lanes: impl Lanes,
        buckets: &mut Buckets<impl Far>,
        entry: Entry,
        leaf: usize,
        buffer: &[Line],
    ) -> Mask {
        let (lines, slots) = (buckets.lines, self.size + buckets.levels * BUCKET);
        self.entries[0] = entry;
        self.blocks[..lines].copy_from_slice(buffer);

        let (entries, ranks) = (&mut self.entries[..slots], &mut self.ranks[..slots]);
        rank(entries, leaf, buckets.levels, ranks);
        for pass in passes(slots) {
            for (low, high) in pass {
                let swap = Mask::below(ranks[high], ranks[low]);
                for words in [&mut *ranks, &mut *entries] {
                    let (before, after) = words.split_at_mut(high);
                    swap.exchange(&mut before[low], &mut after[0]);
                }
                let (before, after) = self.blocks.split_at_mut(high * lines);
                lanes.exchange_if(swap, &mut before[low * lines..][..lines], after);
            }
        }

        for level in 0..buckets.levels {
            let (bucket, slot) = (buckets.bucket(level, leaf), self.size + level * BUCKET);
            bucket.entries.copy_from_slice(&self.entries[slot..][..BUCKET]);
            lanes.copy(bucket.blocks, &self.blocks[slot * lines..]);
            bucket.save();
        }
        !Mask::zero(self.entries[0])
    }
}

/// Fills each bucket, from the leaf up: with the blocks that can reach it, then with empty slots.
#[inline(always)]
fn rank(entries: &[Entry], leaf: usize, levels: usize, ranks: &mut [u64]) {
    for (rank, &entry) in ranks.iter_mut().zip(entries) {
        *rank = Mask::zero(entry).pick(EMPTY, STAYS);
    }
    for level in (0..levels).rev() {
        let mut room = BUCKET as u64;
        let mut offer = |rank: &mut u64, fits: Mask| {
            let taken = fits & !Mask::zero(room);
            *rank = taken.pick(ROOT + level as u64, *rank);
            room = room.wrapping_add(taken.bits());
        };
        for (rank, &entry) in ranks.iter_mut().zip(entries) {
            let reaches = !Mask::zero(reach(entry, leaf, levels) >> level);
            offer(rank, reaches & Mask::equal(*rank, STAYS));
        }
        for rank in &mut *ranks {
            offer(rank, Mask::equal(*rank, EMPTY));
        }
    }
}

/// Batcher's merge exchange: pairs that sort any `count` values, if each is put in order in turn.
fn passes(count: usize) -> impl Iterator<Item = impl Iterator<Item = (usize, usize)>> {
    let halvings = |from: usize| (0..=from.ilog2()).rev().map(|power| 1_usize << power);
    let top = count.next_power_of_two() / 2;
    halvings(top).flat_map(move |bit| {
        let merges = halvings(top).take_while(move |&span| span > bit);
        let passes = [(bit, 0)].into_iter().chain(merges.map(move |span| (span - bit, bit)));
        passes.map(move |(distance, side)| {
            // The numbers in which `bit` is as in `side`.
            let lows = (0..count).map(move |index| index + (index & !(bit - 1)) + side);
            lows.map(move |low| (low, low + distance)).take_while(move |&(_, high)| high < count)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A network that sorts every row of zeros and ones sorts anything.
    #[test]
    fn the_network_sorts() {
        for (width, count) in (2..=14).zip(2..) {
            for mut bits in 0..1_u32 << width {
                for (low, high) in passes(count).flatten() {
                    if bits >> low & 1 > bits >> high & 1 {
                        bits ^= 1 << low | 1 << high;
                    }
                }
                assert!(bits == 0 || bits.trailing_zeros() + bits.count_ones() == width);
            }
        }
    }
}
