//! A binary tree of buckets, and its stash.
//!
//! A *label* is 32 random bits. Its lowest `level` bits choose a bucket at each level, and the rest
//! stay secret. So the tree grows by gaining a level, and no block has to move.

use crate::secret::Mask;
use crate::vectors::{Lanes, Line, bytes_of, prefetch, words_of};
use crate::{Algorithm, Far, Platform, Settings, circuit, path};

pub const LEVELS: usize = 31;

/// What is in a slot: a block's number plus one, and below it the label. Zero is an empty slot.
pub type Entry = u64;

#[inline(always)]
pub fn entry(block: u64, label: u32) -> Entry {
    block.wrapping_add(1) << 32 | u64::from(label)
}

#[inline(always)]
pub fn holds(entry: Entry, block: u64) -> Mask {
    Mask::equal(entry >> 32, block.wrapping_add(1))
}

/// A bit for each level at which the block may lie on the path to `leaf`. None for an empty slot.
#[inline(always)]
pub fn reach(entry: Entry, leaf: usize, levels: usize) -> u64 {
    let difference = (entry ^ leaf as u64) | 1 << (levels - 1);
    Mask::zero(entry).pick(0, difference ^ difference.wrapping_sub(1))
}

/// So many zeros.
pub fn words(platform: &mut impl Platform, count: usize) -> Option<&'static mut [u64]> {
    Some(&mut words_of(platform.lines(count.div_ceil(8))?)[..count])
}

enum Blocks<F> {
    Near(&'static mut [Line]),
    Far(F),
}

struct Level<F> {
    entries: &'static mut [Entry],
    blocks: Blocks<F>,
}

pub struct Buckets<F> {
    /// The lines in a block.
    pub lines: usize,
    pub levels: usize,
    slots: usize,
    all: [Option<Level<F>>; LEVELS],
    /// Holds a bucket of far memory while it is used. Empty if the tree is all trusted.
    window: &'static mut [Line],
}

/// A bucket that is in use. One that was changed must be given to [`Bucket::save`].
pub struct Bucket<'a, F> {
    pub entries: &'a mut [Entry],
    pub blocks: &'a mut [Line],
    home: Option<(&'a F, usize)>,
}

impl<F: Far> Bucket<'_, F> {
    #[inline(always)]
    pub fn save(self) {
        if let Some((far, offset)) = self.home {
            far.write(offset, bytes_of(self.blocks));
        }
    }
}

impl<F: Far> Buckets<F> {
    /// The level, and the first slot of its bucket on the way to `leaf`.
    #[inline(always)]
    fn find(all: &mut [Option<Level<F>>], level: usize, leaf: usize) -> (&mut Level<F>, usize) {
        (all[level].as_mut().expect("the tree has this level"), leaf & ((1 << level) - 1))
    }

    #[inline(always)]
    pub fn entries(&mut self, level: usize, leaf: usize) -> &mut [Entry] {
        let (level, index) = Self::find(&mut self.all, level, leaf);
        &mut level.entries[index * self.slots..][..self.slots]
    }

    #[inline(always)]
    pub fn bucket(&mut self, level: usize, leaf: usize) -> Bucket<'_, F> {
        let (level, index) = Self::find(&mut self.all, level, leaf);
        let entries = &mut level.entries[index * self.slots..][..self.slots];
        let lines = self.slots * self.lines;
        match &mut level.blocks {
            Blocks::Near(all) => {
                Bucket { entries, blocks: &mut all[index * lines..][..lines], home: None }
            }
            Blocks::Far(far) => {
                let offset = index * size_of_val(self.window);
                far.read(offset, bytes_of(self.window));
                Bucket { entries, blocks: self.window, home: Some((far, offset)) }
            }
        }
    }

    /// Starts to bring in the first lines of each bucket of a path.
    #[inline(always)]
    pub fn expect(&mut self, leaf: usize) {
        let lines = self.slots * self.lines;
        for level in 0..self.levels {
            let (level, index) = Self::find(&mut self.all, level, leaf);
            prefetch(&level.entries[index * self.slots]);
            if let Blocks::Near(all) = &level.blocks {
                all[index * lines..][..lines.min(8)].iter().for_each(prefetch);
            }
        }
    }

    pub fn leaves(&self) -> usize {
        1 << (self.levels - 1)
    }

    /// A refusal leaves the tree as deep as it was. The largest level is asked for first.
    fn deepen<P: Platform<Far = F>>(&mut self, platform: &mut P, levels: usize) -> Option<()> {
        for level in (self.levels..levels).rev() {
            if self.all[level].is_none() {
                let slots = self.slots << level;
                let lines = slots.checked_mul(self.lines)?;
                let blocks = match self.window {
                    [] => Blocks::Near(platform.lines(lines)?),
                    _ => Blocks::Far(platform.far(lines.checked_mul(size_of::<Line>())?)?),
                };
                self.all[level] = Some(Level { entries: words(platform, slots)?, blocks });
            }
        }
        self.levels = levels;
        Some(())
    }
}

enum Stash {
    Circuit(circuit::Stash),
    Path(path::Stash),
}

pub struct Tree<F> {
    buckets: Buckets<F>,
    stash: Stash,
    /// The block that [`Tree::take`] found, for the caller to read and change.
    pub block: &'static mut [Line],
}

impl<F: Far> Tree<F> {
    pub fn new<P: Platform<Far = F>>(
        platform: &mut P,
        settings: &Settings,
        lines: usize,
        stacked: bool,
    ) -> Option<Self> {
        let slots = settings.algorithm.bucket();
        let window = if stacked { platform.lines(slots * lines)? } else { &mut [] };
        let mut buckets = Buckets { lines, levels: 0, slots, all: [const { None }; _], window };
        buckets.deepen(platform, 1)?;
        let stash = match settings.algorithm {
            Algorithm::Circuit => {
                Stash::Circuit(circuit::Stash::new(platform, settings.stash, lines)?)
            }
            Algorithm::Path => Stash::Path(path::Stash::new(platform, settings.stash, lines)?),
        };
        Some(Self { buckets, stash, block: platform.lines(lines)? })
    }

    pub fn leaves(&self) -> usize {
        self.buckets.leaves()
    }

    /// Adds levels until there are at most nine blocks to eight leaves. The ninth is for the few
    /// that an allocator adds to an array whose size is a power of two.
    pub fn reserve<P: Platform<Far = F>>(&mut self, platform: &mut P, blocks: usize) -> Option<()> {
        let fits = |&levels: &usize| blocks <= (9 << (levels - 1)) / 8;
        self.buckets.deepen(platform, (self.buckets.levels..=LEVELS).find(fits)?)
    }

    /// Takes a block off the path to `leaf`, into [`Self::block`]. One that was never put is zeros.
    #[inline(always)]
    pub fn take(&mut self, lanes: impl Lanes, block: u64, leaf: usize) {
        self.buckets.expect(leaf);
        match &mut self.stash {
            Stash::Circuit(stash) => stash.take(lanes, &mut self.buckets, block, leaf, self.block),
            Stash::Path(stash) => stash.take(lanes, &mut self.buckets, block, leaf, self.block),
        }
    }

    /// Puts [`Self::block`] back under a new label, and says whether the stash has overflowed.
    #[inline(always)]
    pub fn put(&mut self, lanes: impl Lanes, entry: Entry, leaf: usize) -> Mask {
        match &mut self.stash {
            Stash::Circuit(stash) => stash.put(entry),
            Stash::Path(stash) => stash.put(lanes, &mut self.buckets, entry, leaf, self.block),
        }
    }

    /// How many slots of the stash the latest access needed. It is a secret.
    pub fn stash_needed(&self) -> usize {
        let count = |entries: &[Entry]| entries.iter().filter(|&&entry| entry != 0).count();
        match &self.stash {
            Stash::Circuit(stash) => count(stash.entries()) + 1,
            Stash::Path(stash) => count(stash.entries()) + 1,
        }
    }
}
