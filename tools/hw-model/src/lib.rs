//! Rust references for the hardware blocks in `hw/rtl`.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

pub mod cache;
pub mod engine;
pub mod memory;
pub mod walker;
