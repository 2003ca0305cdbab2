//! What a runtime and the file system server must agree on.
//!
//! A call's first word is the number of a [`Request`](crate::Request) or an [`Order`], and the
//! reply's is the answer. With both goes a region that is laid out as the channel is. A program may
//! be bound to an old server for good, so every later runtime must still speak this.

use core::fmt;

use crate::Errno;
use crate::request::requests;

/// The version of all this.
pub const PROTOCOL: u64 = 1;

/// The first of the orders that a program gives itself, by `ringfort_storage.h`.
pub const PROGRAM_ORDERS: u32 = 272;

/// Which server a program trusts with its files. It is in the program's [`Manifest`](crate::Manifest),
/// so the host can neither drop nor change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// The program of this measurement.
    Measurement([u8; 32]),
    /// Any program whose manifest this key has signed.
    Owner([u8; 32]),
}

impl Binding {
    /// The length of its record.
    pub const WORDS: usize = 5;

    const PREFIX: &[u8] = b"ringfort-storage-";

    /// The kind, and then the bytes.
    pub fn to_words(self) -> [u64; Self::WORDS] {
        let (mut words, bytes) = match self {
            Self::Measurement(bytes) => ([1; _], bytes),
            Self::Owner(bytes) => ([2; _], bytes),
        };
        for (word, bytes) in words[1..].iter_mut().zip(bytes.as_chunks().0) {
            *word = u64::from_le_bytes(*bytes);
        }
        words
    }

    /// The binding that these words hold, if they hold one.
    pub fn from_words(&[kind, ref words @ ..]: &[u64; Self::WORDS]) -> Option<Self> {
        let bytes = core::array::from_fn(|index| words[index / 8].to_le_bytes()[index % 8]);
        match kind {
            1 => Some(Self::Measurement(bytes)),
            2 => Some(Self::Owner(bytes)),
            _ => None,
        }
    }

    /// The server's name. It ends in the first bytes, so that different servers can run together.
    pub fn name(&self) -> [u8; Self::PREFIX.len() + 16] {
        let (Self::Measurement(bytes) | Self::Owner(bytes)) = self;
        core::array::from_fn(|index| match index.checked_sub(Self::PREFIX.len()) {
            None => Self::PREFIX[index],
            Some(digit) => {
                let byte = bytes[digit / 2];
                b"0123456789abcdef"[usize::from(if digit % 2 == 0 { byte >> 4 } else { byte & 15 })]
            }
        })
    }
}

requests! {
    /// What only the server is asked. A program's orders all start with the `len` bytes of data
    /// that they bring and the `room` for those of the answer, which is a count of bytes.
    enum Order;

    /// The data is the caller's key for versions zero, which names its store. Gives the versions
    /// whose key opens it.
    256 => Hello { protocol, versions },
    /// The data is that key, and then the one for the current versions.
    257 => Keys {},
    /// Commits, and forgets the caller.
    258 => Goodbye {},
    /// Commits, and gives the store's root.
    272 => Root {},
    /// The data is the root that the store must have.
    273 => Pin {},
    /// As `psa_ps_set`, or in `space` one as `psa_its_set`.
    274 => Set { len, room, space, uid, flags },
    /// As `psa_ps_get`.
    275 => Get { len, room, space, uid, offset },
    /// As `psa_ps_get_info`.
    276 => Describe { len, room, space, uid },
    /// As `psa_ps_remove`.
    277 => Remove { len, room, space, uid },
    /// As `psa_ps_create`.
    278 => Create { len, room, space, uid, flags, capacity },
    /// As `psa_ps_set_extended`.
    279 => Patch { len, room, space, uid, offset },
}

/// Why a program cannot have its store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`Display` describes each")]
pub enum Refusal {
    Absent,
    Impostor,
    Altered,
    RolledBack,
    Newer,
    Unsaved,
}

impl Refusal {
    /// Every kind.
    pub const ALL: [Self; 6] =
        [Self::Absent, Self::Impostor, Self::Altered, Self::RolledBack, Self::Newer, Self::Unsaved];
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Absent => "the storage server that it is bound to is not running, is full, or has the wrong manifest or none",
            Self::Impostor => "the storage server is not the one that it is bound to",
            Self::Altered => "its store has been altered",
            Self::RolledBack => "its store lacks the pinned root: it was rolled back or deleted",
            Self::Newer => "its store needs a newer monitor, runtime or storage server",
            Self::Unsaved => "its last changes to its store could not be saved",
        })
    }
}

/// An answer that is no count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// As from a system call.
    Errno(Errno),
    /// The store cannot be used.
    Refused(Refusal),
    /// A lock is in the way, so the request is to be made again later.
    Wait,
}

impl Failure {
    /// No count reaches this, and the refusals follow it.
    const WAIT: u64 = 1 << 63;

    /// The answer.
    pub fn encode(self) -> u64 {
        match self {
            Self::Errno(errno) => errno.negated(),
            Self::Refused(refusal) => Self::WAIT + 1 + refusal as u64,
            Self::Wait => Self::WAIT,
        }
    }

    /// What an answer means, if it is no count. One that no server gives is `EIO`.
    pub fn decode(answer: u64) -> Self {
        let refusal = usize::try_from(answer.wrapping_sub(Self::WAIT + 1));
        match refusal.ok().and_then(|index| Refusal::ALL.get(index)) {
            Some(&refusal) => Self::Refused(refusal),
            None if answer == Self::WAIT => Self::Wait,
            None => Self::Errno(Errno::of_the_host(answer.wrapping_neg()).unwrap_or(Errno::IO)),
        }
    }
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::Errno(errno)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}
