//! Whole blocks by number: a tree for the data, and the recursive map of its labels.
//!
//! Tree 0 has the data. Each further tree has the labels of the one before, and the labels of the
//! last are in a short list that every access reads and writes whole.

use crate::secret::{Mask, reveal};
use crate::tree::{Tree, entry};
use crate::vectors::{Job, Lanes, Line};
use crate::{LINE, MOST_BLOCKS, Overflow, Platform, Settings};

const LABELS_IN_LINE: usize = 16;
/// The lines in a block of labels.
const MAP_LINES: usize = 4;
const FAN_OUT: usize = MAP_LINES * LABELS_IN_LINE;
/// The longest list. Scanning it costs about as much as one more tree would.
const LISTED: usize = 9 << 11;
const TREES: usize = 4;
/// Set in every label that is in use. No tree is deep enough to read it.
const ASSIGNED: u32 = 1 << 31;

const _: () = assert!(MOST_BLOCKS <= LISTED * FAN_OUT.pow(3));

/// What an access does with its block.
pub trait Visit {
    /// Must be `#[inline(always)]`.
    fn visit(self, lanes: impl Lanes, block: &mut [Line]);
}

pub struct Blocks<P: Platform> {
    pub platform: P,
    settings: Settings,
    trees: [Option<Tree<P::Far>>; TREES],
    list: &'static mut [Line],
    count: usize,
    pub accesses: u64,
    /// The leaf that the latest access showed.
    pub leaf: usize,
}

impl<P: Platform> Blocks<P> {
    pub fn new(mut platform: P, settings: Settings) -> Option<Self> {
        let (lines, stacked) = (settings.block_size / LINE, platform.is_stacked());
        let mut trees = [const { None }; TREES];
        trees[0] = Some(Tree::new(&mut platform, &settings, lines, stacked)?);
        let list = platform.lines(LISTED / LABELS_IN_LINE)?;
        Some(Self { platform, settings, trees, list, count: 1, accesses: 0, leaf: 0 })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn data(&self) -> &Tree<P::Far> {
        self.trees[0].as_ref().expect("there is always a tree of data")
    }

    /// Makes room for `count` blocks, or returns false.
    pub fn reserve(&mut self, count: usize) -> Result<bool, Overflow> {
        if count > MOST_BLOCKS {
            return Ok(false);
        }
        let mut overflow = Mask::NO;
        let done = count <= self.count || self.grow(count, &mut overflow).is_some();
        report(overflow).map(|()| done)
    }

    fn grow(&mut self, count: usize, overflow: &mut Mask) -> Option<()> {
        for depth in 0..TREES {
            let blocks = blocks_at(count, depth);
            let is_new = self.trees[depth].is_none();
            if is_new && blocks_at(count, depth - 1) <= LISTED {
                break;
            }
            let mut made = None;
            let tree = match &mut self.trees[depth] {
                Some(tree) => tree,
                None => {
                    made.insert(Tree::new(&mut self.platform, &self.settings, MAP_LINES, false)?)
                }
            };
            let leaves = tree.leaves();
            tree.reserve(&mut self.platform, blocks)?;

            let (platform, list) = (&mut self.platform, &mut *self.list);
            let (listed, settles) = match is_new {
                true => (blocks_at(self.count, depth), 0),
                false if tree.leaves() == leaves => (0, 0),
                false => (0, self.accesses.min(leaves as u64)),
            };
            let job = Settle { tree, platform, list, listed, settles };
            *overflow = *overflow | self.settings.vectors.run(job);
            self.trees[depth] = self.trees[depth].take().or(made);
        }
        self.count = count;
        Some(())
    }

    /// One access. A number past the end stands for the last block.
    pub fn access(&mut self, block: u64, visit: impl Visit) -> Result<(), Overflow> {
        self.accesses += 1;
        let last = self.count as u64 - 1;
        let block = Mask::below(block, last).pick(block, last);
        report(self.settings.vectors.run(Access { blocks: self, block, visit }))
    }
}

fn report(overflow: Mask) -> Result<(), Overflow> {
    if reveal(overflow.bits()) == 0 { Ok(()) } else { Err(Overflow) }
}

/// The blocks of the tree at this depth.
fn blocks_at(count: usize, depth: usize) -> usize {
    (0..depth).fold(count, |count, _| count.div_ceil(FAN_OUT))
}

struct Access<'a, P: Platform, V> {
    blocks: &'a mut Blocks<P>,
    block: u64,
    visit: V,
}

impl<P: Platform, V: Visit> Job for Access<'_, P, V> {
    type Output = Mask;

    #[inline(always)]
    fn run(self, lanes: impl Lanes) -> Mask {
        let Blocks { platform, trees, list, count, leaf, .. } = self.blocks;
        let random = platform.random();
        let fresh = |depth: usize| random[depth] | ASSIGNED;
        let number = |depth: usize| self.block >> (FAN_OUT.ilog2() as usize * depth);

        let top = trees.iter().flatten().count() - 1;
        let list = &mut list[..blocks_at(*count, top).div_ceil(LABELS_IN_LINE)];
        let mut label = replace(lanes, list, number(top), fresh(top));
        let (mut overflow, mut visit) = (Mask::NO, Some(self.visit));
        for (depth, tree) in trees[..=top].iter_mut().enumerate().rev() {
            let tree = tree.as_mut().expect("the trees have no gap");
            // A block that has no label yet is on no path, so any random one will do.
            label = Mask::zero(label).pick(random[TREES + depth].into(), label);
            *leaf = shown(label, tree.leaves());
            tree.take(lanes, number(depth), *leaf);
            if depth > 0 {
                let within = number(depth - 1) % FAN_OUT as u64;
                label = replace(lanes, tree.block, within, fresh(depth - 1));
            } else if let Some(visit) = visit.take() {
                visit.visit(lanes, tree.block);
            }
            overflow = overflow | tree.put(lanes, entry(number(depth), fresh(depth)), *leaf);
        }
        overflow
    }
}

#[inline(always)]
#[expect(clippy::cast_possible_truncation, reason = "it is below `leaves`")]
fn shown(label: u64, leaves: usize) -> usize {
    reveal(label & (leaves as u64 - 1)) as usize
}

/// Replaces one label among many, and returns the old one.
#[inline(always)]
fn replace(lanes: impl Lanes, labels: &mut [Line], index: u64, new: u32) -> u64 {
    let half = Mask::zero(index & 1).pick(u32::MAX.into(), u64::from(u32::MAX) << 32);
    let mut within = Line::default();
    for (word, mask) in (0..).zip(&mut within.0) {
        *mask = Mask::equal(word, index / 2 % 8).pick(half, 0);
    }
    let (new, mut old) = (Line([u64::from(new) << 32 | u64::from(new); 8]), Line::default());
    for (number, line) in (0..).zip(labels) {
        let here = Mask::equal(number, index / LABELS_IN_LINE as u64);
        let mask = lanes.pick(here, within, Line::default());
        old = lanes.blend(mask, *line, old);
        *line = lanes.blend(mask, new, *line);
    }
    let old = old.0.iter().fold(0, |all, word| all | word);
    (old | old >> 32) & u64::from(u32::MAX)
}

/// The work that follows growth. It depends only on sizes, and on how many accesses there have been.
struct Settle<'a, P: Platform> {
    tree: &'a mut Tree<P::Far>,
    platform: &'a mut P,
    list: &'a mut [Line],
    /// For a new tree: how many blocks of the list move into it.
    listed: usize,
    /// For a deeper tree: how many accesses of no block let its blocks sink to the new leaves.
    settles: u64,
}

impl<P: Platform> Job for Settle<'_, P> {
    type Output = Mask;

    #[inline(always)]
    fn run(self, lanes: impl Lanes) -> Mask {
        let Self { tree, platform, list, listed, settles } = self;
        let mut overflow = Mask::NO;
        for step in 0..listed as u64 + settles {
            let [path, label, ..] = platform.random();
            let leaf = shown(path.into(), tree.leaves());
            tree.take(lanes, MOST_BLOCKS as u64, leaf);
            let mut moved = 0;
            if let Some(first) = usize::try_from(step).ok().filter(|&step| step < listed) {
                let labels = &mut list[first * MAP_LINES..][..MAP_LINES];
                tree.block.copy_from_slice(labels);
                labels.fill(Line::default());
                replace(lanes, &mut list[..=first / LABELS_IN_LINE], step, label | ASSIGNED);
                moved = entry(step, label | ASSIGNED);
            }
            overflow = overflow | tree.put(lanes, moved, leaf);
        }
        overflow
    }
}
