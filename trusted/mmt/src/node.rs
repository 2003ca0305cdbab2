//! The counters in a node: one wide global counter, and a narrow one for each child.
//!
//! Whenever a narrow counter would go back, the node is *renewed*: its global counter becomes a
//! stamp that no node has had, and each child that was ever written starts again from one.

use crate::LEAF_ITEMS;

/// A line of memory, as little-endian words. A node keeps its tag in the last.
pub type Line = [u64; 8];

/// The children of an inner node.
pub const ARITY: u64 = 32;

/// Which writing of a child is the latest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Counter {
    /// The stamp that the node got when it was last renewed.
    pub global: u64,
    /// Zero if the child was never written. An item's is below 64.
    pub local: u64,
}

impl Counter {
    /// Whether there is anything to read. If not, the child is all zeros.
    pub fn is_written(self) -> bool {
        self.local != 0
    }
}

/// Some bits of a line.
#[derive(Clone, Copy)]
struct Field {
    start: u64,
    bits: u64,
}

impl Field {
    const fn most(self) -> u64 {
        (1 << self.bits) - 1
    }

    fn word(self) -> usize {
        (self.start / 64 % 7) as usize
    }

    fn pair(self, line: &Line) -> u128 {
        u128::from(line[self.word()]) | u128::from(line[self.word() + 1]) << 64
    }

    #[expect(clippy::cast_possible_truncation, reason = "a field is shorter than a word")]
    fn get(self, line: &Line) -> u64 {
        (self.pair(line) >> (self.start % 64)) as u64 & self.most()
    }

    #[expect(clippy::cast_possible_truncation, reason = "the two halves are wanted")]
    fn set(self, line: &mut Line, value: u64) {
        let pair = self.pair(line) ^ u128::from(self.get(line) ^ value) << (self.start % 64);
        (line[self.word()], line[self.word() + 1]) = (pair as u64, (pair >> 64) as u64);
    }

    /// Adds one, unless the field is full.
    fn raise(self, line: &mut Line) -> bool {
        let value = self.get(line);
        self.set(line, self.most().min(value + 1));
        value < self.most()
    }
}

/// Sets the local counter of each written child to one.
fn restart(line: &mut Line, locals: impl Iterator<Item = (Field, bool)>) {
    locals.for_each(|(field, written)| field.set(line, written.into()));
}

/// The counters of 64 neighbouring items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Leaf(pub(crate) Line);

impl Leaf {
    const fn local(item: u64) -> Field {
        Field { start: 64 + 6 * (item % LEAF_ITEMS), bits: 6 }
    }

    /// The counter of `item`, which must be one of this leaf's.
    pub fn counter(&self, item: u64) -> Counter {
        Counter { global: self.0[0], local: Self::local(item).get(&self.0) }
    }

    /// Gives the item its next counter, or returns false if that takes a renewal.
    pub(crate) fn raise(&mut self, item: u64) -> bool {
        Self::local(item).raise(&mut self.0)
    }

    pub(crate) fn renewed(&self, stamp: u64, item: u64) -> Self {
        let mut line = [stamp, 0, 0, 0, 0, 0, 0, 0];
        let written = |each| each == item % LEAF_ITEMS || self.counter(each).is_written();
        restart(&mut line, (0..LEAF_ITEMS).map(|each| (Self::local(each), written(each))));
        Self(line)
    }
}

/// The hybrid counters of 32 nodes. One child at a time may extend its own with the extra counter.
#[derive(Clone, Copy, Default)]
pub struct Inner(pub Line);

const OWNER: Field = Field { start: 64, bits: 5 };
const EXTRA: Field = Field { start: 69, bits: 27 };
const LOCAL_BITS: u64 = 11;

impl Inner {
    const fn local(child: u64) -> Field {
        Field { start: 96 + LOCAL_BITS * (child % ARITY), bits: LOCAL_BITS }
    }

    pub fn counter(&self, child: u64) -> Counter {
        let extra = if OWNER.get(&self.0) == child % ARITY { EXTRA.get(&self.0) } else { 0 };
        Counter { global: self.0[0], local: extra << LOCAL_BITS | Self::local(child).get(&self.0) }
    }

    /// Gives the child its next counter, or returns false if that takes a renewal.
    pub fn raise(&mut self, child: u64) -> bool {
        let line = &mut self.0;
        if Self::local(child).raise(line) {
            return true;
        }
        // Taking the extra counter from a child that has used it would lower that child's.
        let available = OWNER.get(line) == child % ARITY || EXTRA.get(line) == 0;
        let carried = available && EXTRA.raise(line);
        if carried {
            OWNER.set(line, child % ARITY);
            Self::local(child).set(line, 0);
        }
        carried
    }

    pub fn renewed(&self, stamp: u64, child: u64) -> Self {
        let mut line = [stamp, 0, 0, 0, 0, 0, 0, 0];
        let written = |each| each == child % ARITY || self.counter(each).is_written();
        restart(&mut line, (0..ARITY).map(|each| (Self::local(each), written(each))));
        Self(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_hot_child_needs_no_renewal_and_a_second_does() {
        let mut node = Inner::default().renewed(1, 31);
        for count in 2..10_000 {
            assert!(node.raise(31));
            assert_eq!(node.counter(31), Counter { global: 1, local: count });
        }
        assert_eq!((0..9999).take_while(|_| node.raise(4)).count(), 2047);
        assert_eq!((node.counter(31).local, node.0[7]), (9999, 0));
    }

    #[test]
    fn a_full_extra_counter_takes_a_renewal() {
        let mut node = Inner::default();
        EXTRA.set(&mut node.0, EXTRA.most());
        assert_eq!((0..9999).take_while(|_| node.raise(0)).count(), 2047);
    }
}
