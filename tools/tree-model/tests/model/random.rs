//! Random accesses beside what probability says, and prices beside arithmetic.

use std::num::NonZeroU64;

use ringfort_tree_model::{
    Counts, Error, Hardware, MEMORY_PAGES, Prices, Random, Scheme, Setting, Translation,
};

const ACCESSES: u64 = 40_000;

fn random(mib: u64) -> Random {
    let accesses = NonZeroU64::new(ACCESSES).unwrap();
    Random { accesses, ..Random::over(NonZeroU64::new(mib * 256).unwrap()) }
}

fn run(random: Random) -> Counts {
    random.run(Hardware::PAPER).unwrap()
}

#[track_caller]
fn about(count: u64, share: f64) {
    let found = count as f64 / ACCESSES as f64;
    assert!((found - share).abs() < 0.02, "{found} is not about {share}");
}

#[test]
fn a_quarter_of_512_mib_is_mounted_or_protected_at_a_time() {
    let counts = run(Random { write_percent: 0, ..random(512) });
    about(counts.reads, 1.0);
    about(counts.tally(Setting::Paper, Scheme::Mmt).mounts, 0.75);
    about(counts.tally(Setting::Paper, Scheme::Sgx).swaps, 0.75);
    assert_eq!(counts.writes, 0);
}

#[test]
fn all_of_128_mib_is() {
    let counts = run(random(128));
    about(counts.writes, 0.5);
    for tally in Scheme::ALL.map(|scheme| counts.tally(Setting::Paper, scheme)) {
        assert_eq!((tally.mounts, tally.swaps), (0, 0));
    }
}

#[test]
fn a_range_of_1_mib_hits_the_cache_and_the_tlb_as_their_sizes_say() {
    let counts = run(random(1));
    about(counts.reads, 15.0 / 16.0);
    about(counts.walks, 0.75);
}

#[test]
fn the_seed_decides_the_counts_and_memory_has_an_end() {
    assert_eq!(run(random(8)), run(random(8)));
    assert_ne!(run(random(8)), run(Random { seed: 2, ..random(8) }));
    about(run(random(MEMORY_PAGES / 256)).tally(Setting::FullSize, Scheme::Mmt).mounts, 1.5);
    assert!(matches!(random(MEMORY_PAGES / 256 + 1).run(Hardware::PAPER), Err(Error::TooLarge)));
}

#[test]
fn a_slowdown_is_the_counts_times_the_documented_prices() {
    let counts = run(random(512));
    let same = |found: f64, [time, base]: [u64; 2]| {
        assert!((found - time as f64 / base as f64).abs() < 1e-9, "{found}: {time} / {base}");
    };
    let base = |read| counts.instructions + counts.reads * (66 + read) + counts.writes * 10;
    for scheme in Scheme::ALL {
        let it = counts.tally(Setting::Paper, scheme);
        let at = |read, swap| {
            let parts = [it.nodes, it.tags, it.resealing, it.mounting];
            let added: u64 =
                parts.iter().map(|it| it.reads * read + it.writes * 10 + it.hashes * 20).sum();
            [base(read) + added + it.swaps * swap, base(read)]
        };
        let factor = Prices::PUBLISHED.slowdown(&counts, Setting::Paper, scheme).factor;
        same(factor.middle, at(65, 40_000));
        // Slow memory makes nodes dearer beside the program, and swaps cheaper.
        let (low, high) = if it.swaps == 0 { (38, 93) } else { (93, 38) };
        same(factor.low, at(low, 26_000));
        same(factor.high, at(high, 80_000));
    }
    let times = [Translation::TwoStage, Translation::Guarded].map(|translation| {
        let it = counts.walk_tally(translation);
        base(65) + it.entries * 2 + it.reads * (66 + 65)
    });
    same(Prices::PUBLISHED.walk_slowdown(&counts, Translation::TwoStage).middle, times);
}
