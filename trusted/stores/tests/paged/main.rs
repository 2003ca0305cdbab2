//! Tests `paged` through its C table, as the runtime uses it.

mod cache;
mod heap;
mod reference;
#[expect(unsafe_code, reason = "plays the runtime and the host")]
mod rig;
mod security;
mod threads;
