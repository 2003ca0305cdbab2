//! Recipes: what to do with each pointer of a call, as bytes that the pass puts in the program.
//!
//! A recipe is a count and that many [`Step`]s of [`STEP_BYTES`] each. The compiler that writes one
//! and the runtime that reads it come from the same build, so the encoding may change freely.

pub use crate::wide::Unit;

/// The size of an encoded step.
pub const STEP_BYTES: usize = 16;
/// How many buffers of one call may be pointed into.
pub const NOTES: u8 = 4;

macro_rules! actions {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What a step does with its argument.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action { $($(#[$doc])* $name,)* }

        impl Action {
            const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

actions! {
    /// Lends `length` bytes to be read.
    Read,
    /// Lends `length` bytes to be read and written.
    Write,
    /// Lends `length` bytes that other threads use at the same time.
    Share,
    /// Lends `length` bits, rounded up to words, to be read and written.
    Bits,
    /// Lends `length` bytes. The result counts what was written: in place of the first factor, or
    /// if the length is constant, in bytes.
    FillToResult,
    /// Lends `length` bytes. The first factor is behind a pointer, and says how many were written.
    FillToLength,
    /// Lends `length` characters, into which a string may be written.
    FillString,
    /// Lends a string of at most `length` characters to be read.
    ReadString,
    /// Lends a string to be changed in place.
    WriteString,
    /// Lends one multibyte character of at most `length` bytes.
    Character,
    /// Lends the integer that a string starts with. `length` is its base.
    Integer,
    /// Lends the floating-point number that a string starts with.
    Real,
    /// Lends an array of strings that ends with null.
    Strings,
    /// Lends the strings from this argument up to a null one, and an array of strings after that.
    StringArguments,
    /// Lends an array of `length` strings to be reordered. The callee keeps pointers into them.
    Options,
    /// Lends `length` of `struct iovec` whose buffers are read.
    ReadVector,
    /// Lends `length` of `struct iovec` whose buffers are written.
    WriteVector,
    /// Lends a `struct msghdr` to send.
    Send,
    /// Lends a `struct msghdr` to receive into.
    Receive,
    /// Lends `length` of `struct mmsghdr` to send.
    SendMany,
    /// Lends `length` of `struct mmsghdr` to receive into.
    ReceiveMany,
    /// Lends a `printf` format, and what it names among the arguments from `other` on.
    Print,
    /// The same, where `other` is a `va_list`.
    PrintList,
    /// Lends a `scanf` format, and what it names among the arguments from `other` on.
    Scan,
    /// The same, where `other` is a `va_list`.
    ScanList,
    /// Lends the operand of the `ioctl` request in the argument before.
    Ioctl,
    /// Likewise for `fcntl`.
    Fcntl,
    /// Likewise for `prctl`.
    Prctl,
    /// Lends `length` bytes to `setsockopt`, and what they point to.
    SocketOption,
    /// The callee stores pointers into the buffer noted as `other` among these `length` bytes.
    Points,
    /// The result may point into the buffer noted as `other`.
    Returns,
}

/// One factor of a length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factor {
    /// Nothing.
    One,
    /// The argument with this index.
    Argument(u8),
    /// The 32 bits that it points to.
    Behind32(u8),
    /// The 64 bits that it points to.
    Behind64(u8),
    /// As much as there is.
    Unbounded,
}

/// A product that is worked out at each call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Length {
    /// What varies.
    pub factors: [Factor; 2],
    /// What does not.
    pub scale: u32,
}

impl Length {
    /// No limit.
    pub const UNBOUNDED: Self = Self { factors: [Factor::Unbounded, Factor::One], scale: 1 };

    /// The same at each call.
    pub const fn constant(scale: u32) -> Self {
        Self { factors: [Factor::One; 2], scale }
    }
}

/// What to do with one argument. Steps are taken in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// What to do.
    pub action: Action,
    /// The index of the argument.
    pub argument: u8,
    /// The pointer is not the argument but behind it, and the callee may advance it.
    pub indirect: bool,
    /// The width of a string's characters.
    pub unit: Unit,
    /// As the action says.
    pub length: Length,
    /// As the action says.
    pub other: u8,
    /// The number, below [`NOTES`], by which later steps refer to this buffer.
    pub note: Option<u8>,
}

impl Step {
    /// A step with no more to say than this.
    pub const fn new(action: Action, argument: u8) -> Self {
        let (unit, length) = (Unit::Byte, Length::UNBOUNDED);
        Self { action, argument, indirect: false, unit, length, other: 0, note: None }
    }

    /// Its bytes in a recipe.
    pub fn encode(self) -> [u8; STEP_BYTES] {
        let factors = self.length.factors.map(|factor| match factor {
            Factor::One => [0, 0],
            Factor::Argument(index) => [1, index],
            Factor::Behind32(index) => [2, index],
            Factor::Behind64(index) => [3, index],
            Factor::Unbounded => [4, 0],
        });
        let mut bytes = [0; STEP_BYTES];
        bytes[..6].copy_from_slice(&[
            self.action as u8,
            self.argument,
            self.indirect.into(),
            (self.unit == Unit::Wide).into(),
            self.other,
            self.note.unwrap_or(NOTES),
        ]);
        bytes[8..12].copy_from_slice(factors.as_flattened());
        bytes[12..].copy_from_slice(&self.length.scale.to_le_bytes());
        bytes
    }

    /// The reverse of [`Self::encode`].
    #[inline]
    pub fn decode(bytes: &[u8; STEP_BYTES]) -> Option<Self> {
        let factor = |at: usize| match bytes[at] {
            0 => Factor::One,
            1 => Factor::Argument(bytes[at + 1]),
            2 => Factor::Behind32(bytes[at + 1]),
            3 => Factor::Behind64(bytes[at + 1]),
            _ => Factor::Unbounded,
        };
        let scale = u32::from_le_bytes(*bytes.last_chunk()?);
        Some(Self {
            action: *Action::ALL.get(usize::from(bytes[0]))?,
            argument: bytes[1],
            indirect: bytes[2] != 0,
            unit: if bytes[3] == 0 { Unit::Byte } else { Unit::Wide },
            other: bytes[4],
            note: (bytes[5] < NOTES).then_some(bytes[5]),
            length: Length { factors: [factor(8), factor(10)], scale },
        })
    }
}
