//! The page manager: decides where mappings go, and when pages enter and leave an enclave.
//!
//! A [`Manager`] keeps two maps of its address range. The *layout* says what the program has
//! mapped; the *frames* say which pages the enclave really has. A [`Policy`] decides how closely
//! the second follows the first, and a [`Backend`] carries the decisions out. Between calls:
//!
//! - a committed page in a mapping has exactly that mapping's permissions (unless the policy is
//!   `static`, which stands for hardware that cannot change them);
//! - a committed page in an accessible mapping holds nothing from before that mapping;
//! - the frames list every committed page, so no page is ever accepted twice.
//!
//! The crate does not link `alloc`: its bookkeeping lives in the caller's [`Metadata`].
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod backend;
mod cache;
mod commit;
mod error;
mod frames;
mod keep;
mod layout;
mod manager;
mod metadata;
mod pager;
mod policy;
mod requests;
mod route;
mod runs;
mod tree;
mod window;

pub use backend::{Backend, Refused};
pub use cache::{Cache, Ledger, Supplier, Taken};
pub use error::Error;
pub use frames::Census;
pub use layout::{Layout, Place, Usage};
pub use manager::Manager;
pub use metadata::{Fixed, Full, Metadata, Table};
pub use pager::Pager;
pub use policy::{Base, Keep, Policy, PolicyError};
pub use route::{Route, RouteError};
pub use runs::{RunMap, Value};

/// The largest range that a manager can serve: 8 TiB.
pub const MAX_SPAN: ringfort_base::Pages = ringfort_base::Pages(1 << 31);

/// How often the host should call [`Manager::tick`].
pub const TICK: core::time::Duration = core::time::Duration::from_secs(1);

/// The ticks after which `auto` gives back a page that was kept and not used again.
pub const DECAY_TICKS: u32 = 9;
