//! Signed images, the first stage and its handoff.

use ringfort_attest::{Error, Format, Header, MonitorKeys, Role, Secret};

use crate::world::{World, flips, signer};

#[test]
fn a_monitor_with_any_bit_changed_does_not_boot() {
    let world = World::sample();
    let image = world.monitor_image();
    assert!(world.boot(&image).is_ok());
    for (bit, changed) in flips(&image).enumerate() {
        let error = world.boot(&changed).err().unwrap();
        match bit / 8 {
            0..8 => assert_eq!(error, Error::Magic(Format::Image)),
            8..10 => assert!(matches!(error, Error::Unsupported(Format::Image, _))),
            10..Header::LEN => assert_eq!(error, Error::Signature(Format::Image)),
            _ => assert_eq!(error, Error::Measurement(Role::Monitor)),
        }
    }
}

#[test]
fn a_monitor_that_is_cut_short_does_not_boot() {
    let world = World::sample();
    let image = world.monitor_image();
    for len in 0..image.len() {
        let error = if len < 8 { Error::Magic } else { Error::Truncated };
        assert_eq!(world.boot(&image[..len]).err(), Some(error(Format::Image)));
    }
}

#[test]
fn what_follows_the_payload_is_not_the_monitor() {
    let world = World::sample();
    let flash = [world.monitor_image(), vec![0xff; 100]].concat();
    let booted = world.boot(&flash).unwrap();
    assert_eq!(booted.code(), world.monitor);
    assert_eq!(booted.handoff()[..], world.handoff());
}

#[test]
fn a_monitor_boots_only_where_its_signer_is_trusted() {
    let other = World::with(|world| world.monitor_signer = 9);
    let image = other.monitor_image();
    assert!(other.boot(&image).is_ok());
    assert_eq!(World::sample().boot(&image).err(), Some(Error::Signer(Role::Monitor)));
}

#[test]
fn one_signer_s_monitor_and_runtime_do_not_pass_for_each_other() {
    let world = World::with(|world| world.runtime_signer = world.monitor_signer);
    assert_eq!(world.boot(&world.runtime_image()).err(), Some(Error::Role(Role::Monitor)));
    let monitor = world.monitor_image();
    assert_eq!(Header::verify(&monitor, Role::Runtime), Err(Error::Role(Role::Runtime)));
}

#[test]
fn a_runtime_s_header_identifies_only_the_pages_that_were_signed() {
    let world = World::sample();
    let header = Header::verify(&world.runtime_image()[..Header::LEN], Role::Runtime).unwrap();
    let runtime = header.identify(world.runtime.measure()).unwrap();
    assert_eq!((runtime.version, runtime.signer), (3, signer(3).public_key()));
    assert_eq!(header.identify(world.program.measure()), Err(Error::Measurement(Role::Runtime)));
}

/// With the neutral point as the key and as `R`, and `s` zero, Ed25519's equation always holds.
#[test]
fn a_key_under_which_anyone_can_sign_is_refused() {
    let mut neutral = [0; 32];
    neutral[0] = 1;
    let mut image = World::sample().runtime_image();
    image[44..76].copy_from_slice(&neutral);
    image[80..Header::LEN].copy_from_slice(&[neutral, [0; 32]].concat());
    assert_eq!(Header::verify(&image, Role::Runtime), Err(Error::Signature(Format::Image)));
}

#[test]
fn a_handoff_of_the_wrong_length_or_with_another_key_is_refused() {
    let read = |bytes: &[u8]| MonitorKeys::from_handoff(bytes).err();
    let mut handoff = World::sample().handoff();
    assert_eq!(read(&handoff), None);
    for len in 8..handoff.len() {
        assert_eq!(read(&handoff[..len]), Some(Error::Truncated(Format::Handoff)));
    }
    assert_eq!(read(&[&handoff[..], &[0]].concat()), Some(Error::Malformed(Format::Handoff)));
    handoff[MonitorKeys::HANDOFF_LEN - 64] ^= 1;
    assert_eq!(read(&handoff), Some(Error::Malformed(Format::Handoff)));
}

#[test]
fn secrets_are_not_printed() {
    assert_eq!(format!("{:?}", Secret::new([7; 32])), "Secret(..)");
    assert_eq!(format!("{:?}", World::sample().device()), "Device(Secret(..))");
}
