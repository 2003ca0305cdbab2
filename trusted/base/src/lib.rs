//! The value types that every part of Ringfort shares: pages, ranges, permissions and sizes.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod page;
mod size;

pub use page::{Page, PageRange, Pages};
pub use ringfort_mmu::{PAGE_SIZE, Perm};
pub use size::{SizeError, parse_bytes};
