//! The logic of the RISC-V monitor: who owns each page, what confines the host, and enclaves.
//!
//! Firmware makes one [`Monitor`], and a [`Hart`] for each hart, to which it passes traps. All
//! that touches hardware is behind [`Platform`] and [`Hardware`]. Whatever the host and enclaves ask:
//!
//! - every page of RAM has one [`Owner`], and is wiped when it passes to another, unless it is sent
//!   as part of a region or lent as a room;
//! - no translation of the host's ends at a secure page, and none of an enclave's at another's,
//!   except that a copy maps its template's, and cannot write them;
//! - a region is mapped only by its holders, and only a holder can make another;
//! - a refused call changes nothing, except that a batch of entries keeps those before the
//!   refusal, and that a call between enclaves ends when either side is found gone;
//! - with [`Hardware`], every page of the pool, an enclave or a region is under a subtree, and an
//!   enclave that has locked ways of the cache runs only with them;
//! - nothing panics.
//!
//! There are three locks, the pool's, the subtrees' and the switchboard of calls between enclaves,
//! and they never nest. Entry writes, upcalls and switches to and from the host take none.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod board;
mod buffer;
mod enclave;
mod forest;
mod gstage;
mod guard;
mod hardware;
mod hart;
mod monitor;
mod owners;
mod platform;
mod pool;
mod sv39;

pub use board::{Board, BootError, Device, MAX_HARTS, PmpEntry, Power};
pub use forest::META_ZONE_PAGES;
pub use hardware::{Hardware, PLAIN};
pub use hart::{Hart, Trap};
pub use monitor::Monitor;
pub use owners::Owner;
pub use platform::{Float, Frame, Platform, World};

#[inline]
const fn low_half(word: u64) -> u32 {
    (word & 0xffff_ffff) as u32
}
