//! Which blocks of the file may be written. None that the latest commit reaches ever is.
//!
//! Each block has two bits in the disk's notes. Zero is the usual case, so a file that only grows
//! needs no notes at all.

use crate::{Disk, Fault};

/// In use. Below the committed end, that is by the latest commit.
const USED: u8 = 0;
const FREE: u8 = 1;
/// Free from the next commit on.
const RETIRED: u8 = 2;
/// In use, but not by the latest commit.
const FRESH: u8 = 3;

const LOW_BITS: u8 = 0b0101_0101;

pub struct Space {
    /// No block from here on is in use.
    end: u32,
    committed_end: u32,
    /// No block below is free.
    lowest_free: u32,
    /// The bytes of notes that may be other than zero.
    noted: usize,
}

impl Space {
    /// All of so many blocks are in use.
    pub fn full(blocks: u32) -> Self {
        Self { end: blocks, committed_end: blocks, lowest_free: blocks, noted: 0 }
    }

    /// Frees every block but the header, so that [`Self::keep`] can name those in use.
    pub fn forget_all(&mut self, disk: &mut impl Disk) {
        (1..self.end).for_each(|block| self.set(disk, block, FREE));
        self.lowest_free = 1;
    }

    /// No writer of ours names a block twice, or one beyond the end.
    pub fn keep(&mut self, disk: &mut impl Disk, block: u32) -> Result<(), Fault> {
        if self.get(disk, block) != FREE {
            return Err(Fault::Altered);
        }
        self.set(disk, block, USED);
        Ok(())
    }

    /// Whether the block is in use, and no commit has it.
    pub fn is_fresh(&self, disk: &mut impl Disk, block: u32) -> bool {
        block >= self.committed_end || self.get(disk, block) == FRESH
    }

    pub fn take(&mut self, disk: &mut impl Disk) -> Result<u32, Fault> {
        let first = self.lowest_free as usize / 4;
        let notes = disk.notes(self.noted).get(first..self.noted).unwrap_or_default();
        let free = |byte: &u8| byte & !(byte >> 1) & LOW_BITS;
        let found = (self.lowest_free / 4..).zip(notes).find(|(_, byte)| free(byte) != 0);
        let block = if let Some((index, byte)) = found {
            let block = index * 4 + free(byte).trailing_zeros() / 2;
            self.set(disk, block, FRESH);
            block
        } else {
            self.end = self.end.checked_add(1).ok_or(Fault::TooLarge)?;
            self.end - 1
        };
        self.lowest_free = block + 1;
        Ok(block)
    }

    /// Zero is no block.
    pub fn give(&mut self, disk: &mut impl Disk, block: u32) {
        if block == 0 {
        } else if self.is_fresh(disk, block) {
            self.set(disk, block, FREE);
            self.lowest_free = self.lowest_free.min(block);
        } else {
            self.set(disk, block, RETIRED);
        }
    }

    /// The blocks that the next commit needs.
    pub fn needed(&self, disk: &mut impl Disk) -> u32 {
        let last = (0..self.end).rfind(|&block| matches!(self.get(disk, block), USED | FRESH));
        last.expect("the header is in use") + 1
    }

    /// The commit has reached the disk.
    pub fn commit(&mut self, disk: &mut impl Disk) {
        let needed = self.needed(disk);
        (needed..self.end).for_each(|block| self.set(disk, block, USED));
        for byte in &mut disk.notes(self.noted)[..self.noted] {
            *byte = (*byte ^ *byte >> 1) & LOW_BITS;
        }
        (self.end, self.committed_end, self.lowest_free) = (needed, needed, 1);
    }

    fn get(&self, disk: &mut impl Disk, block: u32) -> u8 {
        let byte = disk.notes(self.noted).get(block as usize / 4).copied().unwrap_or(0);
        byte >> (block % 4 * 2) & 3
    }

    fn set(&mut self, disk: &mut impl Disk, block: u32, state: u8) {
        let (index, shift) = (block as usize / 4, block % 4 * 2);
        self.noted = self.noted.max(index + 1);
        let byte = &mut disk.notes(self.noted)[index];
        *byte = *byte & !(3 << shift) | state << shift;
    }
}
