//! Many threads in one small cache.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use crate::rig::{PAGE, SETUP, Setup, Store, TABLES, numbers};

const THREADS: usize = 10;

fn rounds() -> usize {
    if std::env::var_os("RINGFORT_FULL_TESTS").is_some() { 300_000 } else { 4000 }
}

/// Each thread counts in its own word of every page, and keeps its share of the frames pinned.
#[test]
fn no_write_is_lost_when_threads_share_pages_and_pin_all_that_they_may() {
    TABLES.into_iter().for_each(share_pages);
}

fn share_pages(table_size: usize) {
    const PAGES: usize = 100;
    let mut store = Store::open(Setup { frames: 32, prefetch: 8, table_size, ..SETUP });
    let share = store.layout().frames / THREADS;
    assert_eq!(share * THREADS, store.layout().frames);
    let first = store.try_alloc(PAGES * PAGE, 16, true).unwrap() / PAGE;
    let count = |id: usize| {
        let (mut store, mut below) = (store.join(), numbers(id as u64));
        let (mut counts, mut held, mut page) = ([0_u64; PAGES], VecDeque::new(), 0);
        for _ in 0..rounds() {
            page = if below(4) == 0 { below(PAGES) } else { (page + 1) % PAGES };
            if held.len() == share {
                store.unpin(held.pop_front().unwrap());
            }
            let write = below(2) == 0;
            let pin = store.pin(first + page, write).unwrap();
            assert_eq!(pin.read(8 * id, 8), counts[page].to_le_bytes());
            if below(100) == 0 {
                store.flush(0, usize::MAX);
            }
            if write {
                counts[page] += 1;
                pin.write(8 * id, &counts[page].to_le_bytes());
            }
            held.push_back(pin);
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|id| drop(scope.spawn(move || count(id)))));
    assert!(store.counter("writebacks") > rounds());
}

/// Allocates a block, and frees one that any thread has left in the pool.
pub fn trade(
    store: &mut Store,
    pool: &Mutex<Vec<(usize, usize, u8)>>,
    below: &mut impl FnMut(usize) -> usize,
) {
    let most = [100, 100, 2000, 9000, 70_000][below(5)];
    let (size, byte, zeroed) = (1 + below(most), below(256) as u8, below(2) == 0);
    let block = store.try_alloc(size, 16, zeroed).unwrap();
    assert!(!zeroed || store.read(block, size) == vec![0; size]);
    store.write(block, &vec![byte; size]);
    let mut pool = pool.lock().unwrap();
    pool.push((block, size, byte));
    if pool.len() > 200 {
        let (block, size, byte) = pool.swap_remove(below(200));
        drop(pool);
        assert!(store.read(block, size) == vec![byte; size]);
        store.free(block);
    }
}

#[test]
fn threads_free_each_others_blocks() {
    for (page_size, table_size) in [PAGE, PAGE, 4 * PAGE].into_iter().zip(TABLES) {
        let mut store =
            Store::open(Setup { page_size, frames: 32, prefetch: 8, table_size, ..SETUP });
        let pool = Mutex::default();
        let work = |id: usize| {
            let (mut store, mut below) = (store.join(), numbers(id as u64));
            (0..rounds() / 2).for_each(|_| trade(&mut store, &pool, &mut below));
            store.exit();
        };
        thread::scope(|scope| (0..THREADS).for_each(|id| drop(scope.spawn(move || work(id)))));
        pool.into_inner().unwrap().into_iter().for_each(|(block, ..)| store.free(block));
        assert_eq!(store.counter("allocated_bytes"), 0);
    }
}

#[test]
fn a_child_forked_among_busy_threads_can_use_every_frame_and_block() {
    TABLES.into_iter().for_each(fork_among_threads);
}

fn fork_among_threads(table_size: usize) {
    let mut store = Store::open(Setup { frames: 32, prefetch: 8, table_size, ..SETUP });
    let kept = store.alloc(64 * PAGE);
    store.write(kept, &vec![7; 64 * PAGE]);
    let (pool, done, parent) = (Mutex::default(), AtomicBool::new(false), store.join());
    let work = |id: usize| {
        let (mut store, mut below) = (parent.join(), numbers(id as u64));
        let _never_unpinned = store.pin(kept / PAGE + id, true);
        while !done.load(Relaxed) {
            trade(&mut store, &pool, &mut below);
        }
    };
    let child = |store: &mut Store| {
        let (pool, mut below) = (Mutex::default(), numbers(0));
        (0..50).for_each(|_| trade(store, &pool, &mut below));
        let pages = (64 - store.layout().frames..64).map(|page| kept / PAGE + page);
        pages.flat_map(|page| store.pin(page, false).unwrap().read(0, 1)).collect()
    };
    let results: Vec<_> = thread::scope(|scope| {
        (0..3).for_each(|id| drop(scope.spawn(move || work(id))));
        let results = (0..10).map(|_| store.in_child(child)).collect();
        done.store(true, Relaxed);
        results
    });
    assert_eq!(results, vec![Some(vec![7; 30]); 10]);
}
