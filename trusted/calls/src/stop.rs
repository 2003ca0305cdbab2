//! All that the host learns of a run.

/// Why an enclave stopped. No reason carries an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It ended with this status.
    Exited(u32),
    /// It ended on an exception of this cause, which it had no handler or no stack for.
    Faulted(u32),
    /// An interrupt came, or the ways that it has locked were not free. Run it again, on any hart.
    Preempted,
    /// It has this request. Run it again when that is served.
    Yielded(u32),
    /// It needs this many more free secure pages. Donate them and run it again.
    NeedsMemory(u32),
    /// It waits for a call or a reply. Run it again when a run names it, or any server ends.
    Waiting,
}

impl Stop {
    /// The value of `a1`: the kind in the low half, and its number in the high half.
    pub fn encode(self) -> u64 {
        let (kind, number) = match self {
            Self::Exited(status) => (0, status),
            Self::Faulted(cause) => (1, cause),
            Self::Preempted => (2, 0),
            Self::Yielded(request) => (3, request),
            Self::NeedsMemory(pages) => (4, pages),
            Self::Waiting => (5, 0),
        };
        u64::from(number) << 32 | kind
    }

    /// The reason that `a1` holds.
    pub fn decode(value: u64) -> Option<Self> {
        let number = (value >> 32) as u32;
        match value & 0xffff_ffff {
            0 => Some(Self::Exited(number)),
            1 => Some(Self::Faulted(number)),
            2 => Some(Self::Preempted),
            3 => Some(Self::Yielded(number)),
            4 => Some(Self::NeedsMemory(number)),
            5 => Some(Self::Waiting),
            _ => None,
        }
    }
}
