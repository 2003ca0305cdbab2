//! The library that instrumented programs call.

#![no_std]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

#[cfg(test)]
extern crate std;

pub mod options;
