//! The calls of the Linux driver for RISC-V enclaves, made safe. The driver itself is in
//! `host/linux/driver`.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

mod device;
mod error;
mod uapi;

pub use device::{Device, Load, Owner};
pub use error::Error;
pub use uapi::{Figures, HEADER_ROOM, REPORT_ROOM};
