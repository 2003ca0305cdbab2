//! The keys that Ringfort is built with. **Their secrets are public, so they protect nothing.**
//!
//! They let everything be tried on an emulator, which has nowhere to keep a secret anyway. A real
//! machine needs a device secret of its own, and signers whose seeds are kept.

use crate::{Device, PublicKey, Secret, Signer};

/// The device secret of a virtual machine whose build was given no other.
pub const DEVICE_SECRET: [u8; 32] = *b"Ringfort development device seed";

/// The public key of [`release_signer`], for a first stage to hold.
pub const RELEASE_KEY: PublicKey = PublicKey([
    0xf6, 0xf6, 0x6c, 0xa0, 0x07, 0x8d, 0x62, 0xfe, 0x4d, 0x44, 0x9d, 0x53, 0xc7, 0xbd, 0xad, 0xef,
    0x4f, 0x93, 0x60, 0x3b, 0x4e, 0x5f, 0xcb, 0x1e, 0x2d, 0x91, 0x46, 0x42, 0x0a, 0xfe, 0xb8, 0x0d,
]);

/// The public key of [`test_signer`].
pub const TEST_KEY: PublicKey = PublicKey([
    0x0c, 0x34, 0x7e, 0xbc, 0xeb, 0xe1, 0x07, 0x99, 0x12, 0xfa, 0x08, 0xc8, 0x67, 0x3a, 0x0f, 0xdf,
    0xf0, 0xde, 0x9e, 0x9f, 0x36, 0xb7, 0x1a, 0xa8, 0x41, 0x73, 0x59, 0x50, 0xc4, 0x51, 0xa7, 0xd6,
]);

/// The machine that has [`DEVICE_SECRET`].
pub fn device() -> Device {
    Device::new(Secret::new(DEVICE_SECRET))
}

/// Signs the monitor and the runtime that are installed.
pub fn release_signer() -> Signer {
    Signer::new(&Secret::new(*b"Ringfort development release key"))
}

/// Signs builds that are weakened for tests, so that they get none of a release's sealing keys.
pub fn test_signer() -> Signer {
    Signer::new(&Secret::new(*b"Ringfort development testing key"))
}

/// Signs the manifest of a program whose owner has given none.
pub fn owner() -> Signer {
    Signer::new(&Secret::new(*b"Ringfort development program key"))
}
