//! Oblivious memory: which bytes are accessed shows in no branch and in no address.
//!
//! Blocks live in a `tree`, each on the path to a random leaf. An access reads that path, draws a
//! new leaf, and moves blocks down by the rules of `circuit` or of `path`. Smaller trees hold the
//! leaves of larger ones. `docs/oram.md` says what is hidden, and why the stash is large enough.
//!
//! Only `secret::reveal` turns a secret into something that may steer the program. It is used for
//! the leaf of each access, and for whether the stash has overflowed.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]
#![expect(clippy::similar_names, reason = "`lanes` work on `lines`")]
#![expect(clippy::inline_always, reason = "an access is compiled once for each set of vectors")]

mod blocks;
mod bytes;
mod circuit;
#[expect(unsafe_code, reason = "instructions that the compiler must not choose")]
mod cpu;
mod path;
mod secret;
mod tree;
#[expect(unsafe_code, reason = "sees lines as words and bytes")]
mod vectors;

pub use self::bytes::Oram;
pub use self::secret::reveal_bytes;
pub use self::vectors::{Line, Vectors, lines_of, words_of};

/// The smallest block.
pub const LINE: usize = size_of::<Line>();
/// The most blocks.
pub const MOST_BLOCKS: usize = 1 << 30;

/// How blocks move down the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// Wang, Chan and Shi's Circuit ORAM, with buckets of two and evictions in a fixed order.
    Circuit,
    /// Stefanov et al.'s Path ORAM, with buckets of four.
    Path,
}

impl Algorithm {
    /// The blocks in a stash that overflows less than once in 2^60 accesses.
    pub const fn stash(self) -> usize {
        match self {
            Self::Circuit => circuit::STASH,
            Self::Path => path::STASH,
        }
    }

    const fn bucket(self) -> usize {
        match self {
            Self::Circuit => circuit::BUCKET,
            Self::Path => path::BUCKET,
        }
    }
}

/// The shape of an [`Oram`].
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How blocks move.
    pub algorithm: Algorithm,
    /// A power of two of at least [`LINE`].
    pub block_size: usize,
    /// The blocks in each stash: at least one, and usually [`Algorithm::stash`].
    pub stash: usize,
    /// The instructions to use.
    pub vectors: Vectors,
}

/// What an [`Oram`] is built on.
pub trait Platform {
    /// Memory for the data's buckets, if they are not kept in trusted memory.
    type Far: Far;

    /// Zeros in trusted memory, which last for ever.
    fn lines(&mut self, count: usize) -> Option<&'static mut [Line]>;
    /// Whether the data's buckets go in [`Self::far`] memory.
    fn is_stacked(&self) -> bool;
    /// Far memory with any contents.
    fn far(&mut self, size: usize) -> Option<Self::Far>;
    /// Numbers that cannot be guessed. Every call must run the same instructions.
    fn random(&mut self) -> [u32; 16];
}

/// Memory that can only be copied in and out. It must hide its contents, but need not hide its use.
pub trait Far {
    /// Copies bytes in.
    fn read(&self, offset: usize, to: &mut [u8]);
    /// Copies bytes out.
    fn write(&self, offset: usize, from: &[u8]);
}

/// A stash had no room. A block is lost, so the memory must not be used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overflow;
