//! The model of the mountable tree, beside the real one in `ringfort-mmt`. With a cache of one line
//! the model keeps nothing, as the real one does, so the two must make the same accesses.

use std::collections::HashMap;

use proptest::prelude::*;
use ringfort_mmt::{Key, META_ZONE_BYTES, Platform, SUBTREE_BYTES, SUBTREE_ITEMS, SUBTREES};
use ringfort_tree_model::{Forest, Tally};

use crate::reference::{clustered, shape};

struct Memory {
    key: Key,
    pieces: HashMap<u64, Vec<u8>>,
    reads: u64,
    writes: u64,
}

impl Platform for Memory {
    fn read(&mut self, address: u64, to: &mut [u8]) {
        self.reads += 1;
        to.copy_from_slice(&self.pieces[&address]);
    }

    fn write(&mut self, address: u64, from: &[u8]) {
        self.writes += 1;
        self.pieces.insert(address, from.into());
    }

    fn key(&self, _: u64) -> &Key {
        &self.key
    }
}

struct Pair {
    real: ringfort_mmt::Forest,
    memory: Memory,
    model: Forest,
}

impl Pair {
    /// Writes each line, since the real tree does not read what was never written.
    fn new(lines: &[u64]) -> Self {
        let memory = Memory { key: [7; 16].into(), pieces: HashMap::new(), reads: 0, writes: 0 };
        let (real, model) = (ringfort_mmt::Forest::new(0, u64::MAX), Forest::new(shape(1, 1)));
        let mut pair = Self { real, memory, model };
        // The others push every root out to the meta-zone.
        let others = (SUBTREES - 70..SUBTREES).map(|subtree| subtree * SUBTREE_ITEMS);
        for line in others.clone().chain(lines.iter().copied()).chain(others) {
            let subtree = line / SUBTREE_ITEMS;
            _ = pair.real.allocate(
                &mut pair.memory,
                subtree,
                META_ZONE_BYTES + subtree * SUBTREE_BYTES,
            );
            pair.real.advance(&mut pair.memory, line).unwrap();
            pair.model.access(line, true);
        }
        // This takes the last written node out of the model's cache.
        pair.real.leaf(&mut pair.memory, lines[0]).unwrap();
        pair.model.access(lines[0], false);
        pair.model.take();
        pair
    }

    /// Makes an access and then a read, after which the model has written all that it must.
    fn step(&mut self, line: u64, write: bool) -> Tally {
        let Self { real, memory, model } = self;
        (memory.reads, memory.writes) = (0, 0);
        let (mountings, mut resealed) = (real.mountings(), 0);
        if write {
            resealed = real.advance(memory, line).unwrap().displaced().count() as u64;
            model.access(line, true);
        }
        real.leaf(memory, line).unwrap();
        model.access(line, false);

        let it = model.take();
        let reads = it.nodes.reads + it.mounting.reads + it.resealing.reads;
        let writes = it.nodes.writes + it.mounting.writes + it.resealing.writes;
        // The real tree leaves data and its tags to its caller.
        assert_eq!((reads, writes), (memory.reads + 2 * resealed, memory.writes + 2 * resealed));
        assert_eq!(it.mounts, real.mountings() - mountings);
        it
    }
}

proptest! {
    #[test]
    fn the_model_mounts_and_reads_as_the_real_tree_does(seed: u64, count in 1..150_usize) {
        let mut generator = fastrand::Rng::with_seed(seed);
        let lines = clustered(&mut generator, SUBTREES * SUBTREE_ITEMS / 2, count);
        let mut pair = Pair::new(&lines);
        for _ in 0..300 {
            let among = generator.usize(1..=count);
            pair.step(lines[generator.usize(..among)], generator.bool());
        }
    }
}

/// How many overflows there are, and how many accesses they take, when these lines take turns.
fn overflows(lines: &[u64], hot: usize, writes: usize) -> (u64, u64) {
    let mut pair = Pair::new(lines);
    let steps = lines[..hot].iter().cycle().take(writes).map(|&line| pair.step(line, true));
    steps.fold((0, 0), |sum, it| (sum.0 + it.overflows, sum.1 + it.resealing.reads))
}

#[test]
fn one_hot_line_overflows_only_its_leaf() {
    // Each time the leaf's other line is sealed again, and the neighbouring leaf never is.
    assert_eq!(overflows(&[0, 1, 64], 1, 63 * 100), (100, 200));
}

#[test]
fn a_second_hot_child_renews_an_inner_node_as_in_the_real_tree() {
    // In each pair the lines are alone in their leaves, and part at another level.
    for other in [64, 64 * 32] {
        let (_, accesses) = overflows(&[0, other], 2, 2 * 2047 * 3);
        assert_eq!(accesses, 3, "{other}");
    }
}

#[test]
fn thrashing_the_mount_table_overflows_the_root_tree_as_in_the_real_tree() {
    let lines: Vec<_> = (0..40).map(|subtree| subtree * SUBTREE_ITEMS).collect();
    assert!(overflows(&lines, 40, 45_000).1 > 0);
}
