//! The thread-local block that generated code reads.

/// The entries of a thread's table of translations. A power of two.
pub const TLB_ENTRIES: usize = 16384;
/// How many translations a loop can hold while it makes others.
pub const HELD_SLOTS: usize = 8;
/// The size of [`ThreadBlock::private`].
pub const PRIVATE_BYTES: usize = 2048;
/// The most bytes that one call of `__ringfort_load` asks for.
pub const LARGEST_LOAD: usize = 256;
/// The most bytes that one call of `__ringfort_fetch` asks for.
pub const FETCHED_BYTES: usize = 64 << 10;

/// One thread's translations. The pass defines the variable, and it starts as zeros.
///
/// Addresses are translated by *granule*: the smallest page size of the program's cached stores.
/// The entry for `address` is number `(address / granule) % TLB_ENTRIES`, and generated code reads
/// `n` bytes thus:
///
/// ```text
/// if address - readable[entry] <= granule - n {     // both sums wrap
///     read at address + distance[entry]
/// } else {
///     call the runtime
/// }
/// ```
///
/// So one comparison covers both a miss and an access that straddles granules. An empty entry is
/// all zeros, which maps the null page to itself. Plain memory has entries too, each of which maps
/// a granule to itself, and so the check needs no branch on the tag.
///
/// An entry pins its page. Only its own thread changes it, and only inside a call to the runtime.
/// Generated code forgets every translation at such a call, but for those in `held`.
#[repr(C, align(64))]
pub struct ThreadBlock {
    /// The runtime's own state.
    pub private: [u8; PRIVATE_BYTES],
    /// Generated code writes an address here *before* it translates it. The translation then stays
    /// valid, whatever else the thread translates, until that slot is written again or the thread
    /// calls other instrumented code. Slots are never cleared.
    pub held: [usize; HELD_SLOTS],
    /// The first address of the granule that each entry translates.
    pub readable: [usize; TLB_ENTRIES],
    /// The same if the store knows that the page may be written, and zero otherwise.
    pub writable: [usize; TLB_ENTRIES],
    /// How far that granule's bytes are from its address.
    pub distance: [usize; TLB_ENTRIES],
}
