//! Ed25519 signatures. Each stands at the end of a record, and covers every byte before it.

use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};

use crate::Secret;

/// The length of a signature.
pub const SIGNATURE: usize = ed25519_dalek::SIGNATURE_LENGTH;

/// The public key of a signer, a device or a monitor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(pub [u8; 32]);

impl PublicKey {
    /// Whether this key signed `record`. Weak keys, under which anyone could sign, never did.
    pub(crate) fn signed(&self, record: &[u8]) -> bool {
        record.split_last_chunk().is_some_and(|(message, signature)| {
            VerifyingKey::from_bytes(&self.0)
                .and_then(|key| key.verify_strict(message, &Signature::from_bytes(signature)))
                .is_ok()
        })
    }
}

/// A private key. It signs without randomness, so a poor generator cannot leak it.
pub struct Signer(SigningKey);

impl Signer {
    /// The key that Ed25519 makes of `seed`.
    pub fn new(seed: &Secret) -> Self {
        Self(SigningKey::from_bytes(seed.expose()))
    }

    /// The key that checks this one's signatures.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    /// Fills the end of `record` with a signature of the rest.
    pub(crate) fn sign<const N: usize>(&self, mut record: [u8; N]) -> [u8; N] {
        let (message, signature) = record.split_at_mut(const { N - SIGNATURE });
        signature.copy_from_slice(&self.0.sign(message).to_bytes());
        record
    }
}
