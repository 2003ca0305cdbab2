//! How each runtime spells a number. What a notation reads is what the runtime accepts.

use std::fmt;

use ringfort_base::{PAGE_SIZE, Pages};

use crate::syntax::Item;

/// A setting's value. It serializes as a bare string, integer or boolean.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(untagged)]
pub enum Value {
    /// Text, such as `512M` or `0x40000`.
    String(String),
    /// A count, or a size in the key's own unit.
    Integer(u64),
    /// A switch.
    Bool(bool),
}

/// The value without quotes.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::String(text) => text.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Bool(flag) => flag.fmt(f),
        }
    }
}

/// A way to spell a number. `hex` picks the base when there is no old value to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// `true` for 1 and `false` for 0.
    Flag,
    /// An integer of TOML or JSON.
    Integer { hex: bool },
    /// What `strtoull` reads in base 0.
    C { hex: bool },
    /// What `strtoull` reads in base 10.
    Decimal,
    /// A string such as `512M`. A value that Gramine's `signer` reads too must be in upper case,
    /// without a leading zero.
    Gramine { signer: bool },
    /// A string such as `512MB`.
    Occlum,
}

impl Notation {
    /// The number that the runtime reads in `item`, unless it refuses it.
    pub fn read(self, item: &Item) -> Option<u64> {
        match (self, item) {
            (Self::Flag, Item::Flag(flag)) => Some((*flag).into()),
            (Self::Integer { .. }, Item::Integer(number)) => Some(*number),
            (Self::C { .. }, Item::Text(text)) => match text.as_bytes() {
                [b'0', b'x' | b'X', ..] => u64::from_str_radix(&text[2..], 16).ok(),
                [b'0', ..] => u64::from_str_radix(text, 8).ok(),
                _ => text.parse().ok(),
            },
            (Self::Decimal, Item::Text(text)) => text.parse().ok(),
            (Self::Gramine { signer }, Item::Text(text)) => {
                let upper = text.to_ascii_uppercase();
                let refused = signer && (upper != *text || text.starts_with('0'));
                scaled(&upper, &["", "K", "M", "G"]).filter(|_| !refused && !text.contains(' '))
            }
            (Self::Occlum, Item::Text(text)) => scaled(text.trim(), &["B", "KB", "MB", "GB", "TB"]),
            _ => None,
        }
    }

    /// What [`read`](Self::read) accepts, in words that can follow "must be".
    pub fn expects(self) -> &'static str {
        match self {
            Self::Flag => "true or false, without quotes",
            Self::Integer { .. } => "a whole number, without quotes",
            Self::C { .. } => "a decimal or hex number, with no unit or space after it",
            Self::Decimal => "a decimal number, with nothing after it",
            Self::Gramine { .. } => "a whole number and K, M or G in quotes, as in \"512M\"",
            Self::Occlum => "a whole number and B, KB, MB, GB or TB in quotes, as in \"512MB\"",
        }
    }

    /// Whether the file holds the number as a string.
    pub fn is_quoted(self) -> bool {
        matches!(self, Self::Gramine { .. } | Self::Occlum)
    }

    /// `number` without quotes, in the base and letter case of the `old` value if there is one.
    pub fn spell(self, number: u64, old: Option<&str>) -> String {
        match self {
            Self::Flag => (number != 0).to_string(),
            Self::Integer { hex } | Self::C { hex } => {
                match old.map(|old| old.split_at_checked(2).unwrap_or_default()) {
                    Some((prefix @ ("0x" | "0X"), old)) if old.contains(char::is_lowercase) => {
                        format!("{prefix}{number:x}")
                    }
                    Some((prefix @ ("0x" | "0X"), _)) => format!("{prefix}{number:X}"),
                    None if hex => format!("0x{number:X}"),
                    _ => number.to_string(),
                }
            }
            Self::Gramine { .. } if number.is_multiple_of(PAGE_SIZE) => {
                Pages::holding(number).to_string()
            }
            Self::Decimal | Self::Gramine { .. } => number.to_string(),
            Self::Occlum => match number.trailing_zeros() {
                20.. => format!("{}MB", number >> 20),
                10.. => format!("{}KB", number >> 10),
                _ => format!("{number}B"),
            },
        }
    }

    /// `number` as it stands in a file.
    pub fn literal(self, number: u64) -> String {
        self.quote(&self.spell(number, None))
    }

    /// `text` in quotes, if the notation has them.
    pub fn quote(self, text: &str) -> String {
        if self.is_quoted() { format!("\"{text}\"") } else { text.to_owned() }
    }

    /// `number` as it stands in a report.
    pub fn value(self, number: u64) -> Value {
        match self {
            Self::Flag => Value::Bool(number != 0),
            Self::Integer { .. } | Self::C { hex: false } | Self::Decimal => Value::Integer(number),
            _ => Value::String(self.spell(number, None)),
        }
    }
}

/// Reads digits and then one of `units`, which are successive powers of 1,024.
fn scaled(text: &str, units: &[&str]) -> Option<u64> {
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let power = units.iter().position(|known| *known == unit.trim_start())?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(notation: Notation, text: &str) -> Option<u64> {
        notation.read(&Item::Text(text.into()))
    }

    #[test]
    fn gramine_and_occlum_refuse_each_other_s_units() {
        let gramine = Notation::Gramine { signer: true };
        assert_eq!(read(gramine, "1024M"), Some(1 << 30));
        for text in ["4GB", "1T", "1.5G", "4g", "04G", "4 G", "G", "", "99999999999999G"] {
            assert_eq!(read(gramine, text), None, "{text}");
        }
        assert_eq!(read(Notation::Gramine { signer: false }, "2m"), Some(2 << 20));
        assert_eq!(read(Notation::Occlum, " 4 GB"), Some(4 << 30));
        for text in ["4G", "4gb", "4096", "1.5GB"] {
            assert_eq!(read(Notation::Occlum, text), None, "{text}");
        }
    }

    #[test]
    fn the_sdk_reads_numbers_as_c_does() {
        let read = |text| read(Notation::C { hex: true }, text);
        assert_eq!(["0x10", "0X10", "020", "16"].map(read), [Some(16); 4]);
        assert_eq!(["16 ", "16K", "-16", "09", "0x", ""].map(read), [None; 6]);
    }

    #[test]
    fn a_new_number_follows_the_old_one_s_spelling() {
        let spell = |old| Notation::C { hex: true }.spell(0xAB, old);
        let old = [None, Some("0xf0"), Some("0XF0"), Some("4096"), Some("8")];
        assert_eq!(old.map(spell), ["0xAB", "0xab", "0XAB", "171", "171"]);
    }
}
