//! Circuit ORAM: read one path, put the block in the stash, and evict along three other paths.
//!
//! Each move is first planned on the entries, as a mask for each slot. The blocks then stream
//! through once. An access leaves its last two steps to the next, which changes no outcome, and
//! lets one pass over the stash do all of its jobs.

use crate::secret::Mask;
use crate::tree::{Buckets, Entry, LEVELS, holds, reach, words};
use crate::vectors::{Lanes, Line};
use crate::{Far, Platform};

pub const BUCKET: usize = 2;
pub const STASH: usize = 40;
/// With two, deep trees have rare, long jams that fill the stash.
const EVICTIONS: usize = 3;

/// Which slot of each bucket of a path trades places with the block that is being carried down.
type Trades = [[Mask; BUCKET]; LEVELS];

/// What happens to a slot of the stash: the bits of a mask for each eviction, and of these two.
type Fate = [u64; EVICTIONS + 2];
const FILLED: usize = EVICTIONS;
const WANTED: usize = EVICTIONS + 1;

pub struct Stash {
    entries: &'static mut [Entry],
    fates: &'static mut [Fate],
    /// The first line of every slot, then the second of every slot, and so on.
    blocks: &'static mut [Line],
    carried: [&'static mut [Line]; EVICTIONS],
    /// The block of the last access, which is still in the caller's buffer.
    waiting: Entry,
    /// Counting up visits the leaves in reverse lexicographic order, since labels start low.
    next_path: usize,
}

impl Stash {
    pub fn new(platform: &mut impl Platform, size: usize, lines: usize) -> Option<Self> {
        Some(Self {
            entries: words(platform, size)?,
            fates: words(platform, size * Fate::default().len())?.as_chunks_mut().0,
            blocks: platform.lines(size * lines)?,
            carried: [platform.lines(lines)?, platform.lines(lines)?, platform.lines(lines)?],
            waiting: 0,
            next_path: 0,
        })
    }

    pub fn entries(&self) -> &[Entry] {
        self.entries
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
        let (fates, entries) = (&mut *self.fates, &mut *self.entries);
        let mut homeless = Mask::YES;
        for (entry, fate) in entries.iter_mut().zip(&mut *fates) {
            let filled = homeless & Mask::zero(*entry);
            homeless = homeless & !filled;
            (*entry, fate[FILLED]) = (filled.pick(self.waiting, *entry), filled.bits());
        }
        let paths = [self.next_path, self.next_path + 1, self.next_path + 2];
        self.next_path += EVICTIONS;
        let mut trades = [[[Mask::NO; _]; _]; EVICTIONS];
        for (turn, trades) in trades.iter_mut().enumerate() {
            plan(buckets, paths[turn], entries, trades, |slot, taken| {
                fates[slot][turn] = taken.bits();
            });
        }
        for (entry, fate) in entries.iter_mut().zip(&mut *fates) {
            fate[WANTED] = remove(entry, block).bits();
        }

        let columns = self.blocks.chunks_mut(fates.len());
        for (line, (column, buffer)) in columns.zip(&mut *buffer).enumerate() {
            let (mut wanted, mut evicted) = (Line::default(), [Line::default(); EVICTIONS]);
            let waiting = *buffer;
            for (slot, fate) in column.iter_mut().zip(&*fates) {
                let fate = |job: usize| Mask::from_bits(fate[job]);
                *slot = lanes.pick(fate(FILLED), waiting, *slot);
                for (turn, evicted) in evicted.iter_mut().enumerate() {
                    *evicted = lanes.pick(fate(turn), *slot, *evicted);
                }
                wanted = lanes.pick(fate(WANTED), *slot, wanted);
            }
            *buffer = wanted;
            for (carried, evicted) in self.carried.iter_mut().zip(evicted) {
                carried[line] = evicted;
            }
        }
        for ((path, trades), carried) in paths.into_iter().zip(&trades).zip(&mut self.carried) {
            carry(lanes, buckets, path, trades, carried);
        }
        gather(lanes, buckets, leaf, block, buffer);
    }

    /// Says whether the block will find no slot.
    #[inline(always)]
    pub fn put(&mut self, entry: Entry) -> Mask {
        self.waiting = entry;
        self.entries().iter().fold(Mask::YES, |full, &entry| full & !Mask::zero(entry))
    }
}

/// Empties the slot if it holds the block, and says whether it did.
#[inline(always)]
fn remove(entry: &mut Entry, block: u64) -> Mask {
    let found = holds(*entry, block);
    *entry = found.pick(0, *entry);
    found
}

/// What a plan needs to know of a bucket.
#[derive(Clone, Copy)]
struct Survey {
    /// A block from above can come this far.
    reached: Mask,
    /// It has a block that can go further than any from above.
    leads: Mask,
    second_is_deeper: Mask,
    empty: [Mask; BUCKET],
}

/// Does one eviction to the entries, and notes how to do the same to the blocks. `leave` is told
/// of each slot of the stash whether its block sets out.
#[inline(always)]
fn plan(
    buckets: &mut Buckets<impl Far>,
    path: usize,
    stash: &mut [Entry],
    trades: &mut Trades,
    mut leave: impl FnMut(usize, Mask),
) {
    let levels = buckets.levels;
    let (mut goal, mut deepest) = (0, 0);
    for &entry in &*stash {
        let own = reach(entry, path, levels);
        let deeper = Mask::below(goal, own);
        (goal, deepest) = (deeper.pick(own, goal), deeper.pick(entry, deepest));
    }
    let no = Mask::NO;
    let mut surveys =
        [Survey { reached: no, leads: no, second_is_deeper: no, empty: [no; _] }; LEVELS];
    for (level, survey) in surveys[..levels].iter_mut().enumerate() {
        let entries = buckets.entries(level, path);
        let reaches = [reach(entries[0], path, levels), reach(entries[1], path, levels)];
        *survey = Survey {
            reached: !Mask::zero(goal >> level),
            leads: Mask::below(goal, reaches[0] | reaches[1]),
            second_is_deeper: Mask::below(reaches[0], reaches[1]),
            empty: [Mask::zero(entries[0]), Mask::zero(entries[1])],
        };
        goal |= reaches[0] | reaches[1];
    }

    // From the bottom up, a bucket with room asks for the deepest block above it. The bucket that
    // gives that block then has room itself.
    let mut asked = Mask::NO;
    for (survey, trade) in surveys[..levels].iter().zip(&mut *trades).rev() {
        let gives = asked & survey.leads;
        let gets = survey.reached & (gives | (!asked & (survey.empty[0] | survey.empty[1])));
        asked = gets | (asked & !gives);
        let second = (gives & survey.second_is_deeper) | (!gives & !survey.empty[0]);
        *trade = [(gives | gets) & !second, (gives | gets) & second];
    }

    let mut carried = asked.pick(deepest, 0);
    for (slot, entry) in stash.iter_mut().enumerate() {
        let leaves = asked & Mask::equal(*entry, deepest);
        *entry = leaves.pick(0, *entry);
        leave(slot, leaves);
    }
    for (level, trade) in trades[..levels].iter().enumerate() {
        for (entry, trades) in buckets.entries(level, path).iter_mut().zip(trade) {
            trades.exchange(entry, &mut carried);
        }
    }
}

#[inline(always)]
fn carry(
    lanes: impl Lanes,
    buckets: &mut Buckets<impl Far>,
    path: usize,
    trades: &Trades,
    carried: &mut [Line],
) {
    for (level, &[first, second]) in trades[..buckets.levels].iter().enumerate() {
        let bucket = buckets.bucket(level, path);
        let (left, right) = bucket.blocks.split_at_mut(carried.len());
        for (carried, (left, right)) in carried.iter_mut().zip(left.iter_mut().zip(right)) {
            let arriving = *carried;
            *carried = lanes.pick(first, *left, lanes.pick(second, *right, arriving));
            *left = lanes.pick(first, arriving, *left);
            *right = lanes.pick(second, arriving, *right);
        }
        bucket.save();
    }
}

/// Takes the block off its path. Its slot keeps the bytes, so nothing is written but the entries.
#[inline(always)]
fn gather(
    lanes: impl Lanes,
    buckets: &mut Buckets<impl Far>,
    leaf: usize,
    block: u64,
    buffer: &mut [Line],
) {
    for level in 0..buckets.levels {
        let bucket = buckets.bucket(level, leaf);
        let first = remove(&mut bucket.entries[0], block);
        let second = remove(&mut bucket.entries[1], block);
        let (left, right) = bucket.blocks.split_at(buffer.len());
        for (wanted, (left, right)) in buffer.iter_mut().zip(left.iter().zip(right)) {
            *wanted = lanes.pick(first, *left, lanes.pick(second, *right, *wanted));
        }
    }
}
