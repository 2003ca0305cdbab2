//! SGX's tree and VAULT, beside a tree that keeps every counter in one map.

use std::collections::BTreeMap;

use proptest::prelude::*;
use ringfort_tree_model::{Shape, Tally, Whole};

use crate::reference::{Lru, clustered, shape};

/// For each level in memory, from the leaves: its arity, and the bits of a counter.
type Levels = &'static [(u64, u32)];
type New = fn(u64, Shape) -> Whole;

const VAULT: Levels = &[(64, 6), (32, 12), (16, 24), (16, 24), (16, 24), (16, 24)];
const SGX: Levels = &[(8, 56); 9];

/// Each tree over 128 MiB and over 512 GiB, with the bits of a line's number and its depth.
const TREES: [(New, Levels, u32, usize); 4] = [
    (Whole::sgx, SGX, 21, 5),
    (Whole::sgx, SGX, 33, 9),
    (Whole::vault, VAULT, 21, 3),
    (Whole::vault, VAULT, 33, 6),
];

struct Reference {
    levels: Levels,
    cache: Lru<(usize, u64)>,
    /// By the level that holds it, and the child.
    counters: BTreeMap<(usize, u64), u64>,
    tally: Tally,
}

impl Reference {
    fn access(&mut self, mut child: u64, write: bool) {
        let tally = &mut self.tally;
        *if write { &mut tally.tags.writes } else { &mut tally.tags.reads } += 1;
        tally.tags.hashes += 1;
        for (level, &(arity, bits)) in self.levels.iter().enumerate() {
            let node = child / arity;
            match self.cache.access((level, node), 0, write) {
                Ok(()) if !write => return,
                Ok(()) => {}
                Err(left) => {
                    tally.nodes.reads += 1;
                    tally.nodes.writes += u64::from(left.is_some());
                    tally.nodes.hashes = tally.nodes.reads + tally.nodes.writes;
                }
            }
            if write {
                *self.counters.entry((level, child)).or_default() += 1;
            }
            if self.counters.get(&(level, child)) == Some(&(1 << bits)) {
                let family = (level, node * arity)..(level, (node + 1) * arity);
                let others = self.counters.range_mut(family).map(|it| *it.1 = 1).count() as u64 - 1;
                // A line of data has its tag apart.
                let accesses = if level == 0 { 2 * others } else { others };
                tally.overflows += 1;
                tally.resealing.reads += accesses;
                tally.resealing.writes += accesses;
                tally.resealing.hashes += 2 * others;
            }
            child = node;
        }
    }
}

/// Returns what both counted.
fn compare(tree: usize, entries: usize, seed: u64, lines: usize, steps: usize) -> Tally {
    let ((new, levels, bits, depth), cache) = (TREES[tree], shape(entries, entries));
    let (mut model, mut generator) = (new(1 << bits, cache), fastrand::Rng::with_seed(seed));
    let (cache, counters) = (Lru::new(cache), BTreeMap::new());
    let mut reference =
        Reference { levels: &levels[..depth], cache, counters, tally: Tally::default() };
    let lines = clustered(&mut generator, 1 << bits, lines);
    for _ in 0..steps {
        let (line, write) = (lines[generator.usize(..lines.len())], generator.bool());
        model.access(line, write);
        reference.access(line, write);
    }
    assert_eq!(model.take(), reference.tally);
    reference.tally
}

proptest! {
    #[test]
    fn a_whole_tree_has_the_traffic_of_the_reference(
        tree in 0..TREES.len(),
        cache in 0..6_u32,
        seed: u64,
        lines in 1..24_usize,
    ) {
        compare(tree, 1 << cache, seed, lines, 600);
    }
}

#[test]
fn vault_overflows_in_its_leaves_and_above_them_and_sgx_never_does() {
    let [sgx, vault] = [0, 2].map(|tree| compare(tree, 8, 5, 12, 200_000));
    assert_eq!(sgx.overflows, 0);
    // Only a node is sealed again with fewer accesses than hashes.
    assert!(vault.overflows > 100 && vault.resealing.reads < vault.resealing.hashes, "{vault:?}");
}
