//! The runtime inside a RISC-V enclave: enough of Linux for a static program.
//!
//! The monitor hands each of the program's system calls and faults to a [`Runtime`], which has three
//! ways to respond. A mistake of the program's gets Linux's error number, or ends it as Linux would.
//! An answer of the host's that cannot be true stops the enclave. Only a bug of ours panics.
//!
//! Memory, randomness, signals and keys are served without the host. Whatever the host does say is
//! copied into the enclave once, and checked there.
//!
//! The runtime shares its address space with the program, and holds no secret from it.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

mod calls;
mod descriptors;
mod host;
mod machine;
mod memory;
mod runtime;
mod services;
mod start;
mod storage;

pub use machine::{Change, Machine, REPORT_LEN};
pub use runtime::Runtime;

/// What a system call gives.
type Result<T = u64> = core::result::Result<T, ringfort_requests::Errno>;

/// The low half of a register, which is all that Linux reads of an `int`.
const fn int(register: u64) -> u32 {
    (register & 0xffff_ffff) as u32
}

/// A length or an index. One that does not fit is past the end of any slice.
fn size(number: u64) -> usize {
    number.try_into().unwrap_or(usize::MAX)
}

/// Fails with `error` unless `condition` holds.
const fn require(condition: bool, error: ringfort_requests::Errno) -> Result<()> {
    if condition { Ok(()) } else { Err(error) }
}
