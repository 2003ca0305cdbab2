//! The words that describe a parameter.

use ringfort_edge::recipe::Unit::{self, Byte, Wide};

/// What the callee does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    InOut,
    Shared,
}

/// What a parameter is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Never read through.
    Ignored,
    Bytes,
    /// Bytes that may hold pointers, which the callee carries but does not follow.
    Data,
    Bits,
    String(Unit),
    Character,
    Integer(Unit),
    Real(Unit),
    Strings,
    Options,
    Vector,
    Message,
    Messages,
    Print(Unit),
    Scan(Unit),
    List,
    Cookie,
    Retained,
    Plain,
    Ioctl,
    Fcntl,
    Prctl,
    SocketOption,
}

pub const DIRECTIONS: &[(&str, Direction)] = &[
    ("in", Direction::In),
    ("out", Direction::Out),
    ("inout", Direction::InOut),
    ("shared", Direction::Shared),
];

/// These are public, and so for ever.
pub const PUBLIC: &[(&str, Kind)] = &[
    ("_", Kind::Ignored),
    ("string", Kind::String(Byte)),
    ("wstring", Kind::String(Wide)),
    ("strings", Kind::Strings),
    ("iovec", Kind::Vector),
    ("msghdr", Kind::Message),
    ("mmsghdr", Kind::Messages),
    ("printf", Kind::Print(Byte)),
    ("wprintf", Kind::Print(Wide)),
    ("scanf", Kind::Scan(Byte)),
    ("wscanf", Kind::Scan(Wide)),
    ("va_list", Kind::List),
    ("cookie", Kind::Cookie),
    ("retained", Kind::Retained),
    ("plain", Kind::Plain),
];

pub const BUILT_IN: &[(&str, Kind)] = &[
    ("data", Kind::Data),
    ("bits", Kind::Bits),
    ("character", Kind::Character),
    ("integer", Kind::Integer(Byte)),
    ("winteger", Kind::Integer(Wide)),
    ("real", Kind::Real(Byte)),
    ("wreal", Kind::Real(Wide)),
    ("options", Kind::Options),
    ("ioctl", Kind::Ioctl),
    ("fcntl", Kind::Fcntl),
    ("prctl", Kind::Prctl),
    ("sockopt", Kind::SocketOption),
];
