//! The Mountable Merkle Tree: counters in untrusted memory that cannot be changed or replayed.
//!
//! A [`Forest`] has a [`Counter`] for each of 2^33 items, such as lines or pages. An item that is
//! sealed under its number and counter is fresh, because no item has the same counter twice.
//! `docs/tree.md` gives the layout and the argument.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod forest;
mod mounts;
mod node;
mod tree;

use siphasher::sip::SipHasher24;

pub use self::forest::{Advanced, Forest};
pub use self::node::{Counter, Leaf};

/// The counters in a subtree.
pub const SUBTREE_ITEMS: u64 = 1 << 16;
/// The counters in a leaf.
pub const LEAF_ITEMS: u64 = 64;
/// The most subtrees.
pub const SUBTREES: u64 = 1 << 17;
/// The untrusted memory for one subtree's nodes.
pub const SUBTREE_BYTES: u64 = tree::NODES * tree::LINE;
/// The untrusted memory for the root tree, the subtrees' roots and their tags.
pub const META_ZONE_BYTES: u64 = SUBTREE_BYTES + tree::ROOT_LINES * (tree::LINE + 8);

/// What a [`Forest`] is built on. The memory may hold anything, at first and at any later time.
pub trait Platform {
    /// Copies bytes in.
    fn read(&mut self, address: u64, to: &mut [u8]);
    /// Copies bytes out.
    fn write(&mut self, address: u64, from: &[u8]);
    /// The key that was in use when the forest gave out this stamp. See [`Forest::new_key`].
    fn key(&self, stamp: u64) -> &Key;
}

/// A key of SipHash-2-4. It must be random, and new for each forest.
pub struct Key(SipHasher24);

impl From<[u8; 16]> for Key {
    fn from(bytes: [u8; 16]) -> Self {
        Self(SipHasher24::new_with_key(&bytes))
    }
}

/// Why a request was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The forest refuses every later request too, so a forger has one try.
    #[error("integrity check failed: a node of the tree was changed, moved or replayed")]
    Tampered,
    /// Likewise final.
    #[error("the integrity tree has used up its counters")]
    Exhausted,
    /// A caller's mistake.
    #[error("the subtree is not allocated")]
    Unallocated,
    /// A caller's mistake.
    #[error("the subtree is allocated already")]
    Allocated,
    /// A caller's mistake.
    #[error("the integrity tree does not reach so far")]
    OutOfRange,
}

type Result<T> = core::result::Result<T, Error>;
