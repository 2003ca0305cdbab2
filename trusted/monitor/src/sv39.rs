//! The formats of Sv39's entries and of `satp` (Privileged ISA, "Sv39" and "Supervisor Address
//! Translation and Protection").

use ringfort_mmu::{PAGE_SIZE, Perm};

use crate::Frame;
use crate::owners::Pages;

/// The bytes of an entry, and of every other word.
pub const WORD: u64 = 8;

const FRAME_MASK: u64 = (1 << 44) - 1;
const SATP_SV39: u64 = 8;

/// The level of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Leaf = 0,
    Middle = 1,
    Root = 2,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Leaf, Self::Middle, Self::Root];

    #[inline]
    pub const fn below(self) -> Option<Self> {
        match self {
            Self::Leaf => None,
            Self::Middle => Some(Self::Leaf),
            Self::Root => Some(Self::Middle),
        }
    }

    /// The bytes that one entry covers.
    #[inline]
    pub const fn span(self) -> u64 {
        PAGE_SIZE << (9 * self as u32)
    }

    /// Where `table` has its entry for a virtual address.
    #[inline]
    pub const fn slot(self, table: Frame, address: u64) -> u64 {
        table.address() + address / self.span() % (PAGE_SIZE / WORD) * WORD
    }
}

/// A table's entry, with any bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry(pub u64);

impl Entry {
    const VALID: u64 = 1;
    const USER: u64 = 1 << 4;
    const ACCESSED_DIRTY: u64 = 3 << 6;
    /// The two bits that hardware leaves to software, as enclaves' tables use them. The first keeps
    /// an entry from being zero when its page has no permissions.
    const HELD: u64 = 1 << 8;
    const PINNED: u64 = 1 << 9;
    /// In a pointer, the second says that a writable page was loaded somewhere below.
    const ABOVE_WRITABLE: u64 = 1 << 9;

    pub const fn pointer(table: Frame) -> Self {
        Self(table.0 << 10 | Self::VALID)
    }

    /// An enclave's leaf. A and D are set, so hardware neither writes it nor faults for them.
    pub fn user(frame: Frame, perm: Perm) -> Self {
        let access = u64::from(perm.bits()) << 1 | u64::from(!perm.is_empty());
        Self(frame.0 << 10 | Self::HELD | Self::ACCESSED_DIRTY | Self::USER | access)
    }

    pub const fn pinned(self) -> Self {
        Self(self.0 | Self::PINNED)
    }

    pub const fn is_pinned(self) -> bool {
        self.0 & Self::PINNED != 0
    }

    pub const fn above_writable(self) -> Self {
        Self(self.0 | Self::ABOVE_WRITABLE)
    }

    /// Whether a template's entry at `level` is a writable page, or a table that leads to one.
    pub const fn leads_to_writable(self, level: Level) -> bool {
        match level {
            Level::Leaf => self.perm().contains(Perm::WRITE),
            _ => self.0 & Self::ABOVE_WRITABLE != 0,
        }
    }

    pub const fn with_frame(self, frame: Frame) -> Self {
        Self(self.0 & !(FRAME_MASK << 10) | frame.0 << 10)
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn is_valid(self) -> bool {
        self.0 & Self::VALID != 0
    }

    #[inline]
    pub const fn is_leaf(self) -> bool {
        self.is_valid() && !self.perm().is_empty()
    }

    #[inline]
    pub const fn frame(self) -> Frame {
        Frame(self.0 >> 10 & FRAME_MASK)
    }

    #[inline]
    pub const fn perm(self) -> Perm {
        Perm::from_bits_truncate((self.0 >> 1 & 7) as u8)
    }

    /// The pages that a leaf at `level` maps.
    #[inline]
    pub const fn target(self, level: Level) -> Pages {
        Pages { first: self.frame(), count: level.span() / PAGE_SIZE }
    }

    /// Whether a valid entry means what plain Sv39 says. Svnapot would widen a leaf, and Svpbmt
    /// would let it bypass the caches, so their bits count as reserved.
    #[inline]
    pub fn is_well_formed(self, level: Level) -> bool {
        self.0 >> 54 == 0
            && if self.is_leaf() {
                self.perm() == self.perm().effective()
                    && self.frame().address().is_multiple_of(level.span())
            } else {
                self.0 & (Self::USER | Self::ACCESSED_DIRTY) == 0
            }
    }
}

/// The `satp` that selects this root.
pub const fn satp(root: Frame) -> u64 {
    SATP_SV39 << 60 | root.0
}

/// The root that `satp` selects, by all 44 bits, if its mode is Sv39.
#[inline]
pub fn root(satp: u64) -> Option<Frame> {
    (satp >> 60 == SATP_SV39).then_some(Frame(satp & FRAME_MASK))
}
