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
