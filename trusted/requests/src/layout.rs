//! An enclave's addresses.
//!
//! A program's measurement covers its addresses, so [`PROGRAM`], [`MANIFEST`] and the start of
//! [`RUNTIME`] can never change: a later runtime must load the same program at the same place.

use core::ops::Range;

use ringfort_base::{PAGE_SIZE, Page, PageRange};
use ringfort_calls::{PRIVATE, SHARED};

/// All that a program can map, with its stack at the top. Linux leaves the first 64 KiB empty too.
pub const PROGRAM: Range<u64> = 0x1_0000..MANIFEST;

/// The part of [`PROGRAM`] that its segments may lie in.
pub const SEGMENTS: Range<u64> = PROGRAM.start..1 << 36;

/// The read-only page that describes the program, and is measured with it.
pub const MANIFEST: u64 = RUNTIME.start - PAGE_SIZE;

/// The runtime's own addresses. It starts half way through a leaf table, which it thus shares with
/// the program's stack.
pub const RUNTIME: Range<u64> = (1 << 37) + (1 << 20)..PRIVATE.end;

/// The host's pages through which requests and answers pass: a request's arguments, then the
/// answer, then data in either direction.
pub const CHANNEL: Range<u64> = SHARED.start..SHARED.start + (DATA + DATA_LEN) as u64;

/// Where the host may share memory with the program.
pub const HOST_MEMORY: Range<u64> = SHARED.start + (1 << 20)..SHARED.start + (32 << 30);

/// Where the host shares memory for the stores of a program that `ringfort-cc` has built.
pub const BACKING: Range<u64> = HOST_MEMORY.end..SHARED.end;

/// Where in the channel the answer is: a count, or an error number negated.
pub const ANSWER: usize = 56;

/// Where in the channel the data starts.
pub const DATA: usize = 64;

/// The most data in one request or answer.
pub const DATA_LEN: usize = (16 << 10) - DATA;

/// The pages of a range whose ends are aligned.
pub fn pages(range: &Range<u64>) -> PageRange {
    PageRange::new(Page::containing(range.start), Page::containing(range.end))
}
