//! Why a file cannot be loaded.

use ringfort_requests::Manifest;
use ringfort_requests::layout::SEGMENTS;

use crate::MAX_LOADED;

/// Why a file is not a static program for 64-bit RISC-V. Each message can follow the file's name
/// and a colon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each has its message")]
pub enum NotAProgram {
    #[error("it is empty")]
    Empty,
    #[error("it is a script; run a static build of its interpreter, and give that the script")]
    Script,
    #[error("it is not an ELF file")]
    NotElf,
    #[error("it is for {0}, not 64-bit RISC-V; build it with riscv64-linux-gnu-gcc -static")]
    OtherCpu(&'static str),
    #[error("it is dynamically linked; link it with -static")]
    Dynamic,
    #[error("it is a shared library, not a program")]
    Library,
    #[error("it is an object file or a core dump, not a linked program")]
    NotLinked,
    #[error("it is truncated")]
    Truncated,
    #[error("it is malformed: {0}")]
    Malformed(&'static str),
    #[error("its segments are overlapping or out of order at {0:#x}; no two may share a page")]
    Overlapping(u64),
    #[error(
        "its segment at {0:#x} is out of range; a program lies between {start:#x} and {end:#x}",
        start = SEGMENTS.start,
        end = SEGMENTS.end
    )]
    OutOfRange(u64),
    #[error("it has more than {} segments", Manifest::MAX_SEGMENTS)]
    TooManySegments,
    #[error("it is too large: its segments load more than {} MiB", MAX_LOADED >> 20)]
    TooLarge,
    #[error("its entry point {0:#x} is not in its code")]
    BadEntry(u64),
    #[error("its binding to a storage server is damaged, or needs a newer Ringfort")]
    UnknownBinding,
}

/// Why a file is not the signed image of a runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotARuntime {
    /// The header is malformed, or does not describe the code.
    #[error(transparent)]
    Header(#[from] ringfort_attest::Error),
    /// The code cannot be loaded.
    #[error(transparent)]
    Code(#[from] NotAProgram),
}
