//! Records how a Linux program uses memory, and reads such recordings back.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

mod event;
mod peaks;
mod space;

pub use event::{Backing, Entry, Event, Mapping, Outcome, ProcessId, Recording};
pub use peaks::Peaks;
pub use space::AddressSpace;
