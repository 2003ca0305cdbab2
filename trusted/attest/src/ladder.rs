//! The ladder of sealing secrets, which can be climbed down but not up.
//!
//! There is a rung for each security version of a signer's monitors. The top one comes from the
//! device secret, and each other is a one-way function of the one above. A monitor gets only its
//! own rung. So even one that an attacker has taken over cannot open what a later version seals.

use crate::{Error, PublicKey, Role, Secret};

/// The secret of one security version.
#[derive(Clone)]
pub struct Rung {
    pub version: u8,
    pub secret: Secret,
}

impl Rung {
    pub fn top(device: &Secret, signer: &PublicKey) -> Self {
        Self { version: u8::MAX, secret: device.derive("top rung", &[&signer.0]) }
    }

    /// The rung of `version`, which takes one derivation for each version between.
    pub fn descend(&self, version: u8) -> Result<Self, Error> {
        if version > self.version {
            return Err(Error::Newer {
                role: Role::Monitor,
                asked: version,
                running: self.version,
            });
        }
        let step = |above: Secret, below: u8| above.derive("rung", &[&[below]]);
        Ok(Self { version, secret: (version..self.version).rev().fold(self.secret.clone(), step) })
    }
}
