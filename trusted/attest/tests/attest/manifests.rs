//! An owner's manifest. A separate implementation made the sample, so never write it again.

use ringfort_attest::{Enclave, Error, Format, Manifest, Measurement, Report};

use crate::world::{NONCE, World, signer};

const SAMPLE: &[u8] = include_bytes!("../samples/version-1.manifest");

#[test]
fn a_manifest_is_written_and_read_as_the_sample_and_names_one_program() {
    let (program, manifest) =
        (World::sample().program.measure(), Manifest::verify(SAMPLE).unwrap());
    assert_eq!(signer(6).sign_manifest(program), SAMPLE);
    assert_eq!(manifest.owner_of(program), Ok(signer(6).public_key()));
    assert_eq!(manifest.owner_of(Measurement([1; 32])), Err(Error::Program));
}

#[test]
fn a_manifest_that_is_changed_cut_extended_or_unsigned_is_refused() {
    for at in 0..SAMPLE.len() {
        let mut changed = SAMPLE.to_vec();
        changed[at] ^= 1;
        assert!(Manifest::verify(&changed).is_err() && Manifest::verify(&SAMPLE[..at]).is_err());
    }
    assert_eq!(Manifest::verify(&[SAMPLE, &[0]].concat()), Err(Error::Malformed(Format::Manifest)));
    // Without its signature, and then without its owner too.
    for kept in [74, 42] {
        let mut unsigned = SAMPLE.to_vec();
        unsigned[kept..].fill(0);
        assert_eq!(Manifest::verify(&unsigned), Err(Error::Signature(Format::Manifest)));
    }
}

#[test]
fn the_owner_is_in_reports_and_not_in_sealing_keys() {
    let (world, keys) = (World::sample(), World::sample().keys());
    let owned = Enclave { owner: Some(signer(6).public_key()), ..world.enclave() };
    let report = Report::verify(&keys.report(&owned, &NONCE, None), &world.expected()).unwrap();
    assert_eq!(report.enclave, owned);
    let versions = keys.versions(&owned);
    let key = keys.sealing_key(&owned, versions).map(|key| *key.expose());
    assert_eq!(key, world.sealing_key(versions));
}
