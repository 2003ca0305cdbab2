//! The page manager's back end for SGX2: asks the host for each change, and believes only
//! `EACCEPT`.
//!
//! It runs against a model of the hardware and the Linux driver. It has not met hardware.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod arch;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
pub mod enclu;
mod platform;
mod protocol;

pub use arch::{ExInfo, SecInfo};
pub use platform::{AcceptError, Cpu, Declined, Host};
pub use protocol::Sgx2;
