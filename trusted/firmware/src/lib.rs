//! The decisions of the machine-mode firmware, as functions that can be tested on any machine.
//!
//! The images add `src/image`, which carries them out on a RISC-V hart.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod entropy;
mod host_tree;
mod plan;
mod plic;
mod satp;
pub mod sbi;

pub use entropy::Entropy;
pub use host_tree::prune_for_host;
pub use plan::Plan;
pub use plic::PlicAccess;
pub use satp::SatpAccess;
