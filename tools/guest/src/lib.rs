//! The programs inside the virtual machine, and what they share with `ringfort-vm` outside it.
//!
//! The machine has no disk and no network. What goes in before it starts is an [`Archive`] that
//! holds an [`Order`]. All else travels over its serial line, as the frames of [`wire`].
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![forbid(unsafe_code)]

mod archive;
mod changes;
mod message;
mod order;
pub mod paths;
pub mod wire;

pub use archive::Archive;
pub use changes::{Survey, digest};
pub use message::{CHUNK, Change, Figures, Inward, Outward, Status, Stream};
pub use order::{Order, Port};

/// The most copies in one run. Each has a thread, whose mappings count against Linux's 65,530.
pub const MAX_COPIES: u32 = 10_000;

/// What is said when a program is forked without its owner's manifest.
pub const NO_MANIFEST: &str =
    "no --manifest is given, so one is signed with a public development key";
