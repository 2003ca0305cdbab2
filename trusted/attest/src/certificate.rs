//! A device's word that it gave a key to one monitor alone.

use crate::signature::SIGNATURE;
use crate::wire::PREAMBLE;
use crate::{Error, Format, Identity, PublicKey, Signer};

/// What a certificate claims.
pub struct Certificate {
    pub monitor: Identity,
    /// The key that checks that monitor's reports.
    pub key: PublicKey,
}

impl Certificate {
    pub const LEN: usize = PREAMBLE + Identity::LEN + 32 + SIGNATURE;

    pub fn sign(&self, device: &Signer) -> [u8; Self::LEN] {
        device.sign(Format::Certificate.write(&[&self.monitor.to_bytes(), &self.key.0]))
    }

    /// Reads the claim without checking the signature.
    pub fn parse(bytes: &[u8; Self::LEN]) -> Result<Self, Error> {
        let mut fields = Format::Certificate.read(bytes)?;
        Ok(Self { monitor: Identity::from_bytes(fields.take()?), key: PublicKey(*fields.take()?) })
    }
}
