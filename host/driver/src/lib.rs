//! The calls of the Linux driver for RISC-V enclaves, made safe. The driver itself is in
//! `host/linux/driver`.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

mod device;
mod error;
mod file;
mod port;
mod uapi;

pub use device::{Device, Load, Owner, Stopper};
pub use error::Error;
pub use file::Mapping;
pub use port::Port;
pub use uapi::{Figures, REPORT_ROOM};
