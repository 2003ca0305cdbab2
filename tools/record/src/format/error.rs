//! Why a file is refused. Each message reads well after the file's name and a colon.

use std::{fmt, io};

/// Why an input is not a recording that this release can use.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// There is no such file.
    #[error("no such file; make a recording with `ringfort record -o FILE -- CMD`")]
    Missing,
    /// The system could not read it.
    #[error("cannot read the recording: {0}")]
    Io(io::Error),
    /// It has no bytes.
    #[error("the file is empty, so it is not a recording")]
    Empty,
    /// It does not start as a recording does.
    #[error("not a Ringfort recording; make one with `ringfort record -o FILE -- CMD`")]
    Foreign,
    /// It ends too soon.
    #[error("the recording is cut short; copy or record it again")]
    Cut,
    /// Its bytes are not those that were written.
    #[error("the recording is damaged; copy or record it again")]
    Damaged,
    /// A later release wrote it.
    #[error("the recording has format version {version}, which needs a newer Ringfort")]
    Newer {
        /// The version that the file states.
        version: u16,
    },
    /// It is past a limit.
    #[error("the recording is past the limit of {0}")]
    TooLarge(Limit),
    /// It is intact, but no run could have produced it. Holds the rule that it breaks.
    #[error("the recording is inconsistent: {0}")]
    Inconsistent(&'static str),
}

/// The cause is part of the message, so it is not also a `source`.
impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// A bound on what a file can make its reader hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The bytes after decompression.
    Bytes,
    /// The entries.
    Entries,
    /// The samples of the working set.
    Samples,
    /// The processes alive at once.
    Processes,
    /// The bytes in a program's name.
    Name,
}

impl Limit {
    /// The most that is allowed.
    pub const fn most(self) -> u64 {
        match self {
            Self::Bytes => 1 << 28,
            Self::Entries => 1 << 25,
            Self::Samples => 1 << 22,
            Self::Processes => 1 << 16,
            Self::Name => 1 << 10,
        }
    }

    pub(super) fn check(self, count: u64) -> Result<(), ReadError> {
        if count <= self.most() { Ok(()) } else { Err(ReadError::TooLarge(self)) }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = match self {
            Self::Bytes => "bytes after decompression",
            Self::Entries => "events",
            Self::Samples => "samples",
            Self::Processes => "processes at once",
            Self::Name => "bytes in a program's name",
        };
        write!(f, "{} {unit}", self.most())
    }
}
