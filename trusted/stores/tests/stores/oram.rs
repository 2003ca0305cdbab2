//! `oram` as a store. Its own crate tests what it hides.

use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use crate::rig::{MIB, PAGE, SETUP, Setup, Store, numbers, stop_of};
use crate::threads::trade;

fn setup(settings: &'static CStr, page_size: usize) -> Setup {
    Setup { oram: Some(settings), page_size, ..SETUP }
}

#[test]
fn blocks_hold_what_plain_memory_would_while_the_store_grows() {
    for (settings, page_size, stacked) in [
        (c"circuit", 64, false),
        (c"circuit", PAGE, true),
        (c"circuit 100", 1 << 16, false),
        (c"path", 512, false),
        (c"path", 256, true),
    ] {
        let mut store = Store::open(Setup { reserved: 100, stacked, ..setup(settings, page_size) });
        let (mut blocks, mut below) = (Vec::<(usize, Vec<u8>)>::new(), numbers(1));
        for round in 0..60 {
            let most = [20, 300, 9000, 40_000][round % 4];
            let mut bytes = vec![0; 1 + below(most)];
            let block = store.try_alloc(bytes.len(), 16, true).unwrap();
            let from = below(bytes.len());
            bytes[from..].fill_with(|| below(256) as u8);
            store.write(block + from, &bytes[from..]);
            blocks.push((block, bytes));
            if below(2) == 0 {
                let (block, bytes) = blocks.swap_remove(below(blocks.len()));
                assert!(store.read(block, bytes.len()) == bytes);
                store.free(block);
            }
        }
        assert!(blocks.iter().all(|(block, bytes)| store.read(*block, bytes.len()) == *bytes));
        assert_eq!(store.read(0, 100), [0; 100]);
        assert_eq!(store.backing().is_empty(), !stacked);
    }
}

#[test]
fn a_copy_of_a_block_is_one_access_even_after_small_blocks_were_zeroed() {
    let mut store = Store::open(setup(c"circuit", PAGE));
    for size in (16..10_000).step_by(112) {
        store.try_alloc(size, 16, true).unwrap();
    }
    let (block, before) = (store.alloc(16 * PAGE), store.counter("accesses"));
    store.write(block, &[7; PAGE]);
    assert_eq!(store.read(block, PAGE), [7; PAGE]);
    assert_eq!(store.read(block + 64, 64), [7; 64]);
    assert_eq!(store.counter("accesses") - before, 3);
}

#[test]
fn its_count_of_trusted_memory_is_what_the_host_gave() {
    let mut store = Store::open(setup(c"circuit", PAGE));
    store.alloc(16 * MIB);
    let counted = store.counter("trusted_bytes");
    assert!((64 * MIB..66 * MIB).contains(&counted));
    assert!((counted..counted + MIB / 2).contains(&store.trusted_bytes()));
}

#[test]
fn an_absurd_request_is_refused_and_changes_nothing() {
    let mut store =
        Store::open(Setup { stacked: true, backing_size: MIB, ..setup(c"circuit", PAGE) });
    let block = store.alloc(100);
    store.write(block, b"kept");
    let before = store.trusted_bytes();
    for size in [16 * MIB, 1 << 40, 1 << 46, usize::MAX] {
        assert_eq!(store.try_alloc(size, 16, true), None);
    }
    assert_eq!((store.read(block, 4), store.trusted_bytes()), (b"kept".into(), before));
}

/// Circuit ORAM needs a second slot too seldom to wait for. Its own crate forces that.
#[test]
fn a_stash_that_overflows_stops_the_program() {
    let stop = |settings| {
        stop_of(move || {
            let mut store = Store::open(setup(settings, 64));
            let block = store.alloc(9 << 13);
            (0..20).for_each(|_| store.write(block, &vec![1; 9 << 13]));
        })
    };
    assert!(stop(c"path 1").unwrap().contains("the stash overflowed"));
    assert_eq!(stop(c"path"), None);
}

#[test]
fn threads_lose_no_write_to_a_block_that_they_share() {
    const THREADS: usize = 4;
    let mut store = Store::open(setup(c"circuit", 512));
    let (shared, pool) = (store.try_alloc(512, 16, true).unwrap(), Mutex::default());
    let work = |id: usize| {
        let (mut store, mut below) = (store.join(), numbers(id as u64));
        for count in 0..100_u8 {
            assert_eq!(store.read(shared + id, 1), [count]);
            store.write(shared + id, &[count + 1]);
            trade(&mut store, &pool, &mut below);
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|id| drop(scope.spawn(move || work(id)))));
    assert_eq!(store.read(shared, THREADS), [100; THREADS]);
}

#[test]
fn a_child_forked_among_busy_threads_has_its_own_copy() {
    let mut store = Store::open(setup(c"circuit", 512));
    let (block, done, parent) = (store.alloc(PAGE), AtomicBool::new(false), store.join());
    store.write(block, &[7; PAGE]);
    let child = |store: &mut Store| {
        store.write(block, &[8]);
        store.read(block, 2)
    };
    let results: Vec<_> = thread::scope(|scope| {
        scope.spawn(|| {
            let mut store = parent.join();
            while !done.load(Relaxed) {
                assert_eq!(store.read(block, PAGE), [7; PAGE]);
                thread::yield_now();
            }
        });
        let results = (0..10).map(|_| store.in_child(child)).collect();
        done.store(true, Relaxed);
        results
    });
    assert_eq!(results, vec![Some(vec![8, 7]); 10]);
}

/// Where blocks come to lie in the store beneath depends on their leaves alone.
#[test]
fn a_forked_child_draws_other_leaves_than_its_parent() {
    let are_alike = |bad_random| {
        let mut store = Store::open(Setup { stacked: true, bad_random, ..setup(c"circuit", 64) });
        let block = store.alloc(PAGE);
        let layout = |store: &mut Store| {
            store.write(block, &(0..PAGE).map(|at| (at / 64) as u8).collect::<Vec<_>>());
            store.backing().concat()
        };
        store.in_child(layout).unwrap() == layout(&mut store)
    };
    assert!(!are_alike(false));
    assert!(are_alike(true), "the control: the child is given its parent's key");
}
