//! What a server receives and a caller collects.

/// What a slot holds. A region that is not shared stays its holder's alone until that aliases it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// The region's pages, from the slot's start, or zero if there is none.
    pub pages: u64,
    /// Whether another slot, of any enclave, holds it too.
    pub shared: bool,
}

impl Extent {
    /// Twice the pages, plus one if they are shared.
    #[inline]
    pub const fn encode(self) -> u64 {
        self.pages << 1 | self.shared as u64
    }

    /// Undoes [`Self::encode`].
    #[inline]
    pub const fn decode(word: u64) -> Self {
        Self { pages: word >> 1, shared: word & 1 != 0 }
    }
}

/// A call or a reply, as it arrives in `a1` to `a6`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    /// The id of the enclave that sent it, or [`HOST`](crate::HOST). No id is ever used twice.
    pub sender: u64,
    /// The sender's words.
    pub words: [u64; 4],
    /// The region that came with it.
    pub region: Extent,
}

impl Message {
    /// The message in `a0` to `a7`, after a call that succeeded.
    #[inline]
    pub const fn decode([_, sender, words @ .., region, _]: [u64; 8]) -> Self {
        Self { sender, words, region: Extent::decode(region) }
    }
}
