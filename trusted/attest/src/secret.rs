//! Secrets, and the one way to derive one from another.

use core::fmt;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha512_256;
use zeroize::Zeroizing;

/// 32 secret bytes, which are wiped when dropped and never printed.
///
/// Wiping cannot reach copies that the compiler leaves in registers or on the stack.
#[derive(Clone)]
pub struct Secret(Zeroizing<[u8; 32]>);

impl Secret {
    /// Takes `bytes`, which must be uniformly random: a password is not enough.
    pub fn new(bytes: [u8; 32]) -> Self {
        Self(Zeroizing::new(bytes))
    }

    /// The bytes themselves.
    pub fn expose(&self) -> &[u8; 32] {
        &self.0
    }

    /// A secret that reveals nothing of this one, nor of those for other labels and contexts.
    ///
    /// A zero ends the label, and each label has a context of fixed layout, so two different
    /// derivations never have the same input.
    pub(crate) fn derive(&self, label: &str, context: &[&[u8]]) -> Self {
        let mut mac =
            Hmac::<Sha512_256>::new_from_slice(self.expose()).expect("HMAC takes any key");
        mac.update(label.as_bytes());
        mac.update(&[0]);
        for field in context {
            mac.update(field);
        }
        Self::new(mac.finalize().into_bytes().into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
