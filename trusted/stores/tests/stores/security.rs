//! What a host that reads and changes the backing memory can do.

use std::collections::HashSet;

use ringfort_abi::store::{CIPHER_AEGIS, CIPHER_AES_GCM};

use crate::rig::{PAGE, SETUP, Setup, Store, TABLES, stop_of};

const CIPHERS: &[u32] =
    if cfg!(feature = "fixed-cpu") { &[CIPHER_AEGIS] } else { &[CIPHER_AEGIS, CIPHER_AES_GCM] };
const PAGES: usize = 32;
const TAG: usize = 16;
const SECRET: &[u8; 16] = b"attack at dawn! ";

/// Each cipher, with the counts in the flat table and in the tree.
fn setups() -> impl Iterator<Item = Setup> {
    CIPHERS.iter().flat_map(|&cipher| {
        [SETUP.table_size, 0].map(|table_size| Setup { cipher, table_size, ..SETUP })
    })
}

/// A store with one block, at offset zero. Its last pages serve to push the others out.
fn open(setup: Setup) -> Store {
    let mut store = Store::open(Setup { frames: 4, ..setup });
    assert_eq!(store.alloc(PAGES * PAGE), 0);
    store
}

fn evict(store: &mut Store) {
    for first in [16, 19, 22, 25, 28] {
        let pins = [0, 1, 2].map(|page| store.pin(first + page, false).unwrap());
        for pin in pins {
            store.unpin(pin);
        }
    }
}

/// Writes the secret all over a page, and has it sealed.
fn seal(store: &mut Store, page: usize) {
    store.write(page * PAGE, &SECRET.repeat(PAGE / SECRET.len()));
    evict(store);
}

/// A page's ciphertext and tag in the backing.
fn parts(store: &mut Store, page: usize) -> (&mut [u8], &mut [u8]) {
    let segment = store.backing().swap_remove(0);
    let (data, tags) = segment.split_at_mut(segment.len() / (PAGE + TAG) * PAGE);
    (&mut data[page * PAGE..][..PAGE], &mut tags[page * TAG..][..TAG])
}

fn record(store: &mut Store, page: usize) -> (Vec<u8>, Vec<u8>) {
    let (data, tag) = parts(store, page);
    (data.to_vec(), tag.to_vec())
}

fn plant(store: &mut Store, page: usize, recorded: &(Vec<u8>, Vec<u8>)) {
    let (data, tag) = parts(store, page);
    data.copy_from_slice(&recorded.0);
    tag.copy_from_slice(&recorded.1);
}

/// The host acts on page 0. It must be caught, and must not be when it only pretends.
fn is_caught(attack: fn(&mut Store, bool)) {
    for (setup, really) in setups().flat_map(|setup| [(setup, true), (setup, false)]) {
        let stop = stop_of(move || {
            let mut store = open(setup);
            seal(&mut store, 0);
            seal(&mut store, 1);
            attack(&mut store, really);
            assert_eq!(store.read(0, SECRET.len()), SECRET);
        });
        assert_eq!(stop.is_some(), really, "{setup:?}: {stop:?}");
        assert!(stop.is_none_or(|message| message.contains("integrity")));
    }
}

#[test]
fn a_flipped_bit_of_a_page_is_caught() {
    is_caught(|store, really| parts(store, 0).0[0] ^= u8::from(really));
    is_caught(|store, really| parts(store, 0).0[PAGE - 1] ^= u8::from(really) << 7);
}

#[test]
fn a_flipped_bit_of_a_tag_is_caught() {
    is_caught(|store, really| parts(store, 0).1[TAG - 1] ^= u8::from(really));
}

/// The two have the same plaintext and the same version.
#[test]
fn two_swapped_pages_are_caught() {
    is_caught(|store, really| {
        let pages = [record(store, 0), record(store, 1)];
        plant(store, 0, &pages[usize::from(really)]);
        plant(store, 1, &pages[usize::from(!really)]);
    });
}

#[test]
fn a_replayed_page_is_caught() {
    is_caught(|store, really| {
        let old = record(store, 0);
        seal(store, 0);
        let new = record(store, 0);
        plant(store, 0, if really { &old } else { &new });
    });
}

#[test]
fn the_whole_backing_replayed_is_caught_though_small_counters_have_come_round() {
    is_caught(|store, really| {
        let old: Vec<_> = store.backing().iter().map(|piece| piece.to_vec()).collect();
        (0..63).for_each(|_| seal(store, 0));
        assert_eq!(store.read(PAGE, SECRET.len()), SECRET);
        if really {
            store.backing().into_iter().zip(old).for_each(|(to, old)| to.copy_from_slice(&old));
        }
    });
}

#[test]
fn a_page_replayed_alone_is_caught_though_its_small_counter_has_come_round() {
    is_caught(|store, really| {
        let old = record(store, 0);
        (0..63).for_each(|_| seal(store, 0));
        if really {
            plant(store, 0, &old);
        }
    });
}

#[test]
fn a_page_cannot_be_passed_off_as_freed() {
    is_caught(|store, really| {
        store.free(0);
        let freed = record(store, 0);
        assert_eq!(store.alloc(PAGES * PAGE), 0);
        seal(store, 0);
        if really {
            plant(store, 0, &freed);
        }
    });
}

#[test]
fn a_page_replayed_from_before_it_was_freed_is_caught() {
    is_caught(|store, really| {
        let old = record(store, 0);
        store.free(0);
        assert_eq!(store.alloc(PAGES * PAGE), 0);
        seal(store, 0);
        let new = record(store, 0);
        plant(store, 0, if really { &old } else { &new });
    });
}

#[test]
fn a_page_from_a_forked_child_is_caught() {
    is_caught(|store, really| {
        let mut childs = store
            .in_child(|store| {
                seal(store, 0);
                <[_; 2]>::from(record(store, 0)).concat()
            })
            .unwrap();
        let tag = childs.split_off(PAGE);
        seal(store, 0);
        if really {
            plant(store, 0, &(childs, tag));
        }
    });
}

#[test]
fn a_page_wiped_to_zeros_is_caught() {
    is_caught(|store, really| {
        if really {
            store.backing()[0].fill(0);
        }
    });
}

#[test]
fn the_backing_holds_no_plaintext() {
    let holds_secret = |bytes: &[u8]| bytes.windows(8).any(|window| window == &SECRET[..8]);
    for setup in setups() {
        let mut store = open(setup);
        (0..8).for_each(|page| seal(&mut store, page));
        store.write(8 * PAGE, SECRET);
        store.flush(0, usize::MAX);
        assert_eq!(store.counter("writebacks"), 9);
        assert!((0..9).all(|page| parts(&mut store, page).0 != [0; PAGE]));
        assert!(!holds_secret(&store.backing().concat()));
        // The control: the search finds the secret where it is allowed to be.
        assert!(holds_secret(&store.trusted()));
    }
}

/// Seals one plaintext again and again, in a process, its children and theirs, and returns how
/// each ciphertext starts. Two are the same exactly if a key met a nonce twice.
fn sealings(store: &mut Store, forks: usize) -> Vec<u8> {
    let mut starts = Vec::new();
    for round in 0..4 {
        for _ in 0..if forks > 0 { round.min(2) } else { 0 } {
            let child = store.in_child(|store| {
                assert_eq!(store.read(0, SECRET.len()), SECRET);
                sealings(store, forks - 1)
            });
            starts.extend(child.unwrap());
        }
        if round == 2 {
            store.free(0);
            assert_eq!(store.try_alloc(PAGES * PAGE, 16, true), Some(0));
        }
        for page in 0..3 {
            seal(store, page);
            starts.extend(&parts(store, page).0[..16]);
        }
    }
    starts
}

#[test]
fn no_nonce_repeats_under_one_key_across_free_and_fork() {
    let repeats = |setup, forks| {
        let starts = sealings(&mut open(setup), forks);
        starts.len() / 16 - starts.chunks(16).collect::<HashSet<_>>().len()
    };
    for setup in setups() {
        assert_eq!(repeats(setup, 2), 0);
        // The control: if a child is given its parent's key, the repeats are seen.
        assert_eq!(repeats(Setup { bad_random: true, ..setup }, 0), 0);
        assert_ne!(repeats(Setup { bad_random: true, ..setup }, 1), 0);
    }
}

#[test]
fn a_grandchild_reads_what_each_ancestor_sealed() {
    for table_size in TABLES {
        let mut store = open(Setup { table_size, ..SETUP });
        seal(&mut store, 0);
        let read = store.in_child(|store| {
            seal(store, 1);
            store.in_child(|store| store.read(0, 2 * PAGE)).unwrap()
        });
        assert_eq!(read, Some(SECRET.repeat(2 * PAGE / SECRET.len())));
        assert_eq!(store.read(PAGE, 16), [0; 16]);
    }
}
