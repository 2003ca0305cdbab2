//! The first stage of a boot on QEMU's `virt` board, and what it shares with the firmware: where
//! things lie, and what the device tree says of the machine.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![cfg_attr(not(test), no_std)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

#[cfg(target_os = "none")]
pub mod board;
mod hardware;
pub mod layout;
pub mod tree;

pub use hardware::{Inventory, Unsupported, extensions};
