//! The tree that says where each block of the contents is, and how it was sealed.
//!
//! Data is level 0, and a node at each higher level has the entries of 128 blocks of the one below.
//! Each level has its own cache, so making room in one disturbs only those above it.
//!
//! A node gets its new place on disk when it is first changed. So a full disk fails the write that
//! needs the room, and not the commit.

use core::ops::{DerefMut, Range};

use crate::cipher::{Seal, Sealer};
use crate::space::Space;
use crate::{BLOCK, Disk, Error, Fault, Result};

const ARITY: u64 = (BLOCK / size_of::<Entry>()) as u64;
/// The cached nodes of levels 1 to 5. The first cover 128 MiB.
const WAYS: [usize; 5] = [256, 8, 2, 1, 1];
const NODES: usize = 268;
/// For the cached nodes, and for one that is being sealed.
pub const NODE_MEMORY: usize = (NODES + 1) * BLOCK;

/// Where a block is, and its seal. At place zero it is all zeros, and takes no room.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Entry {
    pub place: u32,
    pub seal: Seal,
}

impl Entry {
    pub fn encode(self) -> [u8; size_of::<Self>()] {
        let mut bytes = [0; _];
        bytes[..4].copy_from_slice(&self.place.to_le_bytes());
        bytes[4..].copy_from_slice(&self.seal);
        bytes
    }

    pub fn decode(&[a, b, c, d, seal @ ..]: &[u8; size_of::<Self>()]) -> Self {
        Self { place: u32::from_le_bytes([a, b, c, d]), seal }
    }
}

pub fn offset_of(place: u32) -> u64 {
    u64::from(place) * BLOCK as u64
}

/// A block of the contents, or a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Block {
    level: usize,
    index: u64,
}

impl Block {
    pub fn data(index: u64) -> Self {
        Self { level: 0, index }
    }

    /// The entries of its parent from its own on.
    pub fn left_in_node(self) -> usize {
        BLOCK / size_of::<Entry>() - (self.index % ARITY) as usize
    }

    fn parent(self) -> Self {
        Self { level: self.level + 1, index: self.index / ARITY }
    }

    /// The first block of the contents beneath it.
    fn start(self) -> u64 {
        self.index << (ARITY.ilog2() as usize * self.level)
    }

    fn end(self) -> u64 {
        Self { index: self.index + 1, ..self }.start()
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let count = if self.level == 0 { 0 } else { ARITY };
        (0..count).map(move |each| Self { level: self.level - 1, index: self.index * ARITY + each })
    }

    fn slot(self) -> usize {
        let ways = WAYS[self.level - 1];
        WAYS[..self.level - 1].iter().sum::<usize>()
            + usize::from(self.index.to_le_bytes()[0]) % ways
    }
}

#[derive(Clone, Copy, Default)]
struct Cached {
    node: Option<Block>,
    /// Where it is to be written, if it has changed.
    due: Option<u32>,
}

pub struct Tree<D, M> {
    pub disk: D,
    pub sealer: Sealer,
    pub space: Space,
    pub top: Entry,
    /// The level of the top.
    height: usize,
    cached: [Cached; NODES],
    memory: M,
}

/// The height of a tree over so many bytes.
fn height_for(size: u64) -> usize {
    (size.saturating_sub(1) / BLOCK as u64).checked_ilog(ARITY).map_or(0, |log| log as usize + 1)
}

impl<D: Disk, M: DerefMut<Target = [u8]>> Tree<D, M> {
    pub fn new(disk: D, sealer: Sealer, memory: M, top: Entry, size: u64, blocks: u32) -> Self {
        let (space, cached) = (Space::full(blocks), [Cached::default(); _]);
        Self { disk, sealer, space, top, height: height_for(size), cached, memory }
    }

    pub fn get(&mut self, block: Block) -> Result<Entry, D> {
        if block.level == self.height {
            return Ok(self.top);
        }
        let slot = self.load(block.parent())?;
        Ok(Entry::decode(self.entry_in(slot, block)))
    }

    /// The end of the widest subtree that has this block of the contents and takes no room.
    pub fn end_of_hole(&mut self, index: u64) -> Result<Option<u64>, D> {
        let (mut block, mut end) = (Block::data(index), None);
        while block.level <= self.height && self.get(block)?.place == 0 {
            (end, block) = (Some(block.end()), block.parent());
        }
        Ok(end)
    }

    /// Replaces the block's entry, and frees its old place. A failure changes neither.
    pub fn replace(&mut self, block: Block, entry: Entry) -> Result<(), D> {
        let old = if block.level == self.height {
            core::mem::replace(&mut self.top, entry)
        } else {
            let slot = self.prepare(block.parent())?;
            Entry::decode(&core::mem::replace(self.entry_in(slot, block), entry.encode()))
        };
        if old.place != entry.place {
            self.space.give(&mut self.disk, old.place);
        }
        Ok(())
    }

    /// Does now all that could fail in a [`Self::replace`] of this block or its siblings.
    pub fn expect_change(&mut self, block: Block) -> Result<(), D> {
        if block.level < self.height {
            self.prepare(block.parent())?;
        }
        Ok(())
    }

    /// Adds levels until `size` bytes fit. A failure leaves the tree as it was.
    pub fn raise(&mut self, size: u64, old_size: u64) -> Result<(), D> {
        while self.height < height_for(size) {
            let (old, child) =
                (core::mem::take(&mut self.top), Block { level: self.height, index: 0 });
            self.height += 1;
            if old.place != 0
                && let Err(error) = self.replace(child, old)
            {
                (self.top, self.height) = (old, self.height - 1);
                self.undo_growth(old_size)?;
                return Err(error);
            }
        }
        Ok(())
    }

    /// Does now all that could fail for want of room in a [`Self::cut`].
    pub fn expect_cut(&mut self, size: u64) -> Result<(), D> {
        let Some(last) = size.div_ceil(BLOCK as u64).checked_sub(1) else { return Ok(()) };
        let mut block = Block::data(last);
        while block.level < self.height && self.get(block.parent())?.place == 0 {
            block = block.parent();
        }
        self.expect_change(block)
    }

    /// Frees every block that lies wholly beyond `size` bytes, and the levels that are then spare.
    pub fn cut(&mut self, size: u64) -> Result<(), D> {
        self.free(&(size.div_ceil(BLOCK as u64)..u64::MAX))?;
        self.lower(size)
    }

    /// Frees these blocks of the contents, and the nodes that have no others beneath them. For want
    /// of room it may free only some.
    pub fn free(&mut self, blocks: &Range<u64>) -> Result<(), D> {
        self.free_below(Block { level: self.height, index: 0 }, blocks)
    }

    /// Frees the nodes that a failed write made beyond `size`. It needs no room, but a disk that
    /// fails even so leaves the tree of no use.
    pub fn undo_growth(&mut self, size: u64) -> Result<(), D> {
        self.cut(size).map_err(poisoning)
    }

    /// Visits each block that has a place, children first.
    pub fn walk(
        &mut self,
        visit: &mut impl FnMut(&mut Self, Block, Entry) -> Result<(), D>,
    ) -> Result<(), D> {
        self.walk_below(Block { level: self.height, index: 0 }, visit)
    }

    /// Writes every changed node, so that `top` is true of the disk.
    pub fn flush(&mut self) -> Result<(), D> {
        (0..NODES).try_for_each(|slot| self.save(slot))
    }

    fn walk_below(
        &mut self,
        block: Block,
        visit: &mut impl FnMut(&mut Self, Block, Entry) -> Result<(), D>,
    ) -> Result<(), D> {
        if self.get(block)?.place != 0 {
            block.children().try_for_each(|child| self.walk_below(child, visit))?;
            let entry = self.get(block)?;
            visit(self, block, entry)?;
        }
        Ok(())
    }

    fn free_below(&mut self, block: Block, gone: &Range<u64>) -> Result<(), D> {
        if block.end() <= gone.start || block.start() >= gone.end || self.get(block)?.place == 0 {
            Ok(())
        } else if block.start() < gone.start || block.end() > gone.end {
            block.children().try_for_each(|child| self.free_below(child, gone))
        } else {
            self.expect_change(block)?;
            let freed = self.walk_below(block, &mut |tree, each, entry| {
                tree.uncache(each);
                if each != block {
                    tree.space.give(&mut tree.disk, entry.place);
                }
                Ok(())
            });
            freed.and_then(|()| self.replace(block, Entry::default())).map_err(poisoning)
        }
    }

    /// Drops top nodes while their first child covers `size` bytes.
    fn lower(&mut self, size: u64) -> Result<(), D> {
        while self.height > height_for(size) {
            let child = self.get(Block { level: self.height - 1, index: 0 })?;
            self.uncache(Block { level: self.height, index: 0 });
            self.space.give(&mut self.disk, self.top.place);
            (self.top, self.height) = (child, self.height - 1);
        }
        Ok(())
    }

    fn uncache(&mut self, block: Block) {
        if block.level > 0 && self.cached[block.slot()].node == Some(block) {
            self.cached[block.slot()] = Cached::default();
        }
    }

    fn entry_in(&mut self, slot: usize, child: Block) -> &mut [u8; size_of::<Entry>()] {
        let entries = self.memory[slot * BLOCK..][..BLOCK].as_chunks_mut().0;
        &mut entries[(child.index % ARITY) as usize]
    }

    fn load(&mut self, node: Block) -> Result<usize, D> {
        let slot = node.slot();
        if self.cached[slot].node != Some(node) {
            self.save(slot)?;
            self.cached[slot].node = None;
            let entry = self.get(node)?;
            let bytes = &mut self.memory[slot * BLOCK..][..BLOCK];
            read_run(&mut self.disk, &self.sealer, &[entry], bytes)?;
            self.cached[slot].node = Some(node);
        }
        Ok(slot)
    }

    /// Loads a node that is about to change, and gives it and its ancestors places of their own.
    fn prepare(&mut self, node: Block) -> Result<usize, D> {
        let slot = self.load(node)?;
        if self.cached[slot].due.is_none() {
            self.expect_change(node)?;
            let mut entry = self.get(node)?;
            if entry.place == 0 || !self.space.is_fresh(&mut self.disk, entry.place) {
                entry.place = self.space.take(&mut self.disk)?;
                // The new place gets the node as it is, so that the entry is never false.
                let moved = self.store(slot, entry.place).and_then(|new| self.replace(node, new));
                moved.inspect_err(|_| self.space.give(&mut self.disk, entry.place))?;
            }
            self.cached[slot].due = Some(entry.place);
        }
        Ok(slot)
    }

    fn save(&mut self, slot: usize) -> Result<(), D> {
        if let Cached { node: Some(node), due: Some(place) } = self.cached[slot] {
            let entry = self.store(slot, place)?;
            self.replace(node, entry)?;
            self.cached[slot].due = None;
        }
        Ok(())
    }

    fn store(&mut self, slot: usize, place: u32) -> Result<Entry, D> {
        self.memory.copy_within(slot * BLOCK..(slot + 1) * BLOCK, NODES * BLOCK);
        let sealed = &mut self.memory[NODES * BLOCK..NODE_MEMORY];
        let seal = self.sealer.seal(sealed);
        self.disk.write(offset_of(place), sealed).map_err(Error::Disk)?;
        Ok(Entry { place, seal })
    }
}

/// What an error becomes in the middle of a change that cannot be undone.
fn poisoning<E>(error: Error<E>) -> Error<E> {
    match error {
        Error::Disk(_) => Fault::Poisoned.into(),
        Error::File(_) => error,
    }
}

/// Reads blocks that have no place, or that lie side by side, and opens them.
pub fn read_run<D: Disk>(
    disk: &mut D,
    sealer: &Sealer,
    run: &[Entry],
    to: &mut [u8],
) -> Result<(), D> {
    if run[0].place == 0 {
        to.fill(0);
    } else if !disk.read(offset_of(run[0].place), to).map_err(Error::Disk)? {
        return Err(Fault::Cut.into());
    } else if !run.iter().zip(to.chunks_mut(BLOCK)).all(|(entry, to)| sealer.open(&entry.seal, to))
    {
        return Err(Fault::Altered.into());
    }
    Ok(())
}
