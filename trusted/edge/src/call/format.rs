//! Reads the formats of `printf` and `scanf` as glibc does, to learn what the arguments are.

use crate::memory::WORD;
use crate::va_list::Class;
use crate::wide::Unit;

/// Whose format it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// `printf`'s.
    Print,
    /// `scanf`'s.
    Scan,
}

/// What a conversion does with its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Only takes it.
    Value(Class),
    /// Reads a string, up to the precision.
    ReadString(Unit),
    /// Writes this many bytes.
    Write(usize),
    /// Writes a string. Its length modifier is, or would be, at this index of the format.
    WriteString(Unit, usize),
}

/// A width or a precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    /// There is none.
    Unstated,
    /// In the format itself.
    Fixed(usize),
    /// In the argument with this index.
    Argument(usize),
}

/// What follows one `%`.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    /// The index of its argument, and what becomes of that.
    pub operand: Option<(usize, Use)>,
    /// Whether the format gave that index, so that other conversions may have the same.
    pub positional: bool,
    /// The least that is printed.
    pub width: Amount,
    /// For a string, the most.
    pub precision: Amount,
}

/// A conversion's use of an argument, its width and its precision.
type Specification = (Option<Use>, Amount, Amount);

/// The conversions of a format.
#[derive(Clone)]
pub struct Format<T> {
    family: Family,
    unit: Unit,
    text: T,
    index: usize,
    next_argument: usize,
}

/// A length modifier, as the size of the integer that it names.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Modifier {
    Narrow(usize),
    Long,
    LongLong,
}

impl Modifier {
    const fn integer(self) -> usize {
        if let Self::Narrow(size) = self { size } else { WORD }
    }

    const fn unit(self) -> Unit {
        if let Self::Narrow(_) = self { Unit::Byte } else { Unit::Wide }
    }
}

impl<T: Fn(usize) -> u32> Format<T> {
    /// `text` gives the character at an index, and is never asked for one past the terminator.
    pub const fn new(family: Family, unit: Unit, text: T) -> Self {
        Self { family, unit, text, index: 0, next_argument: 0 }
    }

    /// The next character. No wide one beyond a byte's range means anything here.
    fn peek(&self) -> u8 {
        u8::try_from((self.text)(self.index)).unwrap_or(u8::MAX)
    }

    /// Passes the next character, unless it is the terminator.
    fn take(&mut self) -> Option<u8> {
        let character = Some(self.peek()).filter(|&character| character != 0)?;
        self.index += 1;
        Some(character)
    }

    fn eat(&mut self, any: &[u8]) -> bool {
        let found = any.contains(&self.peek());
        self.index += usize::from(found);
        found
    }

    fn number(&mut self) -> Option<usize> {
        let mut number = None;
        while let digit @ b'0'..=b'9' = self.peek() {
            let next = number.unwrap_or(0) * 10 + usize::from(digit - b'0');
            number = Some(next.min(i32::MAX as usize));
            self.index += 1;
        }
        number
    }

    /// The `n$` that is next, if any, as an index.
    fn position(&mut self) -> Option<usize> {
        let start = self.index;
        let position = self.number().and_then(|n| n.checked_sub(1)).filter(|_| self.eat(b"$"));
        if position.is_none() {
            self.index = start;
        }
        position
    }

    fn argument(&mut self, position: Option<usize>) -> usize {
        position.unwrap_or_else(|| {
            self.next_argument += 1;
            self.next_argument - 1
        })
    }

    fn amount(&mut self) -> Option<Amount> {
        if self.eat(b"*") {
            let position = self.position();
            return Some(Amount::Argument(self.argument(position)));
        }
        self.number().map(Amount::Fixed)
    }

    fn modifier(&mut self) -> Modifier {
        if self.eat(b"h") {
            Modifier::Narrow(if self.eat(b"h") { 1 } else { 2 })
        } else if self.eat(b"l") {
            if self.eat(b"l") { Modifier::LongLong } else { Modifier::Long }
        } else if self.eat(b"Lq") {
            Modifier::LongLong
        } else if self.eat(b"jzZt") {
            Modifier::Long
        } else if self.eat(b"w") {
            // C23's exact and fast widths. All the fast types but the smallest are words.
            match (self.eat(b"f"), self.number()) {
                (_, Some(8)) => Modifier::Narrow(1),
                (false, Some(bits @ (16 | 32))) => Modifier::Narrow(bits / 8),
                _ => Modifier::Long,
            }
        } else {
            Modifier::Narrow(4)
        }
    }

    fn print(&mut self) -> Option<Specification> {
        while self.eat(b" +-#0'I") {}
        let width = self.amount().unwrap_or(Amount::Unstated);
        let precision = if self.eat(b".") {
            self.amount().unwrap_or(Amount::Fixed(0))
        } else {
            Amount::Unstated
        };
        let modifier = self.modifier();
        let usage = match self.take()? {
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' | b'B' | b'c' | b'C' | b'p' => {
                Some(Use::Value(Class::Word))
            }
            b'a' | b'A' | b'e'..=b'g' | b'E'..=b'G' => Some(Use::Value(match modifier {
                Modifier::LongLong => Class::LongDouble,
                _ => Class::Double,
            })),
            b's' => Some(Use::ReadString(modifier.unit())),
            b'S' => Some(Use::ReadString(Unit::Wide)),
            b'n' => Some(Use::Write(modifier.integer())),
            _ => None,
        };
        Some((usage, width, precision))
    }

    fn scan(&mut self) -> Option<Specification> {
        let unstated = |usage| Some((usage, Amount::Unstated, Amount::Unstated));
        let mut assigns = true;
        while let flag @ (b'*' | b'\'' | b'I') = self.peek() {
            assigns &= flag != b'*';
            self.index += 1;
        }
        let width = self.number().unwrap_or(1).max(1);
        let modifier_at = self.index;
        let allocates = self.eat(b"m");
        let modifier = self.modifier();
        let letter = self.take()?;
        if letter == b'[' {
            self.eat(b"^");
            self.eat(b"]");
            while self.take()? != b']' {}
        }
        let unit = if letter.is_ascii_uppercase() { Unit::Wide } else { modifier.unit() };
        let usage = match (letter, modifier) {
            (b'%', _) => return unstated(None),
            (b'p', _) => Use::Write(WORD),
            (b's' | b'S' | b'[' | b'c' | b'C', _) if allocates => Use::Write(WORD),
            (b's' | b'S' | b'[', _) => Use::WriteString(unit, modifier_at),
            // From a wide stream, each character may become several bytes.
            (b'c', _) if self.unit == Unit::Wide && unit == Unit::Byte => Use::Write(width * 6),
            (b'c' | b'C', _) => Use::Write(width * unit.size()),
            (b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' | b'n', _) => {
                Use::Write(modifier.integer())
            }
            // Before C99, glibc read this `a` as `m`.
            (b'a', Modifier::Narrow(_)) if b"sS[".contains(&self.peek()) => Use::Write(WORD),
            (b'a' | b'A' | b'e'..=b'g' | b'E'..=b'G', _) => Use::Write(match modifier {
                Modifier::Narrow(_) => 4,
                Modifier::Long => 8,
                Modifier::LongLong => 16,
            }),
            // The scan ends here.
            _ => return None,
        };
        unstated(assigns.then_some(usage))
    }
}

impl<T: Fn(usize) -> u32> Iterator for Format<T> {
    type Item = Conversion;

    fn next(&mut self) -> Option<Conversion> {
        while self.take()? != b'%' {}
        let position = self.position();
        let (usage, width, precision) = match self.family {
            Family::Print => self.print()?,
            Family::Scan => self.scan()?,
        };
        let operand = usage.map(|usage| (self.argument(position), usage));
        Some(Conversion { operand, positional: position.is_some(), width, precision })
    }
}
