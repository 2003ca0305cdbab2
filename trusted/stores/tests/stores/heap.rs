//! What the allocator promises beyond correctness.

use crate::rig::{MIB, PAGE, SETUP, Setup, Store, stop_of};

#[test]
fn every_small_size_fits_in_its_page_with_little_waste() {
    for page_size in (9..=26).map(|shift| 1 << shift) {
        let mut store = Store::open(Setup { page_size, frames: 2, ..SETUP });
        for size in (16..=40_000).step_by(16) {
            let block = store.alloc(size);
            let room = store.alloc_size(block);
            assert!(room >= size);
            assert!(size > page_size || block / page_size == (block + room - 1) / page_size);
            let as_many_to_a_page = size <= page_size && page_size / room == page_size / size;
            assert!(room <= size + size / 8 || as_many_to_a_page, "{size} takes {room}");
            store.free(block);
        }
        assert_eq!(store.counter("misses"), 0);
    }
}

#[test]
fn a_small_backing_can_be_used_nearly_in_full() {
    for (size, least) in [(16, 98), (1024, 98), (1030, 74), (5000, 90), (100_000, 92), (MIB, 75)] {
        let mut store = Store::open(Setup { backing_size: 4 * MIB, ..SETUP });
        let blocks: Vec<_> = std::iter::from_fn(|| store.try_alloc(size, 16, false)).collect();
        assert!(blocks.len() * size * 100 >= least * 4 * MIB, "{} of {size}", blocks.len());
        // Whatever was promised can be saved, and all of it comes back as one piece.
        for &block in &blocks {
            store.write(block + size - 1, &[1]);
        }
        for block in blocks {
            store.free(block);
        }
        assert!(store.try_alloc(4 * MIB - 16 * PAGE, 16, false).is_some());
    }
}

#[test]
fn an_absurd_request_is_refused_and_changes_nothing() {
    let mut store = Store::open(SETUP);
    for size in [1 << 41, 1 << 46, 1 << 63, usize::MAX - PAGE, usize::MAX] {
        assert_eq!(store.try_alloc(size, 16, true), None);
    }
    assert_eq!(store.counter("backing_bytes"), 0);
    let block = store.alloc(MIB);
    for huge in [1 << 45, 1 << 63, usize::MAX - PAGE, usize::MAX] {
        assert!(!store.resize(block, huge));
    }
    let small = store.alloc(16);
    assert!(!store.resize(small, usize::MAX));
    assert_eq!(store.try_alloc(16, 1 << 63, false), None);
}

#[test]
fn a_growing_store_asks_for_few_segments() {
    let mut store = Store::open(SETUP);
    (0..10_000).for_each(|_| _ = store.alloc(100_000));
    assert!(store.backing().len() <= 20);
}

#[test]
fn equal_arrays_do_not_share_entries_of_the_tlb() {
    for size in [MIB, 8 * MIB, 32 * MIB - 8, 64 * MIB] {
        let mut store = Store::open(SETUP);
        let entries = (0..64).map(|_| store.alloc(size) / PAGE % ringfort_abi::TLB_ENTRIES);
        assert_eq!(entries.collect::<std::collections::HashSet<_>>().len(), 64);
    }
}

#[test]
fn a_large_block_grows_and_shrinks_where_it_is() {
    let mut store = Store::open(SETUP);
    let [first, second, third] = [(); 3].map(|()| store.alloc(20 * PAGE));
    assert!(store.resize(third, 100 * MIB));
    assert!(!store.resize(first, 21 * PAGE));
    store.free(second);
    assert!(store.resize(first, 40 * PAGE));
    assert!(store.resize(first, 10 * PAGE));
    assert_eq!(store.alloc(30 * PAGE), first + 10 * PAGE);
}

#[test]
fn zeroed_pages_cost_no_miss_and_freed_ones_no_writeback() {
    let mut store = Store::open(SETUP);
    let [block, other] = [32, 500].map(|pages| store.try_alloc(pages * PAGE, 16, true).unwrap());
    assert_eq!(store.counter("misses"), 0);
    store.write(block, &vec![1; 32 * PAGE]);
    store.free(block);
    store.forbid_backing();
    assert!(store.read(other, 500 * PAGE) == vec![0; 500 * PAGE]);
    assert_eq!(store.try_alloc(32 * PAGE, 16, true), Some(block));
    assert_eq!(
        ["misses", "zero_fills", "writebacks"].map(|name| store.counter(name)),
        [532, 532, 0]
    );
}

#[test]
fn a_pin_that_outlives_its_block_still_serves_the_next() {
    let mut store = Store::open(SETUP);
    let [block, other] = [16, 500].map(|pages| store.alloc(pages * PAGE));
    let pin = store.pin(block / PAGE, true).unwrap();
    pin.write(0, b"old old");
    store.free(block);
    assert_eq!(store.try_alloc(16 * PAGE, 16, true), Some(block));
    pin.write(0, b"new");
    store.unpin(pin);
    store.read(other, 500 * PAGE);
    assert_eq!(store.read(block, 7), b"new\0\0\0\0");
}

#[test]
fn double_and_wild_frees_stop_the_program() {
    for size in [16, 1030, 5000, MIB] {
        let free_after = move |mistake: fn(&mut Store, usize) -> usize| {
            stop_of(move || {
                let mut store = Store::open(Setup { reserved: 64, ..SETUP });
                let [block, other] = [size; 2].map(|size| store.alloc(size));
                let block = mistake(&mut store, block);
                store.free(other);
                store.free(block);
            })
        };
        assert_eq!(free_after(|_, block| block), None);
        let mistakes: [fn(&mut Store, usize) -> usize; 5] = [
            |store, block| (store.free(block), block).1,
            |store, block| (store.join().free(block), block).1,
            |_, block| block + 8,
            |_, _| 16,
            |_, _| 1 << 47,
        ];
        for mistake in mistakes {
            assert!(free_after(mistake).unwrap().contains("already free or was never allocated"));
        }
    }
}
