//! Finds how much of a string `strtol`, `strtod` and their kin can look at.
//!
//! A program that parses its way along a long string must not pay for the rest of it at each call.
//! The grammar here accepts all that C's does in any locale, and little more.

use super::chores::Lent;
use crate::memory::{Memory, UNBOUNDED};
use crate::wide::Unit;
use crate::{search, wide};

/// Copies the start of a string: an integer in `base`, or without one a floating-point number.
pub fn lend(memory: impl Memory, unit: Unit, pointer: usize, base: Option<usize>) -> Lent {
    let mut state = State::Blank;
    let mut stops = |character| {
        let next = state.after(char::from_u32(character).unwrap_or('\0'), base, unit);
        next.map(|next| state = next).is_none()
    };
    let size = match unit {
        Unit::Byte => search::until(memory, pointer, |byte| stops(byte.into())).0,
        Unit::Wide => wide::position(memory, pointer, UNBOUNDED, stops) * unit.size(),
    };
    let plain = memory.scratch(size + size_of::<u32>());
    memory.copy(plain, pointer, size);
    memory.store(plain + size, 0_u32);
    Lent { pointer, plain, size }
}

#[derive(Clone, Copy)]
enum State {
    Blank,
    Signed,
    /// A leading zero, which may start a prefix.
    Zero,
    /// Digits in this radix.
    Whole(u32),
    /// This many bytes into a decimal point.
    Point(u32, u8),
    Fraction(u32),
    ExponentMark,
    Exponent,
    /// This many letters into `infinity` or `nan`.
    Name(u8),
    /// Inside `nan(`.
    Payload,
    Done,
}

impl State {
    /// `None` if the character cannot be part of the number.
    #[inline]
    fn after(self, c: char, base: Option<usize>, unit: Unit) -> Option<Self> {
        let real = base.is_none();
        let radix = |default| match base.map(u32::try_from) {
            Some(Ok(base @ 2..=36)) => base,
            Some(_) => default,
            None => 10,
        };
        let is_blank = matches!(c, ' ' | '\t'..='\r') || unit == Unit::Wide && c.is_whitespace();
        let is_point = matches!(c, '.' | ',') || !c.is_ascii();
        let lower = c.to_ascii_lowercase();
        Some(match self {
            Self::Blank if is_blank => Self::Blank,
            Self::Blank if matches!(c, '+' | '-') => Self::Signed,
            Self::Blank | Self::Signed if c == '0' => Self::Zero,
            Self::Blank | Self::Signed if real && matches!(lower, 'i' | 'n') => Self::Name(1),
            Self::Blank | Self::Signed => return Self::Whole(radix(10)).after(c, base, unit),
            Self::Zero if lower == 'x' && (real || radix(16) == 16) => Self::Whole(16),
            Self::Zero if lower == 'b' && radix(2) == 2 => Self::Whole(2),
            Self::Zero => return Self::Whole(radix(8)).after(c, base, unit),
            Self::Whole(radix) if c.is_digit(radix) => self,
            Self::Whole(radix) if real && is_point => Self::Point(radix, 1),
            Self::Point(radix, bytes @ ..4) if !c.is_ascii() => Self::Point(radix, bytes + 1),
            Self::Whole(radix) | Self::Point(radix, _) | Self::Fraction(radix) if real => {
                match (lower, radix) {
                    _ if c.is_digit(radix) => Self::Fraction(radix),
                    ('e', 10) | ('p', 16) => Self::ExponentMark,
                    _ => return None,
                }
            }
            Self::ExponentMark if matches!(c, '+' | '-') => Self::Exponent,
            Self::ExponentMark | Self::Exponent if c.is_ascii_digit() => Self::Exponent,
            Self::Name(3) if c == '(' => Self::Payload,
            Self::Name(letters @ ..8) if c.is_ascii_alphabetic() => Self::Name(letters + 1),
            Self::Payload if c.is_ascii_alphanumeric() || c == '_' => Self::Payload,
            Self::Payload if c == ')' => Self::Done,
            _ => return None,
        })
    }
}
