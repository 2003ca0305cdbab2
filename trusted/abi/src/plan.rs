//! What the pass tells the runtime about the program. Every field is one word.

use core::ffi::c_char;

use crate::files::Format;
use crate::store::Operations;

/// The constant `__ringfort_plan_v1`. It is part of what an enclave measures.
#[repr(C)]
pub struct Plan {
    /// The stores that the program uses, by number. With none, there is no [`crate::ThreadBlock`].
    pub stores: *const PlannedStore,
    /// The length of `stores`.
    pub store_count: usize,
    /// Where heap allocations go. The first rule that matches wins.
    pub heap: *const HeapRule,
    /// The length of `heap`.
    pub heap_count: usize,
    /// The variables whose first values must be copied into their stores.
    pub globals: *const Global,
    /// The length of `globals`.
    pub global_count: usize,
    /// The logarithm of the granule's size.
    pub granule_shift: usize,
    /// Options given at link time, spelt as in `RINGFORT_OPTIONS`. Never null.
    pub options: *const c_char,
    /// Nonzero if `RINGFORT_OPTIONS` must not be read at all.
    pub options_locked: usize,
}

/// One store of the program.
#[repr(C)]
pub struct PlannedStore {
    /// What annotations and statistics call it.
    pub name: *const c_char,
    /// Its implementation.
    pub operations: *const Operations,
    /// Nonzero if the pass took it for a direct store.
    pub direct: usize,
    /// A power of two.
    pub page_size: usize,
    /// Options for this store alone, spelt as in `RINGFORT_OPTIONS`. Never null.
    pub options: *const c_char,
    /// Text for a user's store to read as it likes. Never null.
    pub settings: *const c_char,
    /// The pass has given this many bytes at the start to global variables.
    pub reserved: usize,
    /// Nonzero if an annotation names the store. Then `realloc` never moves a block out of it.
    pub annotated: usize,
    /// The number of the store that it is stacked on, which is higher than its own, or zero.
    pub below: usize,
    /// The patterns of the files that it serves, each ended by a line break. Never null.
    pub files: *const c_char,
    /// How those files are kept. Null for the encrypted format.
    pub format: *const Format,
}

/// Sends the allocations of some sizes to a store.
#[repr(C)]
pub struct HeapRule {
    /// The store's number.
    pub store: usize,
    /// The smallest size in bytes.
    pub least: usize,
    /// The largest size in bytes.
    pub most: usize,
}

/// The first value of an annotated global variable that does not start as zeros.
#[repr(C)]
pub struct Global {
    /// Where it lives: a store pointer.
    pub address: usize,
    /// Its first value.
    pub value: *const u8,
    /// The length of `value`.
    pub size: usize,
}
