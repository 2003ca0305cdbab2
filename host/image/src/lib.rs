//! Turns programs into the pages of a RISC-V enclave.
//!
//! A loader adds a [`Runtime`]'s pages and a [`Program`]'s, and a verifier measures them. Both take
//! them from here, so they cannot disagree. The two lie in separate ranges of addresses, and
//! whatever the runtime learns of the program is in one of the program's own pages.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![forbid(unsafe_code)]

mod binding;
mod elf;
mod error;
mod pages;
mod program;
mod runtime;

pub use binding::bind;
pub use error::{NotAProgram, NotARuntime};
pub use pages::Page;
pub use program::Program;
pub use ringfort_requests::storage::Binding;
pub use runtime::Runtime;

/// The most bytes that a file's segments may load. Zeros that follow them do not count.
pub const MAX_LOADED: u64 = 512 << 20;
