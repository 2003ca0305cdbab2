//! The library that instrumented programs call.
//!
//! It stands between generated code and the stores, which it knows only by their C tables. Each
//! thread has a table of translations (`tlb`) and a stack of debts (`debts`). Both pin pages, out of
//! a `budget` that no mix of threads can exceed. Between calls:
//!
//! - whatever generated code may still use is pinned;
//! - no store is asked for more pins than it has frames, so none ever has to wait for a frame;
//! - no signal handler runs while its thread is inside the runtime or a store.
//!
//! All that needs an operating system is behind `system`, which is glibc (`hosted`) or the
//! program's own hooks (`freestanding`).
//!
//! No function that calls the program back owns a value with a destructor meanwhile, so exceptions,
//! `longjmp` and thread cancellation can pass through.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

#[cfg(test)]
extern crate std;

// Their exported symbols belong in the static library.
use {ringfort_edge as _, ringfort_stores as _};

mod budget;
#[expect(unsafe_code, reason = "copies between raw addresses")]
mod copy;
#[expect(unsafe_code, reason = "copies loans in and out")]
mod debts;
#[expect(unsafe_code, reason = "the functions that C calls")]
mod exports;
mod extent;
#[cfg(not(feature = "hosted"))]
#[expect(unsafe_code, reason = "calls the program's hooks")]
mod freestanding;
#[expect(unsafe_code, reason = "frees and moves the program's blocks")]
mod heap;
#[expect(unsafe_code, reason = "the functions that stores call")]
mod host;
#[cfg(feature = "hosted")]
#[expect(unsafe_code, reason = "calls the C library")]
mod hosted;
mod libraries;
mod lock;
#[expect(unsafe_code, reason = "owns raw memory")]
mod memory;
pub mod options;
mod runtime;
mod shortage;
#[expect(unsafe_code, reason = "the functions that a stacked store calls")]
mod stack;
#[expect(unsafe_code, reason = "reads the plan")]
mod start;
mod stats;
mod stop;
#[expect(unsafe_code, reason = "calls a store through its C table")]
mod store;
#[expect(unsafe_code, reason = "gives the pass's thread block its types")]
mod thread;
mod tlb;
#[expect(unsafe_code, reason = "copies twins in and out")]
mod twins;

#[cfg(not(feature = "hosted"))]
use freestanding as system;
#[cfg(feature = "hosted")]
use hosted as system;

#[cfg(test)]
#[expect(unsafe_code, reason = "plays the parts of a store and of generated code")]
mod tests;
