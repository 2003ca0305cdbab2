//! What a caller's runtime hands over: keys that only that program, on this device, can have.

use std::fmt;
use std::str::FromStr;

use ring::hmac;

pub type Secret = [u8; 32];

/// The security versions of a monitor and of a runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Versions(pub [u8; 2]);

impl Versions {
    /// From a word as the monitor gives it.
    pub const fn from_word(word: u64) -> Self {
        let [monitor, runtime, ..] = word.to_le_bytes();
        Self([monitor, runtime])
    }

    pub fn to_word(self) -> u64 {
        u16::from_le_bytes(self.0).into()
    }

    /// Whether whoever has these can derive the keys of `older`.
    pub const fn reach(self, older: Self) -> bool {
        self.0[0] >= older.0[0] && self.0[1] >= older.0[1]
    }
}

/// A caller's key for some versions.
#[derive(Clone, Copy)]
pub struct Sealing {
    pub versions: Versions,
    pub secret: Secret,
}

impl Sealing {
    /// Takes the same time whichever bytes differ.
    pub fn is_same(&self, other: &Self) -> bool {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.secret);
        self.versions == other.versions
            && hmac::verify(&key, b"same", &derive(&other.secret, b"same")).is_ok()
    }
}

#[derive(Clone, Copy)]
pub struct Keys {
    /// For the versions that the store had when the caller arrived.
    pub stored: Sealing,
    /// For those that the caller runs on.
    pub current: Sealing,
}

/// What the host knows a store by. It is written as 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoreName([u8; 16]);

impl StoreName {
    /// From the caller's key for versions zero, which no upgrade changes.
    pub fn of(oldest: &Secret) -> Self {
        let derived = derive(oldest, b"name");
        Self(std::array::from_fn(|index| derived[index]))
    }
}

impl fmt::Display for StoreName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl FromStr for StoreName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut name = Self([0; _]);
        let decoded = hex::decode_to_slice(text, &mut name.0);
        decoded.map(|()| name).map_err(|_| "a store's name is 32 hexadecimal digits")
    }
}

pub fn derive(secret: &Secret, label: &[u8]) -> Secret {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), label);
    tag.as_ref().try_into().expect("SHA-256 has 32 bytes")
}
