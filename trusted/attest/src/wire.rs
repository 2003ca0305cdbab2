//! What the formats share: a magic and a version, then fields of fixed size with no padding.
//!
//! Every signature covers the magic, so bytes signed as one format never pass for another.

use core::fmt;

use crate::Error;

/// The version of every format. Integers are little-endian.
const VERSION: u16 = 1;

/// The length of the magic and the version.
pub const PREAMBLE: usize = 10;

/// A kind of bytes that this crate writes and reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A signed monitor or runtime.
    Image,
    /// A device's word on which monitor holds a key.
    Certificate,
    /// What the first stage leaves for the monitor.
    Handoff,
    /// A monitor's word on what an enclave runs.
    Report,
    /// An owner's word on which program is theirs.
    Manifest,
}

impl Format {
    const fn magic(self) -> &'static [u8; 8] {
        match self {
            Self::Image => b"RFORTIMG",
            Self::Certificate => b"RFORTCRT",
            Self::Handoff => b"RFORTKEY",
            Self::Report => b"RFORTREP",
            Self::Manifest => b"RFORTMAN",
        }
    }

    /// Writes the preamble and `fields`. The rest stays zero, as room for a signature.
    pub(crate) fn write<const N: usize>(self, fields: &[&[u8]]) -> [u8; N] {
        concat([&self.magic()[..], &VERSION.to_le_bytes()].iter().chain(fields))
    }

    /// Checks the preamble, and returns a reader of the fields.
    pub(crate) fn read(self, bytes: &[u8]) -> Result<Reader<'_>, Error> {
        let rest = bytes.strip_prefix(self.magic()).ok_or(Error::Magic(self))?;
        let mut reader = Reader { format: self, rest };
        match u16::from_le_bytes(*reader.take()?) {
            VERSION => Ok(reader),
            other => Err(Error::Unsupported(self, other)),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Image => "image",
            Self::Certificate => "certificate",
            Self::Handoff => "handoff",
            Self::Report => "report",
            Self::Manifest => "manifest",
        })
    }
}

/// Lays `fields` end to end, and fills up with zeros.
pub fn concat<'a, const N: usize>(fields: impl IntoIterator<Item = &'a &'a [u8]>) -> [u8; N] {
    let (mut bytes, mut at) = ([0; N], 0);
    for field in fields {
        bytes[at..][..field.len()].copy_from_slice(field);
        at += field.len();
    }
    bytes
}

/// Takes fields from bytes that may have any length and contents.
pub struct Reader<'a> {
    format: Format,
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn take<const N: usize>(&mut self) -> Result<&'a [u8; N], Error> {
        let (field, rest) = self.rest.split_first_chunk().ok_or(Error::Truncated(self.format))?;
        self.rest = rest;
        Ok(field)
    }

    /// Refuses bytes after the last field, which no signature would cover.
    pub fn end(self) -> Result<(), Error> {
        if self.rest.is_empty() { Ok(()) } else { Err(Error::Malformed(self.format)) }
    }
}
