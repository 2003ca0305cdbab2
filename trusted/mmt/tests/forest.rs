//! The forest beside a map of counters, and against a host that tampers with its memory.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringfort_mmt::{
    Counter, Error, Forest, Key, LEAF_ITEMS, META_ZONE_BYTES, Platform, SUBTREE_BYTES,
    SUBTREE_ITEMS, SUBTREES,
};

/// Words by their addresses. What was never written is rubbish.
type Words = HashMap<u64, [u8; 8]>;

#[derive(Clone, Default)]
struct Memory {
    words: Words,
    /// With the first stamp of each.
    keys: Vec<(u64, &'static Key)>,
    read: BTreeSet<u64>,
}

impl Platform for Memory {
    fn read(&mut self, address: u64, to: &mut [u8]) {
        for (word, address) in to.chunks_mut(8).zip((address..).step_by(8)) {
            word.copy_from_slice(self.words.get(&address).unwrap_or(&[0xa5; 8]));
            self.read.insert(address);
        }
    }

    fn write(&mut self, address: u64, from: &[u8]) {
        self.words.extend((address..).step_by(8).zip(from.as_chunks().0.iter().copied()));
    }

    fn key(&self, stamp: u64) -> &Key {
        self.keys.iter().rfind(|(first, _)| *first <= stamp).expect("stamps start from one").1
    }
}

/// The forest, and what each item was last sealed under.
#[derive(Clone)]
struct World {
    forest: Forest,
    memory: Memory,
    subtrees: BTreeSet<u64>,
    sealed: BTreeMap<u64, Counter>,
    ever: HashSet<(u64, Counter)>,
}

fn nodes_of(subtree: u64) -> u64 {
    META_ZONE_BYTES + subtree * SUBTREE_BYTES
}

impl World {
    fn new() -> Self {
        let mut world = Self {
            forest: Forest::new(0, u64::MAX),
            memory: Memory::default(),
            subtrees: BTreeSet::new(),
            sealed: BTreeMap::new(),
            ever: HashSet::new(),
        };
        world.new_key(0);
        world
    }

    fn new_key(&mut self, byte: u8) {
        self.memory.keys.push((self.forest.new_key(), Box::leak(Box::new([byte; 16].into()))));
    }

    fn allocate(&mut self, subtree: u64) {
        let expected = if self.subtrees.insert(subtree) { Ok(()) } else { Err(Error::Allocated) };
        assert_eq!(self.forest.allocate(&mut self.memory, subtree, nodes_of(subtree)), expected);
    }

    fn revoke(&mut self, subtree: u64) {
        let expected = self.subtrees.take(&subtree).map(nodes_of).ok_or(Error::Unallocated);
        assert_eq!(self.forest.nodes(&mut self.memory, subtree), expected);
        assert_eq!(self.forest.revoke(&mut self.memory, subtree), expected);
        self.sealed.retain(|item, _| item / SUBTREE_ITEMS != subtree);
    }

    fn clear_leaf(&mut self, item: u64) {
        assert_eq!(self.forest.clear_leaf(&mut self.memory, item), self.outcome(item));
        self.sealed.retain(|other, _| other / LEAF_ITEMS != item / LEAF_ITEMS);
    }

    fn write(&mut self, item: u64) -> Result<(), Error> {
        let advanced = self.forest.advance(&mut self.memory, item)?;
        let own = (item, self.sealed.get(&item).copied(), advanced.counter());
        let others = advanced.displaced().map(|(item, old, new)| (item, Some(old), new));
        for (item, old, new) in others.chain([own]) {
            assert_eq!(self.sealed.insert(item, new), old);
            assert!(new.is_written() && self.ever.insert((item, new)), "{item} repeats {new:?}");
            assert!(new.global >= self.memory.keys.last().expect("there is a key").0);
        }
        Ok(())
    }

    fn check(&mut self, item: u64) -> Result<(), Error> {
        let counter = self.forest.leaf(&mut self.memory, item)?.counter(item);
        assert_eq!(Some(&counter).filter(|c| c.is_written()), self.sealed.get(&item));
        Ok(())
    }

    fn outcome(&self, item: u64) -> Result<(), Error> {
        self.subtrees.get(&(item / SUBTREE_ITEMS)).map(drop).ok_or(Error::Unallocated)
    }

    fn repeat(&mut self, item: u64, times: u32) {
        (0..times).for_each(|_| assert_eq!(self.write(item), self.outcome(item)));
    }

    /// Sends every root back to the meta-zone.
    fn unmount_all(&mut self) {
        for subtree in 5000..5064 {
            assert_eq!(self.check(subtree * SUBTREE_ITEMS), Err(Error::Unallocated));
        }
    }
}

#[derive(Clone, Debug)]
enum Step {
    Allocate(u64),
    Revoke(u64),
    Write(u64, u32),
    Check(u64),
    ClearLeaf(u64),
    UnmountAll,
    NewKey(u8),
}

fn step() -> impl Strategy<Value = Step> {
    let subtree = || prop_oneof![8 => 0..3_u64, 2 => 0..200_u64, 1 => Just(SUBTREES - 1)];
    let item = || {
        let within = prop_oneof![0..4_u64, 0..200_u64, 0..SUBTREE_ITEMS];
        (subtree(), within).prop_map(|(subtree, within)| subtree * SUBTREE_ITEMS + within)
    };
    let times = prop_oneof![100 => 1..3_u32, 20 => 50..140_u32, 1 => 2000..2100_u32];
    prop_oneof![
        4 => subtree().prop_map(Step::Allocate),
        1 => subtree().prop_map(Step::Revoke),
        12 => (item(), times).prop_map(|(item, times)| Step::Write(item, times)),
        6 => item().prop_map(Step::Check),
        1 => item().prop_map(Step::ClearLeaf),
        1 => Just(Step::UnmountAll),
        1 => any::<u8>().prop_map(Step::NewKey),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn counters_agree_with_a_map_and_never_repeat(steps in prop::collection::vec(step(), 0..120)) {
        let mut world = World::new();
        for step in steps {
            match step {
                Step::Allocate(subtree) => world.allocate(subtree),
                Step::Revoke(subtree) => world.revoke(subtree),
                Step::Write(item, times) => world.repeat(item, times),
                Step::Check(item) => assert_eq!(world.check(item), world.outcome(item)),
                Step::ClearLeaf(item) => world.clear_leaf(item),
                Step::UnmountAll => world.unmount_all(),
                Step::NewKey(byte) => world.new_key(byte),
            }
        }
        for item in world.sealed.clone().into_keys() {
            assert_eq!(world.check(item), Ok(()));
        }
    }
}

const ITEM: u64 = 70;

/// Two like subtrees with several leaves, whose roots are in the meta-zone.
fn planted() -> World {
    let mut world = World::new();
    for subtree in [0, 4] {
        world.allocate(subtree);
        for item in [0, ITEM, 130, 4000] {
            world.repeat(subtree * SUBTREE_ITEMS + item, 1);
        }
    }
    world.unmount_all();
    world
}

/// The words that a look-up of the item reads, by line: seven lines, and a tag that lies apart.
fn lines_above(world: &World) -> Vec<Vec<u64>> {
    let mut control = world.clone();
    control.memory.read.clear();
    assert_eq!(control.check(ITEM), Ok(()));
    let words: Vec<_> = control.memory.read.into_iter().collect();
    let lines: Vec<_> = words.chunk_by(|a, b| a / 64 == b / 64).map(<[u64]>::to_vec).collect();
    assert_eq!(lines.len(), 8);
    lines
}

fn assert_caught(world: &World, changes: impl IntoIterator<Item = (u64, [u8; 8])>) {
    let mut attacked = world.clone();
    attacked.memory.words.extend(changes);
    assert!(attacked.memory.words != world.memory.words, "the attack changes nothing");
    assert_eq!(attacked.clone().write(ITEM), Err(Error::Tampered));
    assert_eq!(attacked.check(ITEM), Err(Error::Tampered));

    attacked.memory.words.clone_from(&world.memory.words);
    assert_eq!(attacked.check(ITEM), Err(Error::Tampered), "the first failure locks the forest");
}

/// Flips each word, splices each other line in, and replays each choice of lines from `earlier`.
fn assert_defends(world: &World, earlier: &Words) {
    let (lines, words) = (lines_above(world), &world.memory.words);
    for &address in lines.iter().flatten() {
        let flipped = u64::from_le_bytes(words[&address]) ^ 1 << (address / 8 % 61);
        assert_caught(world, [(address, flipped.to_le_bytes())]);
    }
    for line in &lines {
        for &other in words.keys().filter(|&&other| other % (8 * line.len() as u64) == 0) {
            let donor = (other..).step_by(8).map_while(|address| words.get(&address).copied());
            let spliced: Vec<_> = line.iter().copied().zip(donor).collect();
            if spliced.iter().any(|(address, word)| words[address] != *word) {
                assert_caught(world, spliced);
            }
        }
    }
    for choice in 1..1_u32 << lines.len() {
        let chosen = lines.iter().enumerate().filter(|(bit, _)| choice >> bit & 1 == 1);
        let addresses = chosen.flat_map(|(_, line)| line);
        assert_caught(world, addresses.map(|address| (*address, earlier[address])));
    }
}

/// Attacks what `change` leaves, with what was there before.
fn assert_defends_after(change: impl FnOnce(&mut World)) {
    let mut world = planted();
    let earlier = world.memory.words.clone();
    change(&mut world);
    world.unmount_all();
    world.ever.clear();
    assert_defends(&world, &earlier);
}

#[test]
fn attacks_are_caught_at_every_level() {
    assert_defends_after(|world| world.repeat(ITEM, 1));
}

#[test]
fn attacks_are_caught_when_a_leafs_counter_has_come_round() {
    assert_defends_after(|world| {
        let before = world.sealed[&ITEM];
        world.repeat(ITEM, 63);
        assert_eq!(world.sealed[&ITEM].local, before.local);
    });
}

#[test]
fn attacks_are_caught_when_the_extra_counter_has_been_used_and_has_moved() {
    assert_defends_after(|world| world.repeat(ITEM, 2048));
    assert_defends_after(|world| [ITEM, 130].into_iter().for_each(|item| world.repeat(item, 2048)));
}

#[test]
fn attacks_are_caught_when_the_root_trees_counters_have_overflowed() {
    assert_defends_after(|world| {
        for item in [ITEM, 4 * SUBTREE_ITEMS].repeat(2048) {
            world.repeat(item, 1);
            world.unmount_all();
        }
    });
}

#[test]
fn attacks_are_caught_when_a_subtree_has_been_revoked_and_written_again_alike() {
    assert_defends_after(|world| {
        world.revoke(0);
        world.allocate(0);
        for item in [0, ITEM, 130, 4000] {
            world.repeat(item, 1);
        }
    });
}

#[test]
fn a_copy_with_a_new_key_refuses_what_the_original_wrote_later() {
    let diverge = |new_key: bool| {
        let (mut original, mut copy) = (planted(), planted());
        if new_key {
            original.new_key(0);
            copy.new_key(1);
        }
        original.repeat(ITEM, 1);
        copy.repeat(ITEM + 1, 1);
        copy.forest.leaf(&mut original.memory.with_keys_of(&copy.memory), ITEM).map(drop)
    };
    assert_eq!(diverge(true), Err(Error::Tampered));
    assert_eq!(diverge(false), Ok(()), "the control: with one key, the splice works");
}

impl Memory {
    fn with_keys_of(self, other: &Self) -> Self {
        Self { keys: other.keys.clone(), ..self }
    }
}

#[test]
fn a_forest_halts_before_a_stamp_repeats() {
    let mut world = World { forest: Forest::new(0, 100), ..World::new() };
    world.allocate(0);
    assert_eq!((0..100).find_map(|_| world.write(0).err()), Some(Error::Exhausted));
    assert_eq!(world.check(0), Err(Error::Exhausted));
}

#[test]
fn a_request_out_of_range_is_refused_and_changes_nothing() {
    let mut world = planted();
    assert_eq!(world.write(SUBTREES * SUBTREE_ITEMS), Err(Error::OutOfRange));
    assert_eq!(world.forest.allocate(&mut world.memory, 1, u64::MAX), Err(Error::OutOfRange));
    assert_eq!(world.check(ITEM), Ok(()));
}
