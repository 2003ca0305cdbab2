//! What each policy costs, in events.

use ringfort_base::{Pages, Perm};
use ringfort_pages::{DECAY_TICKS, Error, Place, Usage};

use crate::enclave::{BASE, Enclave, pages};

/// `(eaug, eremove, aex, eexit)` for mapping, filling and unmapping 64 pages, twice.
fn churn(policy: &str) -> (u64, u64, u64, u64) {
    let enclave = Enclave::new(policy, 1000);
    for _ in 0..2 {
        let range = enclave.map(64);
        enclave.fill(range.pages(), 1);
        enclave.manager.unmap(range).unwrap();
    }
    let counts = enclave.machine.counts();
    (counts.eaug, counts.eremove, counts.aex, counts.eexit)
}

#[test]
fn each_optimisation_removes_the_crossings_that_it_should() {
    assert_eq!(churn("static"), (0, 0, 0, 0));
    assert_eq!(churn("edmm"), (128, 128, 128, 4));
    assert_eq!(churn("edmm+demand"), (128, 128, 256, 128 + 4));
    assert_eq!(churn("edmm+pre=96K"), (80, 80, 80, 4));
    assert_eq!(churn("edmm+batch"), (128, 128, 0, 2 + 4));
    assert_eq!(churn("edmm+demand=8"), (128, 128, 32, 32 + 4));
    assert_eq!(churn("edmm+lf=100%"), (64, 0, 64, 0));
    assert_eq!(churn("edmm+lf=2%"), (108, 88, 108, 4));
    assert_eq!(churn("edmm+pre=96K+batch+lf=1M"), (40, 0, 0, 1));
}

#[test]
fn a_window_goes_up_or_down_and_ends_with_its_mapping() {
    let enclave = Enclave::new("edmm+demand=8", 1000);
    let (first, second) = (enclave.map(20), enclave.map(20));
    enclave.fill(first.last(Pages(3)).pages(), 1);
    assert_eq!(enclave.resident(), 3);
    enclave.fill(second.pages().rev(), 1);
    assert_eq!((enclave.resident(), enclave.machine.counts().aex), (23, 2 * 4));

    let stack = enclave.manager.map(Place::Anywhere(Pages(20)), Perm::RW, Usage::Stack).unwrap();
    enclave.fill(stack.first(Pages(16)).pages().rev(), 1);
    assert_eq!((enclave.resident(), enclave.machine.counts().aex), (39, 2 * 6));
}

#[test]
fn a_large_reservation_costs_nothing_until_it_is_used() {
    for policy in ["edmm", "edmm+pre=1M+batch+lf=5%", "edmm+demand=8", "auto"] {
        let enclave = Enclave::new(policy, 1 << 29);
        let before = enclave.machine.counts();
        let terabyte = Place::Anywhere(Pages(1 << 28));
        let range = enclave.manager.map(terabyte, Perm::NONE, Usage::Ordinary).unwrap();
        assert_eq!(enclave.machine.counts(), before);
        enclave.manager.protect(range.first(Pages(4)), Perm::RW).unwrap();
        enclave.fill(range.first(Pages(4)).pages(), 1);
        assert_eq!(enclave.machine.counts().eaug, 4);
    }
}

#[test]
fn kept_pages_go_back_when_memory_runs_out() {
    let enclave = Enclave::new("edmm+batch+lf=100%", 1000);
    enclave.limit_memory(Some(100));
    let (first, _) = (enclave.map(60), enclave.map(10));
    enclave.manager.unmap(first).unwrap();
    assert_eq!(enclave.map(80), pages(70, 150));
    assert_eq!((enclave.manager.census().kept, enclave.resident()), (Pages::ZERO, 90));
}

#[test]
fn a_window_shrinks_to_the_faulting_page_when_memory_is_short() {
    let enclave = Enclave::new("edmm+demand=64", 1000);
    enclave.limit_memory(Some(10));
    let range = enclave.map(100);
    enclave.fill(range.first(Pages(10)).pages(), 1);
    assert_eq!(enclave.manager.census().live, Pages(10));
}

/// The exits that `auto` takes to fill a table of `len` pages, beside `other` pages of data.
fn exits_to_fill(len: u64, other: u64, order: impl Fn(u64) -> u64) -> u64 {
    let enclave = Enclave::new("auto", len + other);
    let table = enclave.map(len);
    enclave.fill(enclave.map(other).pages(), 1);
    let before = enclave.machine.counts().exits();
    enclave.fill((0..len).map(|n| table.start() + Pages(order(n))), 1);
    assert_eq!(enclave.resident(), len + other);
    enclave.machine.counts().exits() - before
}

#[test]
fn auto_takes_fewer_exits_than_there_are_pages_to_fill_memory_in_any_order() {
    const LEN: u64 = 1 << 13;
    let scattered = |n| (n * n * 2 + n) * 40_503 % LEN;
    let gains = [
        exits_to_fill(LEN, 1, |n| n),
        exits_to_fill(LEN, 1, |n| LEN - 1 - n),
        exits_to_fill(LEN, 1, |n| n * 3 % LEN),
        exits_to_fill(LEN, 8 * LEN, scattered),
        exits_to_fill(LEN, 1, scattered),
    ]
    .map(|exits| LEN as f64 / exits as f64);
    let least = [80.0, 80.0, 5.0, 5.0, 1.4];
    assert!(gains.iter().zip(least).all(|(&gain, least)| gain > least), "{gains:?}");
}

#[test]
fn auto_does_not_mistake_a_sparse_table_for_a_dense_one() {
    for stride in [16, 64, 256, 512] {
        let enclave = Enclave::new("auto", 1 << 16);
        let range = enclave.map(200 * stride / 4 + 2000);
        let table = range.from_page(BASE + Pages(2000));
        enclave.fill(range.first(Pages(2000)).pages(), 1);
        enclave.fill(table.pages().step_by(stride as usize), 1);
        assert!(enclave.resident() <= 2000 + 2 * 509 + 50, "{}", enclave.resident());
    }
}

#[test]
fn auto_commits_small_mappings_early_only_while_the_program_fills_them() {
    let enclave = Enclave::new("auto", 1 << 16);
    for _ in 0..100 {
        enclave.fill(enclave.map(64).pages(), 1);
    }
    assert!(enclave.machine.counts().exits() < 3 * 100);
    for _ in 0..200 {
        enclave.fill(enclave.map(64).pages().take(1), 1);
    }
    assert!(enclave.resident() < 6400 + 1200);
}

#[test]
fn auto_gives_back_kept_pages_when_they_have_gone_unused() {
    let enclave = Enclave::new("auto", 1000);
    let (freed, discarded) = (enclave.map(100), enclave.map(100));
    enclave.fill(pages(0, 200).pages(), 1);
    enclave.manager.unmap(freed).unwrap();
    enclave.manager.discard(discarded).unwrap();
    enclave.fill(pages(150, 160).pages(), 2);
    enclave.ticks(DECAY_TICKS - 1);
    assert_eq!(enclave.resident(), 200);
    enclave.ticks(1);
    assert_eq!(enclave.resident(), 10);
    assert_eq!(enclave.load(BASE + Pages(155)), Ok(2));
}

#[test]
fn auto_does_not_let_kept_pages_raise_the_peak_far() {
    let enclave = Enclave::new("auto", 1 << 16);
    for len in 4000..4008 {
        let (range, _) = (enclave.map(len), enclave.manager.reserve(Place::Anywhere(Pages(1))));
        enclave.fill(range.pages(), 1);
        enclave.manager.unmap(range).unwrap();
    }
    let peak = enclave.machine.with_kernel(ringfort_sgx_model::Kernel::take_peak);
    assert!(peak < Pages(5600), "{peak:?}");
}

#[test]
fn auto_wagers_no_more_than_an_eighth_of_its_data_on_a_thin_table() {
    const DATA: u64 = 1 << 14;
    const TOUCHED: u64 = 1000;
    let enclave = Enclave::new("auto", 1 << 16);
    enclave.fill(enclave.map(DATA).pages(), 1);
    let table = enclave.map(16 * TOUCHED);
    enclave.fill(table.pages().step_by(16), 1);
    let waste = enclave.resident() - DATA - TOUCHED;
    assert!(waste > 0 && waste <= enclave.resident() / 8, "{waste}");
}

#[test]
fn a_large_file_does_not_let_auto_keep_more() {
    let enclave = Enclave::new("auto", 1 << 17);
    enclave.manager.map(Place::Anywhere(Pages(50_000)), Perm::READ, Usage::Filled).unwrap();
    for len in 4000..4008 {
        let (range, _) = (enclave.map(len), enclave.manager.reserve(Place::Anywhere(Pages(1))));
        enclave.fill(range.pages(), 1);
        enclave.manager.unmap(range).unwrap();
    }
    assert!(enclave.resident() < 55_600, "{}", enclave.resident());
}

#[test]
fn a_populated_range_keeps_its_data_and_does_not_fault() {
    let enclave = Enclave::new("edmm+demand", 1000);
    let (range, _) = (enclave.map(100), enclave.map(100));
    enclave.fill(pages(50, 51).pages(), 7);
    assert_eq!(enclave.manager.populate(pages(90, 110)), Err(Error::NotMapped));
    enclave.manager.populate(range).unwrap();
    let exits = enclave.machine.counts().exits();
    let sum: u16 = range.pages().map(|page| enclave.load(page).unwrap()).sum();
    assert_eq!((sum, enclave.resident(), enclave.machine.counts().exits()), (7, 100, exits));

    enclave.manager.protect(range, Perm::NONE).unwrap();
    assert_eq!(enclave.manager.populate(range), Err(Error::Forbidden));
}
