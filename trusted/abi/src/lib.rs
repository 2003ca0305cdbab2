//! What the pass, the runtime and the stores agree on.
//!
//! The pass is C++. It learns these numbers from a header that [`header()`] writes at build time, and
//! it names its [`Plan`] after [`VERSION`], so a pass and a runtime that disagree cannot be linked.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change. Only [`store`]
//! and [`files`] mirror public headers.

#![no_std]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

#[expect(unsafe_code, reason = "declares foreign functions")]
pub mod calls;
pub mod files;
mod header;
mod plan;
pub mod pointer;
pub mod store;
mod thread;

pub use header::header;
pub use plan::{Global, HeapRule, Plan, PlannedStore};
pub use thread::{
    FETCHED_BYTES, HELD_SLOTS, LARGEST_LOAD, PRIVATE_BYTES, TLB_ENTRIES, ThreadBlock,
};

/// Raised with every change to a layout or a call of this crate.
pub const VERSION: u64 = 1;
