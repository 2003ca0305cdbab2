//! Reads, checks and edits the config files of six enclave runtimes.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![expect(dead_code, reason = "the dialects' rules have no reader yet")]

mod dialect;
mod limits;
mod notation;
mod problem;
mod runtime;
mod syntax;

pub use limits::{Edmm, Limits, Quantity, Source, Variant};
pub use notation::Value;
pub use problem::{Problem, Severity};
pub use runtime::{Runtime, UnknownRuntime};
