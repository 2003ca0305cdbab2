//! What the frame cache promises beyond correctness.

use crate::rig::{MIB, PAGE, SETUP, Setup, Store, numbers};

/// A store of which so many pages exist.
fn open(frames: usize, pages: usize, prefetch: u32) -> Store {
    Store::open(Setup { frames, prefetch, reserved: pages * PAGE, ..SETUP })
}

/// The misses that touching these pages causes.
fn misses(store: &mut Store, pages: impl IntoIterator<Item = usize>) -> usize {
    let before = store.counter("misses");
    pages.into_iter().for_each(|page| _ = store.touch(page));
    store.counter("misses") - before
}

/// The share of these pages, in per cent, whose frame follows that of the page before.
fn adjacent(store: &mut Store, pages: std::ops::Range<usize>) -> usize {
    let frames: Vec<_> = pages.map(|page| store.touch(page)).collect();
    frames.windows(2).filter(|pair| pair[0] + PAGE == pair[1]).count() * 100 / (frames.len() - 1)
}

#[test]
fn only_a_page_that_was_allocated_can_be_pinned() {
    let mut store = open(64, 10, 8);
    assert_eq!(misses(&mut store, 0..10), 10);
    for page in [10, 1 << 37, (1 << 38) - 1, 1 << 38, usize::MAX] {
        assert!(store.pin(page, true).is_none());
    }
}

#[test]
fn the_largest_pages_are_evicted_and_come_back() {
    let mut store = Store::open(Setup { page_size: 64 * MIB, frames: 2, ..SETUP });
    let block = store.alloc(129 * MIB);
    store.write(block + 64 * MIB - 2, b"edge");
    store.touch(2);
    assert_eq!(store.read(block + 64 * MIB - 2, 4), b"edge");
    assert!(store.counter("writebacks") > 0);
}

#[test]
fn nothing_is_evicted_while_a_frame_is_unused() {
    let mut store = open(500, 500 * 500, 0);
    // All of them have the same home.
    assert_eq!(misses(&mut store, (0..1000).map(|step| step % 500 * 500)), 500);
}

#[test]
fn pages_in_use_stay_while_others_pass_through() {
    let (mut store, mut below) = (open(1024, 1 << 16, 0), numbers(1));
    let hot: Vec<_> = (0..256).map(|_| below(1 << 16)).collect();
    let mut hot_misses = 0;
    for round in 0..200 {
        let missed = misses(&mut store, hot.clone());
        hot_misses += if round < 10 { 0 } else { missed };
        misses(&mut store, (0..100).map(|_| below(1 << 16)));
    }
    assert!(hot_misses < 20, "{hot_misses}");
}

#[test]
fn two_arrays_with_one_home_both_settle_in_an_aged_cache() {
    let (mut store, mut below) = (open(1024, 1 << 16, 8), numbers(2));
    misses(&mut store, (0..5000).map(|_| below(1 << 16)));
    let passes: Vec<_> = (0..30).map(|_| misses(&mut store, (0..300).chain(1024..1324))).collect();
    assert_eq!(passes.last(), Some(&0), "{passes:?}");
}

#[test]
fn neighbouring_pages_get_neighbouring_frames() {
    let (mut store, mut below) = (open(4096, 1 << 16, 8), numbers(3));
    misses(&mut store, (0..5000).map(|_| below(2000)));
    assert_eq!(adjacent(&mut store, 0..2000), 100);

    misses(&mut store, (0..20_000).map(|_| below(1 << 16)));
    let aged = adjacent(&mut store, 10_000..12_000);
    assert!(aged >= 90, "{aged}");
}

#[test]
fn runs_are_fetched_ahead_in_either_direction_and_side_by_side() {
    let (mut store, mut below) = (open(1024, 1 << 16, 8), numbers(4));
    let runs = (0..900).flat_map(|step| [step, 5000 - step, 7000 + step, 20_000 + below(40_000)]);
    let missed = misses(&mut store, runs);
    assert!(missed <= 4 * 900 + 3 * 8);
    assert!(store.counter("prefetches") >= 3 * 780);
}

#[test]
fn random_misses_fetch_nothing_ahead_even_if_objects_straddle() {
    let (mut store, mut below) = (open(1024, 1 << 20, 8), numbers(5));
    misses(&mut store, (0..3000).map(|_| below((1 << 20) - 1)).flat_map(|page| [page, page + 1]));
    assert_eq!(store.counter("prefetches"), 0);
}

#[test]
fn a_flush_saves_changed_pages_once_and_pinned_ones_each_time() {
    let mut store = open(64, 1000, 0);
    store.write(0, &vec![1; 4 * PAGE]);
    store.touch(5);
    let pin = store.pin(6, true).unwrap();
    for (offset, size, total) in [(PAGE + 1, PAGE, 2), (0, usize::MAX, 5), (0, 10 * PAGE, 6)] {
        store.flush(offset, size);
        assert_eq!(store.counter("writebacks"), total);
    }
    pin.write(0, b"later");
    store.unpin(pin);
    misses(&mut store, 100..1000);
    assert_eq!(store.read(6 * PAGE, 5), b"later");
    assert_eq!(store.read(0, 4), [1; 4]);
}
