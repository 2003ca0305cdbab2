//! What the runtime of a RISC-V enclave and its host must agree on: where things lie, the
//! [`Manifest`] of a program, the [`Request`]s and their answers, and how a run ends.
//!
//! Neither side trusts the other. Every record here has one checking constructor, which the
//! receiver applies to its own copy.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod ending;
mod errno;
pub mod layout;
mod manifest;
mod records;
mod request;
pub mod storage;

pub use ending::{Ending, Fault, Lie};
pub use errno::Errno;
pub use manifest::{Manifest, Segment};
pub use records::{Entry, Status};
pub use request::{
    CURRENT_FOLDER, CURRENT_OFFSET, Clock, FOREVER, MAX_FILES, MAX_NAME, MAX_PATH, MAX_STRINGS,
    Request,
};
