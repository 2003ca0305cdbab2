//! A measurement names exactly one set of pages.

use proptest::prelude::*;
use ringfort_attest::{Enclave, Measurer};
use ringfort_base::{Page, Perm};

use crate::world::{Code, RX, seeded};

fn code() -> impl Strategy<Value = Code> {
    let perm = (0..8u8).prop_map(Perm::from_bits_truncate);
    let page = ((0..=Page::LIMIT.0).prop_map(Page), perm, 0..3u8);
    (prop::collection::vec(page, 1..6), any::<u64>())
        .prop_map(|(pages, entry)| Code { pages, entry })
}

#[test]
fn every_byte_of_a_page_counts() {
    let measure = |contents: &[u8; 4096]| {
        let mut measurer = Measurer::new();
        measurer.page(4096, RX, contents);
        measurer.finish(0).0
    };
    let mut seen = std::collections::HashSet::from([measure(&[0; 4096])]);
    for at in 0..4096 {
        let mut contents = [0; 4096];
        contents[at] = 1;
        assert!(seen.insert(measure(&contents)), "byte {at}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// Penglai's monitor left permissions out of its measurement.
    #[test]
    fn measurements_are_equal_exactly_when_the_code_is(
        code in code(), edit in 0..7, at: prop::sample::Index, bit in 0..64u32,
    ) {
        let (mut edited, at) = (code.clone(), at.index(code.pages.len()));
        match edit {
            0 => edited.pages[at].0.0 ^= 1 << (bit % 52),
            1 => edited.pages[at].1 ^= Perm::from_bits_truncate(1 << (bit % 3)),
            2 => edited.pages[at].2 ^= 1 << (bit % 8),
            3 => edited.entry ^= 1 << bit,
            4 => edited.pages.swap(0, at),
            5 => edited.pages.truncate(at),
            _ => edited.pages.push((Page(bit.into()), Perm::NONE, 0)),
        }
        prop_assert_eq!(edited.measure() == code.measure(), edited == code);
    }

    #[test]
    fn a_monitor_that_stores_its_state_and_skips_zeros_agrees_with_a_plain_pass(code in code()) {
        let mut stored = Measurer::new().to_bytes();
        for &(page, perm, fill) in &code.pages {
            let mut measurer = Measurer::from_bytes(stored);
            match fill {
                0 => measurer.zero_page(page.address(), perm),
                _ => measurer.page(page.address(), perm, &[fill; 4096]),
            }
            stored = measurer.to_bytes();
        }
        prop_assert_eq!(Measurer::from_bytes(stored).finish(code.entry), code.measure());
    }

    #[test]
    fn a_stored_enclave_loses_nothing(bytes: [u8; Enclave::LEN]) {
        prop_assert_eq!(Enclave::from_bytes(&bytes).to_bytes(), bytes);
    }
}
