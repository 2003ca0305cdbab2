//! The store interface, its building blocks, `paged` and `oram`.
//!
//! A store implements [`Store`] and one of [`CachedStore`] and [`DirectStore`], and is given its
//! name by [`export_cached!`] or [`export_direct!`]. Most cached stores need only implement
//! [`blocks::Backing`], and export a [`blocks::Cached`] of it. `docs/stores.md` is the guide.

#![cfg_attr(not(test), no_std)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod cache;
mod cached;
mod direct;
mod heap;
mod oram;
mod paged;
#[expect(unsafe_code, reason = "raw memory and the C interface, behind safe types")]
mod raw;
#[macro_use]
mod store;
mod table;

pub use raw::host::{Host, Untrusted};
pub use store::{CachedStore, Cipher, Counters, DirectStore, Fork, Layout, Params, Store};

/// Parts to build a store from.
pub mod blocks {
    pub use crate::cache::{Backing, CacheThread, FrameCache};
    pub use crate::cached::Cached;
    pub use crate::heap::{Heap, HeapThread, Space};
    pub use crate::raw::lock::{Guard, Lock};
    pub use crate::table::PageTable;
}

/// For the macros, and no part of the interface.
#[doc(hidden)]
pub mod __private {
    pub use ringfort_abi::store::Operations;

    pub use crate::raw::export::{cached, direct};
}

export_cached!(paged, blocks::Cached<paged::Sealed>);
export_direct!(oram, oram::Oblivious);
