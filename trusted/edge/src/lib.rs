//! Carries store pointers into uninstrumented code.
//!
//! A function of a binary library is reached in one of two ways. Most have a [`recipe`], which
//! [`call`] follows to lend the callee plain memory for the length of the call. Those that are hot,
//! or whose operands have no bound, are *replaced* by functions that work a piece at a time.
//! Either way:
//!
//! - no address of a frame or a copy is left where the program can see it;
//! - `errno` is the callee's;
//! - all that is borrowed is a debt of the thread, so `longjmp` and exceptions may pass through.
//!   For the same reason nothing here has a destructor.
//!
//! The logic is safe Rust over [`Memory`]. The symbols that programs call are in `exports`.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

pub mod call;
pub mod edit;
#[expect(unsafe_code, reason = "called from C, and calls C")]
mod exports;
pub mod io;
#[expect(unsafe_code, reason = "reads and writes the program's memory")]
mod memory;
pub mod print;
pub mod recipe;
pub mod search;
pub mod sort;
mod va_list;
pub mod wide;

pub use memory::{Memory, Piece};
