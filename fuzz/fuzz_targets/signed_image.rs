//! No bytes panic the first stage, and the only monitor that boots is the one that was signed.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_attest::{Device, Header, Role, Secret, Signer};

const SAMPLE: &[u8] = include_bytes!("../seeds/signed_image/monitor");

fuzz_target!(|image: &[u8]| {
    let signer = Signer::new(&Secret::new([2; 32])).public_key();
    let booted = Device::new(Secret::new([1; 32])).boot(image, &signer);
    let code = booted.ok().map(|booted| booted.code());
    assert_eq!(code, image.starts_with(SAMPLE).then(|| &SAMPLE[Header::LEN..]));

    if let Ok(payload) = Header::verify(image, Role::Runtime).and_then(|it| it.payload(image)) {
        assert!(image[Header::LEN..].starts_with(payload));
    }
});
