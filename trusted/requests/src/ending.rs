//! How a program ends. It is all that the host learns of a fault, and no part of it is an address.

use core::fmt;

use crate::storage::Refusal;

const SIGILL: u8 = 4;
const SIGTRAP: u8 = 5;
const SIGABRT: u8 = 6;
const SIGBUS: u8 = 7;
const SIGKILL: u8 = 9;
const SIGSEGV: u8 = 11;

/// Why a program is no longer running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It exited with this status.
    Exited(u8),
    /// It raised this signal, as `abort` does, or wrote to a closed pipe.
    Signalled(u8),
    /// It faulted.
    Faulted(Fault),
    /// It used a page that it had mapped, and no secure memory was left.
    OutOfMemory,
    /// The host gave an answer that cannot be true.
    HostLied(Lie),
    /// The runtime cannot go on: it was loaded wrongly, the program overwrote it, or it has a bug.
    RuntimeFailed,
    /// It is bound to a storage server, and cannot have its store.
    NoStorage(Refusal),
}

/// An exception, by its value of `mcause`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault(pub u8);

/// What the host lied about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`Display` describes each")]
pub enum Lie {
    Error,
    Result,
    Strings,
    Status,
    Entry,
    Path,
    Readiness,
    Time,
}

impl Lie {
    /// Every kind.
    pub const ALL: [Self; 8] = [
        Self::Error,
        Self::Result,
        Self::Strings,
        Self::Status,
        Self::Entry,
        Self::Path,
        Self::Readiness,
        Self::Time,
    ];
}

impl Fault {
    /// The fault of this cause.
    pub fn new(cause: u64) -> Self {
        Self(cause.try_into().unwrap_or(u8::MAX))
    }

    /// The signal that Linux would send, and the reason.
    const fn meaning(self) -> (u8, &'static str) {
        match self.0 {
            0 | 4 | 6 => (SIGBUS, "bus error: a misaligned access"),
            1 | 12 => (SIGSEGV, "segmentation fault: a jump to memory that it may not execute"),
            5 | 13 => (SIGSEGV, "segmentation fault: a load from memory that it may not read"),
            7 | 15 => (SIGSEGV, "segmentation fault: a store to memory that it may not write"),
            3 => (SIGTRAP, "breakpoint"),
            _ => (SIGILL, "illegal instruction"),
        }
    }
}

impl Ending {
    /// The status that a shell would give a process which ended so.
    pub const fn status(self) -> u8 {
        let signal = match self {
            Self::Exited(status) => return status,
            Self::Signalled(signal) => signal,
            Self::Faulted(fault) => fault.meaning().0,
            Self::OutOfMemory => SIGKILL,
            Self::HostLied(_) | Self::RuntimeFailed | Self::NoStorage(_) => SIGABRT,
        };
        0x80 | signal
    }

    /// The status with which the enclave exits.
    pub fn encode(self) -> u32 {
        let (kind, detail) = match self {
            Self::Exited(status) => (0, status),
            Self::Signalled(signal) => (1, signal),
            Self::Faulted(Fault(cause)) => (2, cause),
            Self::OutOfMemory => (3, 0),
            Self::HostLied(lie) => (4, lie as u8),
            Self::RuntimeFailed => (5, 0),
            Self::NoStorage(refusal) => (6, refusal as u8),
        };
        u32::from_le_bytes([detail, kind, 0, 0])
    }

    /// What an enclave's status means. One that no runtime gives is the runtime's failure.
    pub fn decode(status: u32) -> Self {
        match status.to_le_bytes() {
            [status, 0, 0, 0] => Self::Exited(status),
            [signal @ 1..=64, 1, 0, 0] => Self::Signalled(signal),
            [cause, 2, 0, 0] => Self::Faulted(Fault(cause)),
            [0, 3, 0, 0] => Self::OutOfMemory,
            [lie, 4, 0, 0] if let Some(&lie) = Lie::ALL.get(usize::from(lie)) => {
                Self::HostLied(lie)
            }
            [why, 6, 0, 0] if let Some(&refusal) = Refusal::ALL.get(usize::from(why)) => {
                Self::NoStorage(refusal)
            }
            _ => Self::RuntimeFailed,
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::Signalled(SIGABRT) => f.write_str("aborted"),
            Self::Signalled(signal) => write!(f, "ended by signal {signal}"),
            Self::Faulted(fault) => f.write_str(fault.meaning().1),
            Self::OutOfMemory => f.write_str("out of memory"),
            Self::HostLied(lie) => write!(f, "stopped, because the host gave {lie}"),
            Self::RuntimeFailed => f.write_str("the runtime failed, or the program overwrote it"),
            Self::NoStorage(refusal) => write!(f, "stopped, because {refusal}"),
        }
    }
}

impl fmt::Display for Lie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "an error that the request cannot have",
            Self::Result => "a length or result that is out of range",
            Self::Strings => "malformed arguments",
            Self::Status => "a status that no file has",
            Self::Entry => "a malformed entry of a folder",
            Self::Path => "a malformed path",
            Self::Readiness => "events that were not asked for",
            Self::Time => "a time that went backwards",
        })
    }
}
