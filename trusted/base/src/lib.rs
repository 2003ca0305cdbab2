//! The value types that every part of Ringfort shares: pages, ranges, permissions and sizes.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod page;
mod perm;
mod size;

pub use page::{PAGE_SIZE, Page, PageRange, Pages};
pub use perm::Perm;
pub use size::{SizeError, parse_bytes};
