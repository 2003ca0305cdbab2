//! `qsort` for arrays in a store: a stable merge sort.
//!
//! The comparator only ever sees addresses within the array, as with glibc's. Since it may drop any
//! translation, elements are moved in batches between its calls.

use core::ffi::c_int;

use ringfort_abi::pointer;

use crate::memory::Memory;

/// Arrays of more bytes than this are merged through their own store, not trusted memory.
const LARGEST_SCRATCH: usize = 64 << 10;
/// Elements of more bytes than this are moved one by one.
const LARGEST_STAGED: usize = 256;
/// The comparisons of one batch.
const BATCH: usize = u64::BITS as usize;

/// Sorts `count` elements of `size` bytes.
pub fn sort(
    memory: impl Memory,
    base: usize,
    count: usize,
    size: usize,
    compare: impl FnMut(usize, usize) -> c_int,
) {
    if count < 2 || size == 0 {
        return;
    }
    memory.settled(|| {
        let spare = match pointer::split(base) {
            Some((store, _)) if count * size > LARGEST_SCRATCH => memory.local(store, count * size),
            _ => memory.scratch(count * size),
        };
        let stage = (size <= LARGEST_STAGED).then(|| memory.scratch(2 * BATCH.min(count) * size));
        Sorter { memory, size, spare, stage, compare }.sort(base, count);
    });
}

struct Sorter<M, F> {
    memory: M,
    size: usize,
    /// As large as the array.
    spare: usize,
    /// Plain memory for a batch, before and after it is merged.
    stage: Option<usize>,
    compare: F,
}

impl<M: Memory, F: FnMut(usize, usize) -> c_int> Sorter<M, F> {
    fn sort(&mut self, base: usize, count: usize) {
        if count > 1 {
            let middle = base + count / 2 * self.size;
            self.sort(base, count / 2);
            self.sort(middle, count - count / 2);
            self.merge(base, middle, base + count * self.size);
        }
    }

    fn merge(&mut self, start: usize, middle: usize, end: usize) {
        let (mut left, mut right) = (start, middle);
        // What comes before the first element taken from the right is already in place.
        while (self.compare)(left, right) <= 0 {
            left += self.size;
            if left == middle {
                return;
            }
        }
        let (first, mut merged) = (left, 0);
        let (mut from, mut rights, mut count) = ([left, right], 1_u64, 1);
        right += self.size;
        loop {
            while count < BATCH && left < middle && right < end {
                let is_right = (self.compare)(left, right) > 0;
                rights |= u64::from(is_right) << count;
                left += usize::from(!is_right) * self.size;
                right += usize::from(is_right) * self.size;
                count += 1;
            }
            self.interleave(self.spare + merged, from, rights, count);
            merged += count * self.size;
            if left == middle || right == end {
                break;
            }
            (from, rights, count) = ([left, right], 0, 0);
        }
        self.memory.copy(first + merged, left, middle - left);
        self.memory.copy(first, self.spare, merged);
    }

    /// Moves `count` elements from two runs: from the second where `rights` has a bit set.
    fn interleave(&self, to: usize, from: [usize; 2], rights: u64, count: usize) {
        let (memory, size) = (self.memory, self.size);
        let weave = |to: usize, mut from: [usize; 2]| {
            for index in 0..count {
                let source = &mut from[usize::from(rights >> index & 1 != 0)];
                match size {
                    4 => memory.copy(to + index * 4, *source, 4),
                    8 => memory.copy(to + index * 8, *source, 8),
                    _ => memory.copy(to + index * size, *source, size),
                }
                *source += size;
            }
        };
        let Some(stage) = self.stage else { return weave(to, from) };
        let total = count * size;
        let lefts = total - rights.count_ones() as usize * size;
        memory.copy(stage, from[0], lefts);
        memory.copy(stage + lefts, from[1], total - lefts);
        weave(stage + total, [stage, stage + lefts]);
        memory.copy(to, stage + total, total);
    }
}
