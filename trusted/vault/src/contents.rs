//! The contents as an array of bytes. Those beyond its size, in its last block, are zeros.

use core::ops::{DerefMut, Range};

use crate::tree::{Block, Entry, Tree, offset_of, read_run};
use crate::{BLOCK, Disk, Error, Fault, LARGEST_FILE, Result};

/// The most blocks in one call of the disk.
const RUN: usize = 64;
/// For a run that is being sealed, and for the latest block that was used in part.
pub const CONTENTS_MEMORY: usize = (RUN + 1) * BLOCK;

pub struct Contents<D, M> {
    pub tree: Tree<D, M>,
    pub size: u64,
    memory: M,
    /// The block whose plaintext is in the memory.
    partial: Option<u64>,
}

/// The block that `offset` is in, and how far in.
fn split(offset: u64) -> (u64, usize) {
    let [low, high, ..] = offset.to_le_bytes();
    (offset / BLOCK as u64, usize::from(u16::from_le_bytes([low, high])) % BLOCK)
}

fn follows(earlier: &Entry, later: &Entry) -> bool {
    later.place == if earlier.place == 0 { 0 } else { earlier.place.wrapping_add(1) }
}

impl<D: Disk, M: DerefMut<Target = [u8]>> Contents<D, M> {
    pub fn new(tree: Tree<D, M>, size: u64, memory: M) -> Self {
        Self { tree, size, memory, partial: None }
    }

    pub fn read(&mut self, offset: u64, to: &mut [u8]) -> Result<usize, D> {
        let left = usize::try_from(self.size.saturating_sub(offset)).unwrap_or(usize::MAX);
        let (size, mut done) = (to.len().min(left), 0);
        while done < size {
            let ((index, within), rest) = (split(offset + done as u64), &mut to[done..size]);
            done += if within == 0 && rest.len() >= BLOCK {
                self.read_whole(index, rest)?
            } else {
                let count = rest.len().min(BLOCK - within);
                rest[..count].copy_from_slice(&self.hold(index)?[within..][..count]);
                count
            };
        }
        Ok(size)
    }

    /// As `pwrite`: a failure after some progress is a short count.
    pub fn write(&mut self, offset: u64, from: &[u8]) -> Result<usize, D> {
        if offset.saturating_add(from.len() as u64) > LARGEST_FILE {
            return Err(Fault::TooLarge.into());
        }
        let mut done = 0;
        while done < from.len() {
            match self.write_some(offset + done as u64, &from[done..]) {
                Ok(count) => done += count,
                Err(Error::Disk(_)) if done > 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(done)
    }

    pub fn grow(&mut self, size: u64) -> Result<(), D> {
        if size > LARGEST_FILE {
            return Err(Fault::TooLarge.into());
        }
        self.tree.raise(size, self.size)?;
        self.size = size;
        Ok(())
    }

    /// The part of shrinking that may fail for want of room.
    pub fn clear_tail(&mut self, size: u64) -> Result<(), D> {
        self.tree.expect_cut(size)?;
        let (index, within) = split(size);
        if within == 0 { Ok(()) } else { self.clear(index, within..BLOCK) }
    }

    /// The rest of it. A failure leaves the tree of no use.
    pub fn cut(&mut self, size: u64) -> Result<(), D> {
        (self.size, self.partial) = (size, None);
        self.tree.cut(size)
    }

    /// Turns bytes that are within the size into zeros, and their whole blocks into holes.
    pub fn discard(&mut self, bytes: Range<u64>) -> Result<(), D> {
        let ((first, after), (last, before)) = (split(bytes.start), split(bytes.end));
        if first == last {
            return self.clear(first, after..before);
        }
        if after != 0 {
            self.clear(first, after..BLOCK)?;
        }
        self.clear(last, 0..before)?;
        self.partial = None;
        self.tree.free(&(first + u64::from(after != 0)..last))
    }

    fn clear(&mut self, index: u64, part: Range<usize>) -> Result<(), D> {
        if part.is_empty() || self.tree.get(Block::data(index))?.place == 0 {
            return Ok(());
        }
        self.edit(index, |block| block[part].fill(0))
    }

    fn read_whole(&mut self, first: u64, to: &mut [u8]) -> Result<usize, D> {
        let mut entries = [Entry::default(); RUN];
        let entries = &mut entries[..RUN.min(to.len() / BLOCK)];
        for (index, entry) in (first..).zip(&mut *entries) {
            *entry = self.tree.get(Block::data(index))?;
        }
        let mut done = 0;
        for run in entries.chunk_by(follows) {
            let to = &mut to[done..][..run.len() * BLOCK];
            read_run(&mut self.tree.disk, &self.tree.sealer, run, to)?;
            done += to.len();
        }
        Ok(done)
    }

    fn hold(&mut self, index: u64) -> Result<&mut [u8], D> {
        let block = &mut self.memory[RUN * BLOCK..CONTENTS_MEMORY];
        if self.partial.take() != Some(index) {
            let entry = self.tree.get(Block::data(index))?;
            read_run(&mut self.tree.disk, &self.tree.sealer, &[entry], block)?;
        }
        self.partial = Some(index);
        Ok(block)
    }

    /// Writes part of one block, or whole blocks of one node. A failure changes nothing.
    fn write_some(&mut self, offset: u64, from: &[u8]) -> Result<usize, D> {
        let (index, within) = split(offset);
        let whole = (from.len() / BLOCK).min(RUN).min(Block::data(index).left_in_node());
        let is_part = within != 0 || whole == 0;
        let count = if is_part { from.len().min(BLOCK - within) } else { whole * BLOCK };
        let size = self.size.max(offset + count as u64);

        self.tree.raise(size, self.size)?;
        let written = if is_part {
            self.edit(index, |block| block[within..][..count].copy_from_slice(&from[..count]))
        } else {
            self.memory[..count].copy_from_slice(&from[..count]);
            self.partial.take_if(|held| (index..index + whole as u64).contains(held));
            self.store(index, whole)
        };
        match written {
            Ok(()) => self.size = size,
            Err(_) => self.tree.undo_growth(self.size)?,
        }
        written.map(|()| count)
    }

    fn edit(&mut self, index: u64, change: impl FnOnce(&mut [u8])) -> Result<(), D> {
        change(self.hold(index)?);
        self.memory.copy_within(RUN * BLOCK..CONTENTS_MEMORY, 0);
        self.store(index, 1).inspect_err(|_| self.partial = None)
    }

    /// Seals the first blocks of the memory, writes them to free places, and enters them.
    fn store(&mut self, first: u64, count: usize) -> Result<(), D> {
        let Self { tree, memory, .. } = self;
        tree.expect_change(Block::data(first))?;
        let mut entries = [Entry::default(); RUN];
        let entries = &mut entries[..count];
        let mut attempt = || {
            for (entry, block) in entries.iter_mut().zip(memory.chunks_mut(BLOCK)) {
                let place = tree.space.take(&mut tree.disk)?;
                *entry = Entry { place, seal: tree.sealer.seal(block) };
            }
            entries.chunk_by(follows).try_fold(0, |done, run| {
                let sealed = &memory[done..][..run.len() * BLOCK];
                tree.disk.write(offset_of(run[0].place), sealed).map_err(Error::Disk)?;
                Ok(done + sealed.len())
            })
        };
        if let Err(error) = attempt() {
            for entry in entries {
                tree.space.give(&mut tree.disk, entry.place);
            }
            return Err(error);
        }
        (first..)
            .zip(entries)
            .try_for_each(|(index, entry)| tree.replace(Block::data(index), *entry))
    }
}
