//! What a user holds: the key, and perhaps a file's root.

use core::fmt;
use core::str::FromStr;

/// More than this is no key file.
pub const LONGEST_KEY_FILE: usize = 1024;

/// 16 or 32 random bytes. Each file derives its own key from them.
#[derive(Clone)]
pub struct Key {
    bytes: [u8; 32],
    length: usize,
}

/// The bytes are no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a key is 16 or 32 random bytes, raw or in hexadecimal; `ringfort file keygen` makes one")]
pub struct BadKey;

impl Key {
    /// The key of exactly these bytes.
    ///
    /// # Errors
    /// If their number is wrong.
    pub fn new(raw: &[u8]) -> Result<Self, BadKey> {
        let (mut bytes, length) = ([0; 32], raw.len());
        bytes
            .get_mut(..length)
            .filter(|_| matches!(length, 16 | 32))
            .ok_or(BadKey)?
            .copy_from_slice(raw);
        Ok(Self { bytes, length })
    }

    /// Reads the contents of a key file.
    ///
    /// # Errors
    /// If they are neither the digits of a key nor its bytes.
    pub fn parse(file: &[u8]) -> Result<Self, BadKey> {
        let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file).trim_ascii();
        let text = text.strip_prefix(b"0x").unwrap_or(text);
        // `xxd -p` and `od` break the digits into lines and words.
        let typed = text.iter().filter(|byte| !byte.is_ascii_whitespace());
        if file.len() > LONGEST_KEY_FILE || !typed.clone().all(u8::is_ascii_hexdigit) {
            // One random key in a billion looks like this, and every password of 15 letters.
            let is_phrase =
                file.ends_with(b"\n") && text.iter().all(|it| matches!(it, b' '..=b'~'));
            return if is_phrase { Err(BadKey) } else { Self::new(file) };
        }
        let (mut digits, mut bytes) = ([0; 64], [0; 32]);
        let digits = digits.get_mut(..typed.clone().count()).ok_or(BadKey)?;
        digits.iter_mut().zip(typed).for_each(|(to, from)| *to = *from);
        let raw = &mut bytes[..digits.len() / 2];
        hex::decode_to_slice(digits, raw).map_err(|_| BadKey)?;
        Self::new(raw)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

/// Names one committed state of one file. It is no secret, and is written as 64 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Root(pub [u8; 32]);

impl fmt::Display for Root {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl FromStr for Root {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut root = Self([0; 32]);
        let decoded = hex::decode_to_slice(text.trim(), &mut root.0);
        decoded.map(|()| root).map_err(|_| "a root is 64 hexadecimal digits")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_file_may_be_raw_or_typed() {
        let raw = *b"\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\n";
        let typed = "\u{feff} 00112233445566778899AAbbCCddEE0a\r\n";
        let broken = "0x0011 2233 4455 6677\n8899 aabb ccdd ee0a\n";
        for file in [&raw, typed.as_bytes(), broken.as_bytes()] {
            assert_eq!(Key::parse(file).unwrap().bytes(), raw);
        }
    }

    #[test]
    fn a_short_key_is_not_taken_for_raw_bytes() {
        for file in
            ["", "correct horse b\n", "0011223344556677", "0011223344556677889900112233445\n"]
        {
            assert!(Key::parse(file.as_bytes()).is_err(), "{file}");
        }
    }
}
