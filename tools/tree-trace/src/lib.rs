//! What the QEMU plugin and the tree model share: the core that filters a thread's accesses, the
//! messages that carry what is left, and the way to start a program under the plugin.
//!
//! It has no dependency, so the plugin is small and quick to build.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![forbid(unsafe_code)]

mod cache;
mod launch;
mod processor;
mod program;
mod wire;

pub use self::cache::{Cache, Lookup, Shape};
pub use self::launch::{Launch, Setup};
pub use self::processor::{Core, CoreShape, Miss};
pub use self::program::{Architecture, Kind, Obstacle, Program, Refusal};
pub use self::wire::{Batch, Event, Malformed, Message};

/// The bytes in a line of memory.
pub const LINE_BYTES: u64 = 64;
/// The lines in a page of 4 KiB.
pub const PAGE_LINES: u64 = 64;
/// The bytes in a page.
pub const PAGE_BYTES: u64 = LINE_BYTES * PAGE_LINES;
