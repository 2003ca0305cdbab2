//! Sizes as people write them: `64M`, `64 MiB`, `1.5g`, `4096`. Every unit is a power of 1,024.

use core::fmt;
use core::str::FromStr;

use crate::{PAGE_SIZE, Page, Pages};

/// Why a text is not a size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SizeError {
    /// It does not start with a number.
    #[error("expected a size such as 64M")]
    Number,
    /// The number is followed by something other than a unit.
    #[error("the unit of a size is K, M, G or T")]
    Unit,
    /// It has no unit, and is more likely to lack one than to mean that many bytes.
    #[error("add a unit, as in 64M: a bare number counts bytes and must be a multiple of 4096")]
    Bare,
    /// It is more than 64-bit addresses can reach.
    #[error("the size is larger than any address space")]
    TooLarge,
}

fn unit_shift(unit: &str) -> Result<u32, SizeError> {
    const UNITS: [&[&str]; 5] = [
        &["", "b"],
        &["k", "kb", "kib"],
        &["m", "mb", "mib"],
        &["g", "gb", "gib"],
        &["t", "tb", "tib"],
    ];
    let named = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(unit));
    let found = (0..).zip(UNITS).find(|(_, names)| named(names));
    found.map(|(power, _)| 10 * power).ok_or(SizeError::Unit)
}

/// A size as it was written: `scaled / scale` bytes.
struct Written {
    scaled: u128,
    scale: u128,
    has_unit: bool,
}

impl FromStr for Written {
    type Err = SizeError;

    fn from_str(text: &str) -> Result<Self, SizeError> {
        let text = text.trim();
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = &text[..text.len() - unit.len()];
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') || fraction.len() > 9 {
            return Err(SizeError::Number);
        }
        let shift = unit_shift(unit.trim_start())?;
        let scale = fraction.bytes().fold(1, |scale, _| scale * 10);
        let push = |sum: u128, digit: u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
        let digits = whole.bytes().chain(fraction.bytes()).try_fold(0, push);
        let scaled = digits.and_then(|n| n.checked_mul(1 << shift)).ok_or(SizeError::TooLarge)?;
        Ok(Self { scaled, scale, has_unit: !unit.is_empty() })
    }
}

/// Reads a size for which single bytes matter, so a bare number can be any. It rounds up.
///
/// # Errors
/// If the text is not a size.
pub fn parse_bytes(text: &str) -> Result<u64, SizeError> {
    let Written { scaled, scale, .. } = text.parse()?;
    u64::try_from(scaled.div_ceil(scale)).map_err(|_| SizeError::TooLarge)
}

impl FromStr for Pages {
    type Err = SizeError;

    /// Rounds up to whole pages.
    fn from_str(text: &str) -> Result<Self, SizeError> {
        let Written { scaled, scale, has_unit } = text.parse()?;
        let scale = scale * u128::from(PAGE_SIZE);
        if !has_unit && scaled % scale != 0 {
            return Err(SizeError::Bare);
        }
        let pages = u64::try_from(scaled.div_ceil(scale)).ok();
        pages.filter(|&pages| pages <= Page::LIMIT.0).map(Self).ok_or(SizeError::TooLarge)
    }
}

/// The exact size in the largest of K, M and G that divides it: the spelling that Gramine takes.
impl fmt::Display for Pages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kib = u128::from(self.0) * u128::from(PAGE_SIZE / 1024);
        match kib.trailing_zeros() {
            _ if kib == 0 => f.write_str("0"),
            20.. => write!(f, "{}G", kib >> 20),
            10.. => write!(f, "{}M", kib >> 10),
            _ => write!(f, "{kib}K"),
        }
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::string::ToString;

    use super::*;

    #[test]
    fn every_usual_spelling_gives_the_same_size() {
        for text in ["1536M", "1536m", " 1536 MB ", "1536MiB", "1.5G", "1572864k", "1610612736"] {
            assert_eq!(text.parse(), Ok(Pages::mib(1536)), "{text}");
        }
        assert_eq!("1K".parse(), Ok(Pages(1)));
    }

    #[test]
    fn a_size_in_bytes_is_not_rounded_to_pages() {
        for (text, bytes) in [("0", 0), ("100", 100), ("100 B", 100), ("1.5k", 1536)] {
            assert_eq!(parse_bytes(text), Ok(bytes), "{text}");
        }
        assert_eq!(parse_bytes("99999999T"), Err(SizeError::TooLarge));
    }

    #[test]
    fn a_bad_size_names_its_fault() {
        for text in ["", "M", "-4K", ".", "1.2.3M"] {
            assert_eq!(text.parse::<Pages>(), Err(SizeError::Number), "{text}");
        }
        for text in ["4X", "1,5G", "4 M B", "1e9"] {
            assert_eq!(text.parse::<Pages>(), Err(SizeError::Unit), "{text}");
        }
        assert_eq!("512".parse::<Pages>(), Err(SizeError::Bare));
        for text in ["99999999T", &"9".repeat(60)] {
            assert_eq!(text.parse::<Pages>(), Err(SizeError::TooLarge), "{text}");
        }
    }

    #[test]
    fn a_printed_size_reads_back_exactly() {
        for (pages, text) in [(0, "0"), (3, "12K"), (256, "1M"), (257, "1028K"), (1 << 28, "1024G")]
        {
            assert_eq!(Pages(pages).to_string(), text);
            assert_eq!(text.parse(), Ok(Pages(pages)));
        }
    }
}
