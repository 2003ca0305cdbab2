//! Why the manager refuses a request.

use crate::{Full, Refused};

/// A refused request. Mappings, their contents and their permissions are as they were before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The range is empty, or is not inside the manager's span.
    #[error("the range is empty or lies outside the enclave")]
    BadRange,
    /// Part of the range is not mapped.
    #[error("part of the range is not mapped")]
    NotMapped,
    /// The mapping does not allow the access that faulted.
    #[error("the mapping does not allow this access")]
    Forbidden,
    /// No free range is long enough.
    #[error("no free range of addresses is long enough")]
    NoRoom,
    /// The host has no more pages, even after every kept page went back to it.
    #[error("the host has no more enclave memory")]
    NoMemory,
    /// The manager's own tables are full.
    #[error("the page manager has no room for more ranges")]
    NoMetadata,
    /// The host would not narrow a page's permissions.
    #[error("the host refused to change permissions")]
    HostRefused,
}

impl From<Full> for Error {
    fn from(Full: Full) -> Self {
        Self::NoMetadata
    }
}

impl From<Refused> for Error {
    fn from(Refused: Refused) -> Self {
        Self::HostRefused
    }
}
