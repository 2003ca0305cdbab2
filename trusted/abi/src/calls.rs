//! The symbols by which generated code, the runtime and the wrappers find each other.
//!
//! Every function here takes plain addresses as well as store pointers, and leaves `errno` alone
//! unless it stands in for a function of the C library. A call may drop any translation of the
//! calling thread that is neither held nor lent.
//!
//! Each thread has a stack of *debts*: loans, scratch buffers, annotated locals, open annotations
//! and running signal handlers. `__ringfort_mark` gives its height and `__ringfort_unwind` settles
//! it down to a height. So `longjmp` and exceptions need only unwind where they land.

use core::ffi::{c_char, c_void};

use crate::{Plan, ThreadBlock};

/// What the borrower of some bytes will do with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(usize)]
pub enum Loan {
    /// Only read them.
    Read,
    /// Read and write them. If they had to be copied, all are copied back.
    Write,
    /// Use them together with other threads, as a mutex or an atomic variable is used. All who
    /// borrow the same bytes at the same time get the same address.
    Shared,
}

// The pass defines these. It also defines `__ringfort_active` if the program has a store, which is
// how an instrumented shared library knows whether there is a runtime to call.
unsafe extern "C" {
    /// The program's plan.
    pub safe static __ringfort_plan_v1: Plan;
    /// The calling thread's block, or null if the program has no store.
    pub safe fn __ringfort_thread() -> *mut ThreadBlock;
}

// The runtime defines these.
unsafe extern "C" {
    /// Opens the stores and fills the global variables, unless that has been done. The pass makes
    /// it the program's first constructor.
    pub safe fn __ringfort_start();

    /// Where the `size` bytes at `address` can be used in place, or null if they straddle
    /// granules, are in a direct store or were never allocated. It never stops the program for a
    /// wild address, since loops ask ahead of their accesses. It fills the TLB, also for a plain
    /// address, which it always returns as it is.
    pub safe fn __ringfort_span(address: usize, size: usize, write: bool) -> *mut u8;
    /// Where the `size` bytes at `address` can be used in place, if they are plain, or if the TLB
    /// has all their granules and the frames are in order. Otherwise null. Unlike the other calls,
    /// it drops no translation.
    pub safe fn __ringfort_extent(address: usize, size: usize, write: bool) -> *mut u8;
    /// For a loop over an oblivious store: a buffer that stands for the `size` bytes that start
    /// `before` bytes ahead of `address`, at most [`crate::FETCHED_BYTES`]. With `read` it is filled.
    /// The result is where `address` is in it, and is valid until the same held slot is used again.
    /// It is null if `address` is not in a direct store, and in a signal handler.
    pub safe fn __ringfort_fetch(
        address: usize,
        before: usize,
        size: usize,
        slot: usize,
        read: bool,
    ) -> *mut u8;
    /// Writes back what `__ringfort_fetch` gave as `place`, unless `address` is null.
    pub fn __ringfort_commit(address: usize, before: usize, size: usize, place: usize);
    /// Where the `size` bytes at `address` can be read until the next call: in place as above, or
    /// else in a copy that is aligned to 64. `size` is at most [`crate::LARGEST_LOAD`].
    pub safe fn __ringfort_load(address: usize, size: usize) -> *const u8;
    /// Writes the low `size` bytes of `value`: with one instruction if they are in one granule,
    /// and `size` is 1, 2, 4 or 8. It fills the TLB.
    pub fn __ringfort_store(address: usize, size: usize, value: u64);
    /// As C's `memmove`, for any two addresses and any size. It fills the TLB.
    pub fn __ringfort_memmove(to: usize, from: usize, size: usize) -> usize;
    /// As C's `memset`. It fills the TLB.
    pub fn __ringfort_memset(to: usize, byte: i32, size: usize) -> usize;
    /// Where the bytes from `address` to the end of its granule can be used in place, with their
    /// number in `room`. For a plain address, that is itself and `usize::MAX`. For a direct store
    /// it is null. `slot` is 0 or 1: the result stays valid across a call with the other slot.
    pub safe fn __ringfort_piece(
        address: usize,
        write: bool,
        slot: usize,
        room: &mut usize,
    ) -> *mut u8;

    /// The height of the thread's stack of debts.
    pub safe fn __ringfort_mark() -> usize;
    /// Settles the debts above `mark`, newest first. With none there, it does nothing.
    pub fn __ringfort_unwind(mark: usize);
    /// A debt: `size` bytes at a plain address, pinned in place if they can be and otherwise copied.
    pub fn __ringfort_lend(address: usize, size: usize, loan: Loan) -> *mut u8;
    /// A debt: `size` bytes of trusted memory with any contents, aligned to 64. Null if there is none.
    pub safe fn __ringfort_scratch(size: usize) -> *mut u8;
    /// A debt: a local variable in a store. If a debt above `mark` has the same nonzero `key`, that
    /// one is freed and replaced, as when a loop declares an array of variable length again.
    pub fn __ringfort_local(
        store: usize,
        size: usize,
        align: usize,
        key: usize,
        mark: usize,
    ) -> usize;
    /// A debt: the thread's heap allocations go to this store. Returns the mark from before.
    pub safe fn __ringfort_scope(store: usize) -> usize;
    /// Likewise, but they go to plain memory.
    pub safe fn __ringfort_plain_scope() -> usize;

    /// As C's `malloc`: from the open annotation's store, else by the heap rules, else from libc.
    /// Likewise `__ringfort_calloc`, `_realloc`, `_reallocarray`, `_aligned_alloc`, `_memalign`,
    /// `_posix_memalign`, `_valloc`, `_pvalloc` and `_malloc_usable_size`.
    pub safe fn __ringfort_malloc(size: usize) -> usize;
    /// As C's `realloc`.
    pub fn __ringfort_realloc(block: usize, size: usize) -> usize;
    /// As C's `free`, for a block of any store or of libc.
    pub fn __ringfort_free(block: usize);

    /// Says that the code from `start` to `end`, the program's or a shared library's, is
    /// instrumented, or with `present` false that it has gone.
    pub safe fn __ringfort_library(start: usize, end: usize, present: bool);
    /// Stops the program if `argument` is a store pointer and `callee` is not in an instrumented
    /// library. `callee` is null for what is not a function, such as inline assembly. `name` is
    /// null for an indirect call, whose callee the runtime names if it can. `place` is the
    /// caller's name, with its source line if that is known.
    pub fn __ringfort_unknown(
        argument: usize,
        callee: *const c_void,
        name: *const c_char,
        place: *const c_char,
    );
    /// Prints `ringfort: ` and the `length` bytes of `message`, and aborts.
    pub fn __ringfort_stop(message: *const u8, length: usize) -> !;
}

// The wrappers define these.
unsafe extern "C" {
    /// Replaces store pointers among the `count` words of `arguments`, and behind them, with plain
    /// ones, as the summary that `recipe` encodes directs. Integers are sign-extended, and other
    /// values are zero. The result is for `__ringfort_call_end`.
    pub fn __ringfort_call_begin(
        recipe: *const u8,
        name: *const c_char,
        arguments: *mut usize,
        count: usize,
    ) -> *mut c_void;
    /// Takes the callee's `result`, copies back what it wrote, settles the call's debts, and returns
    /// the result as the caller should see it.
    pub fn __ringfort_call_end(call: *mut c_void, result: usize) -> usize;
}
