//! What is special to `paged` beyond its flat table.

use crate::rig::{MIB, PAGE, SETUP, Setup, Store, numbers, stop_of};

const TREE: Setup = Setup { frames: 4, table_size: 0, ..SETUP };
/// The pages of one subtree.
const SUBTREE: usize = 256 * MIB;
const NODE: usize = 64;
const SUBTREE_NODES: usize = 1057;

/// The pieces of the backing, in the order in which they were asked for.
const META_ZONE: usize = 1;
const NODES: usize = 2;

fn write_words(store: &mut Store, offsets: impl Iterator<Item = usize>) {
    offsets.for_each(|offset| store.write(offset, &(!offset).to_le_bytes()));
}

fn assert_words(store: &mut Store, offsets: impl Iterator<Item = usize>) {
    offsets.for_each(|offset| assert_eq!(store.read(offset, 8), (!offset).to_le_bytes()));
}

/// A page in each of so many subtrees. The first has long been out of the cache.
fn planted(subtrees: usize) -> Store {
    let mut store = Store::open(TREE);
    assert_eq!(store.alloc(subtrees * SUBTREE), 0);
    write_words(&mut store, (0..subtrees * SUBTREE).step_by(SUBTREE));
    store
}

/// `attack` returns a store whose first page is then read. It is told whether only to pretend.
fn is_caught(attack: impl Fn(bool) -> Store + Copy + Send + 'static) {
    for really in [true, false] {
        let stop = stop_of(move || assert_words(&mut attack(really), 0..1));
        assert_eq!(stop.is_some(), really, "{stop:?}");
        assert!(stop.is_none_or(|message| message.contains("integrity")));
    }
}

/// With more subtrees than the mount table holds, the first one's root is in the meta-zone.
#[test]
fn a_flipped_bit_or_a_spliced_node_is_caught_at_every_level() {
    let levels = [0, 1, 33].into_iter().flat_map(|node| [(META_ZONE, node), (NODES, node)]);
    for (piece, node) in levels.chain([(META_ZONE, SUBTREE_NODES)]) {
        is_caught(move |really| {
            let mut store = planted(1100);
            store.backing()[piece][node * NODE + 9] ^= u8::from(really);
            store
        });
        let donor = if piece == NODES { node + SUBTREE_NODES } else { node + 1 };
        is_caught(move |really| {
            let mut store = planted(1100);
            let from = NODE * if really { donor } else { node };
            store.backing()[piece].copy_within(from..from + NODE, node * NODE);
            store
        });
    }
}

#[test]
fn a_freed_subtree_is_revoked_and_what_it_held_cannot_come_back() {
    let mut store = planted(8);
    store.free(0);
    store.forbid_backing();
    assert_eq!(store.read(0, 8), [0; 8], "nothing is left to look up");

    // The page itself; its nodes; and both.
    for pieces in [&[0][..], &[NODES], &[0, NODES]] {
        is_caught(move |really| {
            let mut store = planted(8);
            let parts = |store: &mut Store, piece: usize| {
                let size = store.backing()[piece].len();
                let tag = size / (PAGE + 16) * PAGE;
                [0..PAGE, tag..tag + 16].map(|bytes| (piece, bytes))
            };
            let parts: Vec<_> = pieces.iter().flat_map(|&piece| parts(&mut store, piece)).collect();
            let copy = |(piece, bytes): &(usize, std::ops::Range<usize>)| {
                store.backing()[*piece][bytes.clone()].to_vec()
            };
            let old: Vec<_> = parts.iter().map(copy).collect();
            store.free(0);
            assert_eq!(store.alloc(8 * SUBTREE), 0);
            write_words(&mut store, (0..8 * SUBTREE).step_by(SUBTREE));
            for ((piece, bytes), old) in parts.into_iter().zip(old).filter(|_| really) {
                store.backing()[piece][bytes].copy_from_slice(&old);
            }
            store
        });
    }
}

#[test]
fn the_neighbours_of_a_busy_page_are_sealed_again_and_stay_whole() {
    let mut store = Store::open(TREE);
    let [kept, freed] = [48, 16].map(|pages| store.alloc(pages * PAGE));
    write_words(&mut store, (0..64 * PAGE).step_by(PAGE));
    store.flush(0, usize::MAX);
    store.free(freed);
    for _ in 0..130 {
        write_words(&mut store, kept..=kept);
        store.flush(0, usize::MAX);
    }
    assert_eq!(store.counter("reseals"), 2 * 63);
    assert_words(&mut store, (0..48 * PAGE).step_by(PAGE));
    assert_eq!(store.read(freed, 8), [0; 8]);
}

#[test]
fn threads_write_all_over_a_store_whose_roots_keep_being_unmounted() {
    let store = planted(2000);
    let work = |id: usize| {
        let (mut store, mut below) = (store.join(), numbers(id as u64));
        let mut place = || below(2000) * SUBTREE + below(2) * PAGE + 8 * (id + 1);
        let offsets: Vec<_> = (0..2000).map(|_| place()).collect();
        write_words(&mut store, offsets.iter().copied());
        assert_words(&mut store, offsets.into_iter());
    };
    std::thread::scope(|scope| (0..3).for_each(|id| drop(scope.spawn(move || work(id)))));
    assert!(store.counter("mountings") > 6000);
    assert_words(&mut store.join(), (0..2000 * SUBTREE).step_by(SUBTREE));
}

/// It counts what the store asks of its host. The runtime's tests look at a whole process.
#[test]
fn a_huge_store_asks_for_little_trusted_memory() {
    const SIZE: usize = 512 << 30;
    let asked = |table_size, size, stride| {
        let mut store = Store::open(Setup { table_size, ..TREE });
        assert_eq!(store.alloc(size), 0);
        write_words(&mut store, (0..size).step_by(stride));
        store.trusted_bytes() - TREE.frames * PAGE
    };
    let few = asked(SETUP.table_size, SIZE, SUBTREE);
    assert!(few < 5 * MIB, "{few}");
    assert_eq!(asked(SETUP.table_size, SIZE, SUBTREE / 4), few);
    // The control: a flat table for a sixteenth of it.
    assert!(asked(usize::MAX, SIZE / 16, SUBTREE) > 64 * MIB);
}
