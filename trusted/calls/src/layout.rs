//! Limits, an enclave's address space, and the records that cross the boundary.

use core::ops::Range;

use ringfort_mmu::PAGE_SIZE;

/// The most items in a list, and the most pages in a range. It bounds the time of a call.
pub const MAX_BATCH: u64 = 512;

/// The aligned pages that one subtree of the tree engine protects.
pub const SUBTREE_PAGES: u64 = 1024;
/// The adjacent pages of a *room*, which holds one subtree's nodes and tags.
pub const ROOM_PAGES: u64 = 145;

/// The `source` of a page that starts as zeros.
pub const ZEROS: u64 = u64::MAX;

/// The addresses at which an enclave has only secure pages: its own, or its template's.
pub const PRIVATE: Range<u64> = PAGE_SIZE..REGIONS.start;

/// The addresses of its [`SLOTS`] slots. Each holds at most one *region*: secure pages, for loads
/// and stores, that move between enclaves whole.
pub const REGIONS: Range<u64> = SHARED.start - SLOTS * SLOT_BYTES..SHARED.start;
/// The number of slots, and so the most regions and unanswered calls that an enclave can have.
pub const SLOTS: u64 = 32;
/// The distance between slots, and the size of the largest region.
pub const SLOT_BYTES: u64 = 1 << 30;
/// Added to a slot's number, sends its region with the message.
pub const SEND: u64 = 1 << 8;
/// Added to a slot's number, keeps the call from waiting.
pub const NO_WAIT: u64 = 1 << 9;
/// The most calls that can nest, the first included.
pub const MAX_DEPTH: usize = 8;
/// The sender of a message from the host. No enclave has this id.
pub const HOST: u64 = 0;
/// What an enclave passes to `Identify` in place of its own id.
pub const ITSELF: u64 = u64::MAX;
/// Added to the `versions` of `SealingKey`, selects the key that a file server may be given.
pub const STORAGE_KEY: u64 = 1 << 16;

/// The addresses at which it has only the host's pages: the last 64 GiB of Sv39's lower half.
/// So an address alone says whether its contents can be trusted.
pub const SHARED: Range<u64> = (3 << 36)..(1 << 38);

/// What [`HostCall::Query`](crate::HostCall::Query) can give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    /// The version of these calls.
    Version = 0,
    /// The bytes of the monitor, its metadata and the table area.
    FixedBytes = 1,
    /// The pages that the host has donated or lent, and not got back.
    SecurePages = 2,
    /// The donated pages that no enclave holds.
    FreePages = 3,
    /// The enclaves that exist.
    Enclaves = 4,
    /// The address at which the table area starts, with its part for leaf tables.
    LeafTables = 5,
    /// The address of its part for middle tables.
    MiddleTables = 6,
    /// The address of its part for roots.
    RootTables = 7,
    /// The address at which it ends.
    TablesEnd = 8,
}

impl Figure {
    /// The figure of this number.
    pub fn decode(number: u64) -> Option<Self> {
        let counts = [Self::FixedBytes, Self::SecurePages, Self::FreePages, Self::Enclaves];
        let bounds = [Self::LeafTables, Self::MiddleTables, Self::RootTables, Self::TablesEnd];
        let mut figures = [Self::Version].into_iter().chain(counts).chain(bounds);
        figures.find(|&figure| figure as u64 == number)
    }
}

/// A hart's integer state: word `n` is `xn`, except that `pc` takes the place of `x0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Registers(pub [u64; 32]);

impl Registers {
    /// The index of the program counter.
    pub const PC: usize = 0;
    /// The index of the stack pointer.
    pub const SP: usize = 2;
    /// The index of the first argument.
    pub const A0: usize = 10;

    /// `a0` to `a7`.
    #[inline]
    pub fn arguments(&self) -> [u64; 8] {
        core::array::from_fn(|index| self.0[Self::A0 + index])
    }
}

/// What an enclave's handler finds at `sp`, and in `a0`. Floating-point state is left as it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Upcall {
    /// The state at the exception. Its `pc` is that of the instruction which raised it.
    pub registers: Registers,
    /// `mcause`.
    pub cause: u64,
    /// `mtval`: the address, for a page fault.
    pub value: u64,
}
