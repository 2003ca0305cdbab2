//! Records how a Linux program uses memory, and reads such recordings back.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

mod event;

pub use event::{Backing, Entry, Event, Mapping, Outcome, ProcessId, Recording};
