//! No bytes panic the reader of an owner's manifest, and only the one that was signed verifies.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_attest::Manifest;

const SAMPLE: &[u8] = include_bytes!("../seeds/manifest/version-1");

fuzz_target!(|bytes: &[u8]| {
    assert_eq!(Manifest::verify(bytes).is_ok(), bytes == SAMPLE);
});
