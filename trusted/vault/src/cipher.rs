//! A file's own key, and the sealing of its blocks.

use aegis::aegis128x2::Aegis128X2;
use ring::{aead, hkdf};

use crate::Key;

/// A nonce of 12 bytes, and then a tag of 16.
pub type Seal = [u8; 28];
const NONCE: usize = 12;

/// A file's cipher, by its number in the header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cipher {
    /// AEGIS-128X2.
    Aegis = 1,
    /// AES-256-GCM.
    AesGcm = 2,
}

#[expect(clippy::large_enum_variant, reason = "there is no heap")]
enum FileKey {
    Aegis([u8; 16]),
    AesGcm(aead::LessSafeKey),
}

pub struct Sealer {
    key: FileKey,
    /// Tells a wrong key from a damaged file.
    pub check: [u8; 16],
    /// The next nonce. It starts at random each time that a file is first written after opening.
    pub nonce: u128,
}

struct Length(usize);

impl hkdf::KeyType for Length {
    fn len(&self) -> usize {
        self.0
    }
}

impl Sealer {
    /// `context` is the start of the header: the magic, the version and the cipher.
    pub fn derive(key: &Key, cipher: Cipher, salt: &[u8], context: &[u8]) -> Self {
        let mut derived = [[0; 16]; 3];
        let secret = hkdf::Salt::new(hkdf::HKDF_SHA256, salt).extract(key.bytes());
        (secret.expand(&[context], Length(48)))
            .and_then(|output| output.fill(derived.as_flattened_mut()))
            .expect("HKDF gives 48 bytes");
        let key = match cipher {
            Cipher::Aegis => FileKey::Aegis(derived[1]),
            Cipher::AesGcm => {
                let key = aead::UnboundKey::new(&aead::AES_256_GCM, derived[1..].as_flattened());
                FileKey::AesGcm(aead::LessSafeKey::new(key.expect("the length is right")))
            }
        };
        Self { key, check: derived[0], nonce: 0 }
    }

    pub fn cipher(&self) -> Cipher {
        match self.key {
            FileKey::Aegis(_) => Cipher::Aegis,
            FileKey::AesGcm(_) => Cipher::AesGcm,
        }
    }

    /// Encrypts `bytes` in place, under a new nonce.
    pub fn seal(&mut self, bytes: &mut [u8]) -> Seal {
        let mut seal = Seal::default();
        let (nonce, tag) = seal.split_first_chunk_mut::<NONCE>().expect("it starts with one");
        nonce.copy_from_slice(&self.nonce.to_le_bytes()[..NONCE]);
        self.nonce = self.nonce.wrapping_add(1);
        match &self.key {
            FileKey::Aegis(key) => {
                tag.copy_from_slice(&aegis(key, nonce).encrypt_in_place(bytes, &[]));
            }
            FileKey::AesGcm(key) => {
                let nonce = aead::Nonce::assume_unique_for_key(*nonce);
                let made = key.seal_in_place_separate_tag(nonce, aead::Aad::empty(), bytes);
                tag.copy_from_slice(made.expect("a block is shorter than GCM's limit").as_ref());
            }
        }
        seal
    }

    /// Returns false, and leaves nothing of use in `bytes`, unless they were sealed so.
    #[must_use]
    pub fn open(&self, seal: &Seal, bytes: &mut [u8]) -> bool {
        let nonce = seal.first_chunk::<NONCE>().expect("it starts with one");
        let tag = seal.last_chunk::<16>().expect("it ends with one");
        match &self.key {
            FileKey::Aegis(key) => aegis(key, nonce).decrypt_in_place(bytes, tag, &[]).is_ok(),
            FileKey::AesGcm(key) => {
                let nonce = aead::Nonce::assume_unique_for_key(*nonce);
                key.open_in_place_separate_tag(nonce, aead::Aad::empty(), (*tag).into(), bytes, 0..)
                    .is_ok()
            }
        }
    }
}

fn aegis(key: &[u8; 16], nonce: &[u8; NONCE]) -> Aegis128X2<16> {
    let mut long = [0; 16];
    long[..NONCE].copy_from_slice(nonce);
    Aegis128X2::new(key, &long)
}
