//! The cache, beside an array of pages, above a runtime that others use too and that runs short.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringfort_base::{Page, PageRange, Pages};
use ringfort_pages::{Cache, DECAY_TICKS, Error, Fixed, Route, Supplier, Taken};

const SPAN: u64 = 400;
const MEMORY: usize = 150;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Is {
    Unmapped,
    Zero,
    Used,
    Freed,
    /// The program's, and not the cache's.
    Foreign,
}

struct Runtime(Vec<Is>);

impl Runtime {
    fn at(&mut self, range: PageRange) -> &mut [Is] {
        &mut self.0[range.start().0 as usize..range.end().0 as usize]
    }

    fn count(&self, kinds: &[Is]) -> Pages {
        Pages(self.0.iter().filter(|is| kinds.contains(is)).count() as u64)
    }

    fn turn(&mut self, range: PageRange, from: Is, to: Is) {
        self.at(range).iter_mut().filter(|is| **is == from).for_each(|is| *is = to);
    }
}

impl Supplier for Runtime {
    fn map(&mut self, range: PageRange) -> Result<(), Error> {
        if self.at(range).iter().any(|&is| is != Is::Unmapped) {
            return Err(Error::NoRoom);
        } else if self.0.iter().filter(|&&is| is != Is::Unmapped).count() + self.at(range).len()
            > MEMORY
        {
            return Err(Error::NoMemory);
        }
        self.at(range).fill(Is::Zero);
        Ok(())
    }

    fn unmap(&mut self, range: PageRange) -> Result<(), Error> {
        assert!(self.at(range).iter().all(|is| !matches!(is, Is::Used | Is::Foreign)));
        self.at(range).fill(Is::Unmapped);
        Ok(())
    }
}

type Tested = Cache<Runtime, Fixed<40>>;

fn range(start: u64, len: u64) -> PageRange {
    PageRange::at(Page(start), Pages(len))
}

fn cache(policy: &str) -> Tested {
    let runtime = Runtime(vec![Is::Unmapped; SPAN as usize]);
    let mut cache = Cache::new(range(0, SPAN), runtime, Fixed).unwrap();
    cache.follow(Route::Preload.parse(policy).unwrap(), Pages(SPAN));
    cache
}

fn start_using(cache: &mut Tested, taken: Taken) {
    cache.supplier().turn(taken.stale, Is::Freed, Is::Zero);
    assert!(cache.supplier().at(taken.range).iter().all(|&is| is == Is::Zero), "{taken:?}");
    assert!(taken.stale.is_empty() || taken.range.covers(taken.stale));
    cache.supplier().at(taken.range).fill(Is::Used);
}

fn step(cache: &mut Tested, kind: u8, range: PageRange) {
    match kind {
        0..4 => match cache.take(range.len()) {
            Ok(taken) => start_using(cache, taken),
            Err(Error::NoMemory) => assert_eq!(cache.ledger().kept, Pages::ZERO),
            Err(error) => assert_eq!(error, Error::NoRoom),
        },
        4..9 => {
            cache.supplier().turn(range, Is::Used, Is::Freed);
            cache.supplier().turn(range, Is::Foreign, Is::Freed);
            cache.give(range).unwrap();
        }
        9 => _ = cache.take_at(range).map(|taken| start_using(cache, taken)),
        10 => {
            cache.disown(range).unwrap();
            cache.supplier().turn(range, Is::Used, Is::Foreign);
        }
        11 => {
            cache.clear(range).unwrap();
            assert!(!cache.supplier().at(range).contains(&Is::Freed));
        }
        // Somebody maps a few pages, and does not say so.
        12 => cache.supplier().turn(range.first(Pages(3)), Is::Unmapped, Is::Foreign),
        13 if cache.supplier().map(range).is_ok() => {
            cache.adopt(range).unwrap();
            cache.supplier().at(range).fill(Is::Used);
        }
        _ => cache.tick(range.len().0 as u32 / 8),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_page_is_lost_shared_or_handed_out_with_old_data(
        policy in prop::sample::select(&["auto", "auto+lf=5%", "edmm", "edmm+lf=100K"]),
        steps in prop::collection::vec((0..15u8, 0..200u64, 1..40u64), 0..300),
    ) {
        let mut cache = cache(policy);
        for (kind, start, len) in steps {
            step(&mut cache, kind, range(start, len));
            let ledger = cache.ledger();
            prop_assert_eq!(ledger.live, cache.supplier().count(&[Is::Used]));
            prop_assert_eq!(ledger.kept, cache.supplier().count(&[Is::Freed, Is::Zero]));
            prop_assert!(ledger.kept <= cache.limit());
        }
    }
}

#[test]
fn the_lowest_pages_are_reused_and_the_highest_go_back() {
    let mut cache = cache("auto+lf=40K");
    step(&mut cache, 0, range(0, 30));
    step(&mut cache, 4, range(0, 30));
    assert_eq!(cache.take(Pages(12)), Ok(Taken { range: range(0, 12), stale: range(0, 10) }));
    let ledger = cache.ledger();
    assert_eq!([ledger.added, ledger.reused, ledger.removed], [32, 10, 20].map(Pages));
}

#[test]
fn each_page_decays_in_its_own_time() {
    let mut cache = cache("auto");
    step(&mut cache, 0, range(0, 30));
    step(&mut cache, 4, range(0, 10));
    cache.tick(1);
    step(&mut cache, 4, range(10, 20));
    for (ticks, kept) in [(DECAY_TICKS - 2, 30), (1, 20), (u32::MAX, 0)] {
        cache.tick(ticks);
        assert_eq!(cache.ledger().kept, Pages(kept));
    }
}

#[test]
fn a_range_outside_the_span_is_refused() {
    let mut cache = cache("auto");
    for bad in [range(SPAN - 1, 2), range(5, 0)] {
        for method in [Tested::give, Tested::disown, Tested::cede, Tested::vacate, Tested::clear] {
            assert_eq!(method(&mut cache, bad), Err(Error::BadRange));
        }
    }
    assert_eq!(cache.take(Pages(SPAN + 1)), Err(Error::NoRoom));
}
