//! Authenticated encryption of a page, in place.

#[cfg(not(feature = "fixed-cpu"))]
use ring::aead;

use crate::{Cipher, Host};

#[cfg(all(feature = "fixed-cpu", not(target_feature = "aes")))]
compile_error!("`fixed-cpu` needs `-C target-feature=+aes`, or AES would be done in software");

pub type Tag = [u8; 16];

/// The 96 bits that both ciphers take. One must never seal twice under one key.
pub type Nonce = [u8; 12];

/// Page numbers have at most 37 bits, so no two pairs of page and count share a nonce.
///
/// # Panics
/// If the count has more than 56 bits.
#[inline]
pub fn nonce(page: usize, count: u64) -> Nonce {
    assert!(count < 1 << 56);
    let mut nonce = Nonce::default();
    nonce[..5].copy_from_slice(&page.to_le_bytes()[..5]);
    nonce[5..].copy_from_slice(&count.to_le_bytes()[..7]);
    nonce
}

/// A key, and the cipher that it is for.
#[cfg_attr(not(feature = "fixed-cpu"), expect(clippy::large_enum_variant, reason = "never moved"))]
pub enum Key {
    Aegis128L([u8; 16]),
    #[cfg(not(feature = "fixed-cpu"))]
    Aegis128X2([u8; 16]),
    #[cfg(not(feature = "fixed-cpu"))]
    Aegis128X4([u8; 16]),
    #[cfg(not(feature = "fixed-cpu"))]
    Aes256Gcm(aead::LessSafeKey),
}

/// The AEGIS of this module and name, with its longer nonce filled with zeros.
macro_rules! aegis {
    ($module:ident::$name:ident, $key:expr, $nonce:expr) => {{
        let mut long = [0; 16];
        long[..size_of::<Nonce>()].copy_from_slice(&$nonce);
        aegis::$module::$name::<{ size_of::<Tag>() }>::new($key, &long)
    }};
}

impl Key {
    /// A random key. AEGIS has as many lanes as this CPU's AES instructions.
    #[cfg(not(feature = "fixed-cpu"))]
    pub fn new(host: Host, cipher: Cipher) -> Self {
        match cipher {
            Cipher::Aegis => match crate::raw::cpu::aes_lanes() {
                4 => Self::Aegis128X4(random(host)),
                2 => Self::Aegis128X2(random(host)),
                _ => Self::Aegis128L(random(host)),
            },
            Cipher::AesGcm => {
                let key = aead::UnboundKey::new(&aead::AES_256_GCM, &random::<32>(host));
                Self::Aes256Gcm(aead::LessSafeKey::new(key.expect("the length is right")))
            }
        }
    }

    /// A random key.
    #[cfg(feature = "fixed-cpu")]
    pub fn new(host: Host, cipher: Cipher) -> Self {
        match cipher {
            Cipher::Aegis => Self::Aegis128L(random(host)),
            Cipher::AesGcm => {
                host.stop("cipher=aes-gcm needs CPUID, which this build never executes")
            }
        }
    }

    pub fn seal(&self, nonce: Nonce, page: &mut [u8]) -> Tag {
        match self {
            Self::Aegis128L(key) => {
                aegis!(aegis128l::Aegis128L, key, nonce).encrypt_in_place(page, &[])
            }
            #[cfg(not(feature = "fixed-cpu"))]
            Self::Aegis128X2(key) => {
                aegis!(aegis128x2::Aegis128X2, key, nonce).encrypt_in_place(page, &[])
            }
            #[cfg(not(feature = "fixed-cpu"))]
            Self::Aegis128X4(key) => {
                aegis!(aegis128x4::Aegis128X4, key, nonce).encrypt_in_place(page, &[])
            }
            #[cfg(not(feature = "fixed-cpu"))]
            Self::Aes256Gcm(key) => {
                let nonce = aead::Nonce::assume_unique_for_key(nonce);
                let tag = key.seal_in_place_separate_tag(nonce, aead::Aad::empty(), page);
                let tag = tag.expect("a page is shorter than GCM's limit");
                tag.as_ref().try_into().expect("GCM's tag has 16 bytes")
            }
        }
    }

    /// Returns false, and leaves nothing of use in `page`, unless `seal` made it with this nonce.
    #[must_use]
    pub fn open(&self, nonce: Nonce, page: &mut [u8], tag: &Tag) -> bool {
        match self {
            Self::Aegis128L(key) => {
                aegis!(aegis128l::Aegis128L, key, nonce).decrypt_in_place(page, tag, &[]).is_ok()
            }
            #[cfg(not(feature = "fixed-cpu"))]
            Self::Aegis128X2(key) => {
                aegis!(aegis128x2::Aegis128X2, key, nonce).decrypt_in_place(page, tag, &[]).is_ok()
            }
            #[cfg(not(feature = "fixed-cpu"))]
            Self::Aegis128X4(key) => {
                aegis!(aegis128x4::Aegis128X4, key, nonce).decrypt_in_place(page, tag, &[]).is_ok()
            }
            #[cfg(not(feature = "fixed-cpu"))]
            Self::Aes256Gcm(key) => {
                let nonce = aead::Nonce::assume_unique_for_key(nonce);
                key.open_in_place_separate_tag(nonce, aead::Aad::empty(), (*tag).into(), page, 0..)
                    .is_ok()
            }
        }
    }
}

pub fn random<const N: usize>(host: Host) -> [u8; N] {
    let mut bytes = [0; N];
    host.random(&mut bytes);
    bytes
}
