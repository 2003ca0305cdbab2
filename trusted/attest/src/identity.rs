//! Who a monitor, a runtime and an enclave are, and which of them a verifier accepts.

use core::{array, fmt};

use crate::wire::concat;
use crate::{Error, Measurement, PublicKey};

/// What stands for the key of an owner when there is none. It is a weak key, so it is nobody's.
const NO_OWNER: PublicKey = PublicKey([0; 32]);

/// What an image is signed to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Role {
    /// The firmware that the first stage starts.
    Monitor = 1,
    /// The code that serves a program's system calls inside its enclave.
    Runtime = 2,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Monitor => "monitor",
            Self::Runtime => "runtime",
        })
    }
}

/// One release of a monitor or a runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The security version. Its signer raises it with each release that closes a hole.
    pub version: u8,
    /// The code.
    pub measurement: Measurement,
    /// Who released it.
    pub signer: PublicKey,
}

impl Identity {
    pub(crate) const LEN: usize = 1 + 32 + 32;

    pub(crate) fn to_bytes(self) -> [u8; Self::LEN] {
        concat(&[&[self.version][..], &self.measurement.0, &self.signer.0])
    }

    pub(crate) fn from_bytes(bytes: &[u8; Self::LEN]) -> Self {
        Self {
            version: bytes[0],
            measurement: Measurement(field(bytes, 1)),
            signer: PublicKey(field(bytes, 33)),
        }
    }
}

/// What an enclave runs. The program is measured apart from the runtime, so that it stays the
/// same program, with the same sealed data, when the runtime is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Enclave {
    /// What [`Header::identify`](crate::Header::identify) gave for the runtime's pages.
    pub runtime: Identity,
    /// The measurement of all other pages.
    pub program: Measurement,
    /// Who signed the manifest that the program was checked against, if it had one.
    pub owner: Option<PublicKey>,
}

impl Enclave {
    /// The length of [`Self::to_bytes`].
    pub const LEN: usize = Identity::LEN + 32 + 32;

    /// The fields as a report holds them.
    pub fn to_bytes(self) -> [u8; Self::LEN] {
        concat(&[&self.runtime.to_bytes()[..], &self.program.0, &self.owner.unwrap_or(NO_OWNER).0])
    }

    /// Undoes [`Self::to_bytes`]. It checks nothing, so the bytes must not come from the host.
    pub fn from_bytes(bytes: &[u8; Self::LEN]) -> Self {
        Self {
            runtime: Identity::from_bytes(&field(bytes, 0)),
            program: Measurement(field(bytes, Identity::LEN)),
            owner: Some(PublicKey(field(bytes, Identity::LEN + 32))).filter(|key| *key != NO_OWNER),
        }
    }
}

/// The releases of a monitor or a runtime that a verifier accepts.
///
/// A measurement alone is never enough. Anyone can sign good code with a key of their own, wait
/// until it has sealed a secret, and then sign other code that opens it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accept {
    /// Who must have signed it.
    pub signer: PublicKey,
    /// The lowest security version.
    pub oldest: u8,
    /// The code, or `None` for any.
    pub measurement: Option<Measurement>,
}

impl Accept {
    /// Accepts only this code from this signer, at no lower security version.
    pub const fn exactly(release: Identity) -> Self {
        let Identity { version, measurement, signer } = release;
        Self { signer, oldest: version, measurement: Some(measurement) }
    }

    pub(crate) fn check(&self, role: Role, release: &Identity) -> Result<(), Error> {
        if release.signer != self.signer {
            Err(Error::Signer(role))
        } else if release.version < self.oldest {
            Err(Error::Outdated { role, found: release.version, oldest: self.oldest })
        } else if self.measurement.is_some_and(|code| code != release.measurement) {
            Err(Error::Measurement(role))
        } else {
            Ok(())
        }
    }
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    array::from_fn(|index| bytes[at + index])
}
