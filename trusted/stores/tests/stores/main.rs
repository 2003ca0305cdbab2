//! Tests `paged` and `oram` through their C tables, as the runtime uses them.

mod cache;
mod heap;
#[expect(unsafe_code, reason = "plays the host")]
mod host;
mod oram;
mod reference;
#[expect(unsafe_code, reason = "plays the runtime")]
mod rig;
mod security;
mod threads;
mod tree;
