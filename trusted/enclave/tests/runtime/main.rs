//! The runtime on the host, over a simulated monitor.

mod cache;
mod hostile;
mod memory;
mod services;
mod sim;
mod storage;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..<_>::default()
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn no_calls_and_no_answers_make_the_runtime_fail(script in vec(any::<u8>(), 2000)) {
        sim::script::play(&script);
    }
}
