//! Rust references for the hardware blocks in `hw/rtl`.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

pub mod engine;
