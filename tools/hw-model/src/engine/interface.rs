//! The engine's commands and errors, with their encodings.

use ringfort_mmt::SUBTREES;

use super::{LINE_BYTES, MEMORY_BYTES, META_ZONE_BYTES, METADATA_BYTES, PAGE_BYTES, Result};

/// What machine mode can ask of the engine. No memory that it is given needs to be zeroed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// Takes the keys and starts an empty forest. It works once after each reset.
    Init {
        /// The address of [`META_ZONE_BYTES`] of memory.
        meta_zone: u64,
        /// The engine locks rather than give out this stamp. `u64::MAX` is the whole range.
        stamp_limit: u64,
    },
    /// Starts a subtree, whose lines all read as zeros.
    Allocate {
        /// An address divided by [`SUBTREE_SPAN`](super::SUBTREE_SPAN).
        subtree: u64,
        /// The address of [`METADATA_BYTES`] of memory, which are the engine's until it is revoked.
        metadata: u64,
    },
    /// Ends a subtree. What its lines held is lost.
    Revoke {
        /// As it was allocated.
        subtree: u64,
    },
    /// Makes a page of an allocated subtree read as zeros, and forgets its tags.
    ///
    /// A page that was written with protection and then without needs this before its next
    /// protected write. Otherwise an overflow could check the stale lines, and lock the engine.
    Clear {
        /// An address divided by [`PAGE_BYTES`].
        page: u64,
    },
    /// An opcode that is none of those.
    Unknown(u8),
}

impl Command {
    /// The opcode and the two operands.
    pub fn encode(self) -> (u8, u64, u64) {
        match self {
            Self::Init { meta_zone, stamp_limit } => (1, stamp_limit, meta_zone),
            Self::Allocate { subtree, metadata } => (2, subtree, metadata),
            Self::Revoke { subtree } => (3, subtree, 0),
            Self::Clear { page } => (4, page, 0),
            Self::Unknown(opcode) => (opcode, 0, 0),
        }
    }

    /// Refuses what would be wrong in any state.
    pub(super) fn check(self) -> Result<()> {
        let below = |number, end| if number < end { Ok(()) } else { Err(Error::OutOfRange) };
        match self {
            Self::Init { meta_zone, .. } => check_range(meta_zone, META_ZONE_BYTES),
            Self::Allocate { subtree, metadata } => {
                below(subtree, SUBTREES).and(check_range(metadata, METADATA_BYTES))
            }
            Self::Revoke { subtree } => below(subtree, SUBTREES),
            Self::Clear { page } => below(page, MEMORY_BYTES / PAGE_BYTES),
            Self::Unknown(_) => Err(Error::UnknownCommand),
        }
    }
}

pub(super) fn check_range(address: u64, bytes: u64) -> Result<()> {
    if address > MEMORY_BYTES - bytes {
        Err(Error::OutOfRange)
    } else if !address.is_multiple_of(LINE_BYTES) {
        Err(Error::Misaligned)
    } else {
        Ok(())
    }
}

/// Why a request was refused. The numbers are the hardware's status codes, where 0 is success.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
pub enum Error {
    /// The engine is locked until a reset.
    #[error("integrity check failed: memory was changed, moved or replayed")]
    Tampered = 1,
    /// Likewise.
    #[error("the engine has used up its stamps")]
    Exhausted = 2,
    /// A caller's mistake, like all below.
    #[error("the engine has no such command")]
    UnknownCommand = 3,
    /// Only the hardware's bus can ask for anything else.
    #[error("the engine only reads and writes whole lines")]
    Unsupported = 4,
    /// See [`MEMORY_BYTES`]. The hardware also gives it for a plain access that memory fails.
    #[error("the address is beyond physical memory")]
    OutOfRange = 5,
    /// See [`LINE_BYTES`].
    #[error("the address is not that of a line")]
    Misaligned = 6,
    /// See [`Command::Init`].
    #[error("the engine is not initialised")]
    Uninitialised = 7,
    /// A second start under the same keys would repeat counters.
    #[error("the engine is initialised already")]
    Initialised = 8,
    /// See [`Command::Allocate`].
    #[error("the subtree is not allocated")]
    Unallocated = 9,
    /// See [`Command::Revoke`].
    #[error("the subtree is allocated already")]
    Allocated = 10,
}

impl Error {
    /// In the order of their codes.
    pub const ALL: [Self; 10] = [
        Self::Tampered,
        Self::Exhausted,
        Self::UnknownCommand,
        Self::Unsupported,
        Self::OutOfRange,
        Self::Misaligned,
        Self::Uninitialised,
        Self::Initialised,
        Self::Unallocated,
        Self::Allocated,
    ];
}

impl From<ringfort_mmt::Error> for Error {
    fn from(error: ringfort_mmt::Error) -> Self {
        match error {
            ringfort_mmt::Error::Tampered => Self::Tampered,
            ringfort_mmt::Error::Exhausted => Self::Exhausted,
            ringfort_mmt::Error::Unallocated => Self::Unallocated,
            ringfort_mmt::Error::Allocated => Self::Allocated,
            ringfort_mmt::Error::OutOfRange => Self::OutOfRange,
        }
    }
}
