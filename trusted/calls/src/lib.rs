//! The calls of the RISC-V monitor: what the monitor, the host's driver and the enclave runtime
//! must agree on.
//!
//! Calls follow the SBI's convention: `ecall` with the extension in `a7`, the function in `a6` and
//! arguments from `a0`. The answer is an [`Error`]'s code or zero in `a0`, and a value in `a1`.
//! Every other register is kept, except by `Run`, `Act` and the calls that give a [`Message`].
//! Whatever a call reads or writes in memory is aligned to, and padded to, little-endian 64-bit words.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod call;
mod error;
mod layout;
mod message;
mod stop;

pub use call::{EnclaveCall, HostCall};
pub use error::Error;
pub use layout::{
    Figure, HOST, ITSELF, MAX_BATCH, MAX_DEPTH, NO_WAIT, PRIVATE, REGIONS, ROOM_PAGES, Registers,
    SEND, SHARED, SLOT_BYTES, SLOTS, STORAGE_KEY, SUBTREE_PAGES, Upcall, ZEROS,
};
pub use message::{Extent, Message};
pub use stop::Stop;

/// What [`Figure::Version`] gives.
pub const VERSION: u64 = 2;
