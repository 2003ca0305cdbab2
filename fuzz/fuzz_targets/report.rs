//! No bytes panic the verifier, and the only reports that verify are those that the monitor signed.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use ringfort_attest::{Accept, Device, Enclave, Expected, Report, Secret, Signer};

const SAMPLES: [&[u8]; 3] = [
    include_bytes!("../seeds/report/enclave"),
    include_bytes!("../seeds/report/host"),
    include_bytes!("../seeds/report/owned"),
];

static EXPECTED: LazyLock<Expected> = LazyLock::new(|| {
    let accept = |seed| {
        let signer = Signer::new(&Secret::new([seed; 32])).public_key();
        Accept { signer, oldest: 0, measurement: None }
    };
    let enclave = SAMPLES[0][181..].first_chunk().expect("the enclave follows the certificate");
    Expected {
        device: Device::new(Secret::new([1; 32])).public_key(),
        monitor: accept(2),
        runtime: accept(3),
        program: Enclave::from_bytes(enclave).program,
        nonce: [4; 32],
    }
});

fuzz_target!(|report: &[u8]| {
    assert_eq!(Report::verify(report, &EXPECTED).is_ok(), SAMPLES.contains(&report));
});
