//! Manifests: an owner's word on which program is theirs.

use crate::signature::SIGNATURE;
use crate::wire::PREAMBLE;
use crate::{Error, Format, Measurement, PublicKey, Signer};

/// A manifest whose signature holds under the key that it names.
///
/// Anyone can sign one for any program, so it means something only to those who know the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Manifest {
    program: Measurement,
    owner: PublicKey,
}

impl Manifest {
    /// The length of a manifest.
    pub const LEN: usize = PREAMBLE + 32 + 32 + SIGNATURE;

    /// Reads a manifest.
    ///
    /// # Errors
    ///
    /// If the bytes are not exactly one manifest, or its signature is bad.
    pub fn verify(bytes: &[u8]) -> Result<Self, Error> {
        let mut fields = Format::Manifest.read(bytes)?;
        let (program, owner) = (Measurement(*fields.take()?), PublicKey(*fields.take()?));
        fields.take::<SIGNATURE>()?;
        fields.end()?;
        let manifest = Self { program, owner };
        owner.signed(bytes).then_some(manifest).ok_or(Error::Signature(Format::Manifest))
    }

    /// The owner of the program that the caller has `measured`.
    ///
    /// # Errors
    ///
    /// If that is not the program which was signed.
    pub fn owner_of(&self, measured: Measurement) -> Result<PublicKey, Error> {
        (measured == self.program).then_some(self.owner).ok_or(Error::Program)
    }
}

impl Signer {
    /// The manifest that names this key as the owner of `program`.
    pub fn sign_manifest(&self, program: Measurement) -> [u8; Manifest::LEN] {
        self.sign(Format::Manifest.write(&[&program.0, &self.public_key().0]))
    }
}
