//! Any bytes, at a secret offset, as accesses of whole blocks.
//!
//! The size is public. The offset within a block is hidden by rotating the block, and whether the
//! bytes straddle blocks by touching as many as they could. `is_aligned` is the one exception.

use crate::blocks::{Blocks, Visit};
use crate::secret::Mask;
use crate::vectors::{Lanes, Line, bytes_of, line_at};
use crate::{LINE, Overflow, Platform, Settings};

/// The least that is moved at once.
const BATCH: usize = 256 << 10;

/// An oblivious array of bytes. They start as zeros.
pub struct Oram<P: Platform> {
    blocks: Blocks<P>,
    block_size: usize,
    /// Each bit is a size at which an offset has been unaligned.
    unaligned: usize,
    /// The caller's bytes, while they are read or written.
    batch: &'static mut [Line],
    /// Room for a block twice over.
    wheel: &'static mut [Line],
}

impl<P: Platform> Oram<P> {
    /// A memory of one block, or `None` if the platform has no room for it.
    ///
    /// # Panics
    /// If the settings are not as their type describes them.
    pub fn new(mut platform: P, settings: Settings) -> Option<Self> {
        let Settings { block_size, stash, .. } = settings;
        assert!(block_size.is_power_of_two() && block_size >= LINE && stash > 0);
        let batch = platform.lines(block_size.max(BATCH) / LINE)?;
        let wheel = platform.lines(2 * block_size / LINE)?;
        let blocks = Blocks::new(platform, settings)?;
        Some(Self { blocks, block_size, unaligned: 16 | 32, batch, wheel })
    }

    /// What it is built on.
    pub fn platform(&mut self) -> &mut P {
        &mut self.blocks.platform
    }

    /// Makes sure that there are `size` bytes, or returns false.
    ///
    /// # Errors
    /// If a stash overflowed.
    pub fn reserve(&mut self, size: usize) -> Result<bool, Overflow> {
        self.blocks.reserve(size.div_ceil(self.block_size))
    }

    /// Fills `to` with the bytes at `offset`. Those past the end may be anything.
    ///
    /// # Errors
    /// If a stash overflowed.
    pub fn read(&mut self, offset: usize, to: &mut [u8]) -> Result<(), Overflow> {
        let (aligned, most) = (self.is_aligned(offset, to.len()), size_of_val(self.batch));
        for (done, part) in (0..).step_by(most).zip(to.chunks_mut(most)) {
            self.transfer(offset.wrapping_add(done), part.len(), aligned, Mask::NO)?;
            part.copy_from_slice(&bytes_of(self.batch)[..part.len()]);
        }
        Ok(())
    }

    /// Replaces the bytes at `offset`. Those past the end land in the last block.
    ///
    /// # Errors
    /// If a stash overflowed.
    pub fn write(&mut self, offset: usize, from: &[u8]) -> Result<(), Overflow> {
        let (aligned, most) = (self.is_aligned(offset, from.len()), size_of_val(self.batch));
        for (done, part) in (0..).step_by(most).zip(from.chunks(most)) {
            bytes_of(self.batch)[..part.len()].copy_from_slice(part);
            self.transfer(offset.wrapping_add(done), part.len(), aligned, Mask::YES)?;
        }
        Ok(())
    }

    /// The blocks that it has.
    pub fn blocks(&self) -> usize {
        self.blocks.count()
    }

    /// How many accesses of a block there have been.
    pub fn accesses(&self) -> u64 {
        self.blocks.accesses
    }

    /// The leaf that the latest access showed, and how many leaves there are.
    pub fn leaf(&self) -> (usize, usize) {
        (self.blocks.leaf, self.blocks.data().leaves())
    }

    /// How large a stash the latest access needed. It is a secret, and only for simulations.
    pub fn stash_needed(&self) -> usize {
        self.blocks.data().stash_needed()
    }

    /// All that an offset shows. It is asked only of the sizes that are nearly always aligned: not
    /// of 16 or 32 bytes, into which compilers merge smaller fields. Once the answer has been no,
    /// it is never asked of that size again, so a program cannot leak through it time after time.
    fn is_aligned(&mut self, offset: usize, size: usize) -> bool {
        let unit = size.min(self.block_size);
        if !unit.is_power_of_two() || !size.is_multiple_of(unit) || self.unaligned & unit != 0 {
            return false;
        }
        let aligned = core::hint::black_box(offset) & (unit - 1) == 0;
        if !aligned {
            self.unaligned |= unit;
        }
        aligned
    }

    /// Reads or writes the start of the batch. It is one body of code for both.
    #[inline(never)]
    fn transfer(
        &mut self,
        offset: usize,
        size: usize,
        aligned: bool,
        write: Mask,
    ) -> Result<(), Overflow> {
        let lines = self.block_size / LINE;
        let whole = size.div_ceil(self.block_size);
        let count = if aligned { whole } else { (size - 1).div_ceil(self.block_size) + 1 };
        let first = (offset >> self.block_size.ilog2()) as u64;
        for index in 0..count {
            let batch = &mut self.batch[..size.div_ceil(LINE)];
            let (before, from) = batch.split_at_mut((index * lines).min(batch.len()));
            let piece = Piece {
                head: (from, size.saturating_sub(index * self.block_size)),
                tail: match index.checked_sub(1).filter(|_| !aligned) {
                    Some(last) => (&mut before[last * lines..], size - last * self.block_size),
                    None => (&mut [], 0),
                },
                within: (offset & (self.block_size - 1)) as u64,
                // An aligned piece is a multiple of its size from the start.
                step: if aligned { size.min(self.block_size) } else { 1 },
                wheel: self.wheel,
                write,
            };
            self.blocks.access(first.wrapping_add(index as u64), piece)?;
        }
        Ok(())
    }
}

/// The part of a transfer that lies in one block.
///
/// Turned so that the byte at `within` comes first, the block begins with one block-sized part of
/// the caller's bytes, the head. It ends with the end of the part before, the tail.
struct Piece<'a> {
    /// Each with the number of the caller's bytes from its start on.
    head: (&'a mut [Line], usize),
    tail: (&'a mut [Line], usize),
    within: u64,
    /// `within` is a multiple of this.
    step: usize,
    wheel: &'a mut [Line],
    write: Mask,
}

impl Visit for Piece<'_> {
    #[inline(always)]
    fn visit(self, lanes: impl Lanes, block: &mut [Line]) {
        let Self { head, tail, within, step, wheel, write } = self;
        let size = size_of_val(block) as u64;
        let seam = size.wrapping_sub(within);
        let write = Line([write.bits(); 8]);

        rotate(lanes, block, wheel, within, step);
        for (is_head, (theirs, length)) in [(Mask::YES, head), (Mask::NO, tail)] {
            for (start, (ours, theirs)) in (0..).step_by(LINE).zip(block.iter_mut().zip(theirs)) {
                let (all, none) = (Line([u64::MAX; 8]), Line::default());
                let shared = if step as u64 == size {
                    all
                } else {
                    let early = before(seam, start);
                    let side = lanes.pick(is_head, early, lanes.blend(early, none, all));
                    lanes.blend(before(length as u64, start), side, none)
                };
                let chosen = lanes.blend(write, *theirs, *ours);
                *ours = lanes.blend(shared, chosen, *ours);
                *theirs = lanes.blend(shared, chosen, *theirs);
            }
        }
        rotate(lanes, block, wheel, seam, step);
    }
}

/// Ones in those bytes of the line at `start` that come before `end`.
#[inline(always)]
fn before(end: u64, start: u64) -> Line {
    let partial = (1_u64 << (end % 8 * 8)).wrapping_sub(1);
    let mut line = Line::default();
    for (word, mask) in (start / 8..).zip(&mut line.0) {
        *mask = Mask::below(word, end / 8).bits() | Mask::equal(word, end / 8).pick(partial, 0);
    }
    line
}

/// Turns the block so that the byte at `by`, a multiple of `step`, comes first.
#[inline(always)]
fn rotate(lanes: impl Lanes, block: &mut [Line], wheel: &mut [Line], by: u64, step: usize) {
    let (lines, size) = (block.len(), size_of_val(block));
    for shift in (step.ilog2()..size.ilog2()).map(|bit| 1_usize << bit) {
        let turns = !Mask::zero(by & shift as u64);
        wheel[..lines].copy_from_slice(block);
        let wrapped = shift.div_ceil(LINE);
        wheel[lines..][..wrapped].copy_from_slice(&block[..wrapped]);
        let twice = &bytes_of(wheel)[shift..];
        for (start, line) in (0..).step_by(LINE).zip(&mut *block) {
            *line = lanes.pick(turns, line_at(twice, start), *line);
        }
    }
}
