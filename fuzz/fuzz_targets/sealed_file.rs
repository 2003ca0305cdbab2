//! No file panics the vault, and whatever it reads of a changed sample is what the sample held.

#![no_main]

mod vault;

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use ringfort_vault::BLOCK;

/// The contents of every seed.
static EXPECTED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let sample = include_bytes!("../../trusted/vault/tests/samples/version-1-aegis.sealed");
    let mut vault = vault::open(sample).expect("the sample opens");
    let mut contents = vec![0; vault::index(vault.size())];
    vault.read(0, &mut contents).expect("the sample is intact");
    contents
});

fuzz_target!(|file: &[u8]| {
    let Ok(mut vault) = vault::open(file) else { return };
    assert_eq!(vault.size(), EXPECTED.len() as u64);
    let mut found = [0; BLOCK];
    for (offset, expected) in (0..).step_by(BLOCK).zip(EXPECTED.chunks(BLOCK)) {
        let Ok(count) = vault.read(offset, &mut found) else { return };
        assert!(found[..count] == *expected);
    }
    vault::check_write(vault, 4095);
});
