//! Why a call is refused.

macro_rules! errors {
    ($($code:literal => $name:ident: $message:literal,)*) => {
        /// Why a call was refused. The first code is the SBI's, and the rest are ours.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
        pub enum Error {
            $(#[doc = $message] #[error($message)] $name = $code,)*
        }

        impl Error {
            /// The error that `a0` names, if any.
            pub const fn from_code(code: u64) -> Option<Self> {
                match code.cast_signed() {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }

            /// The value of `a0`.
            pub const fn code(self) -> u64 {
                (self as i64).cast_unsigned()
            }
        }
    };
}

errors! {
    -2 => UnknownCall: "the monitor has no such call or figure",
    -100 => BadAddress: "an address is misaligned or out of range",
    -101 => TooMany: "the batch is too large",
    -102 => BadPermissions: "the permissions have unknown bits",
    -103 => BadEntry: "the entry has reserved bits, or is a misaligned huge page",
    -104 => BadTable: "the table is not in its level's part of the table area",
    -105 => NotHosts: "a page is not the host's",
    -106 => StillMapped: "the host still maps or shares a page",
    -107 => Unguarded: "a hart of the host is not under the guard",
    -108 => LockedDown: "no hart may start with translation off once memory has been donated",
    -109 => NoMemory: "too few secure pages are free",
    -110 => OverLimit: "the enclave would exceed its limit of pages",
    -111 => NoSuchEnclave: "no enclave has this id",
    -112 => Busy: "another hart is running or changing the enclave",
    -113 => WrongStage: "the enclave's stage of life does not allow this",
    -114 => Occupied: "a page is already mapped there",
    -115 => NotMapped: "no page is mapped there",
    -116 => Mismatch: "a page has other permissions",
    -117 => Pinned: "the mapping is pinned",
    -118 => BadSignature: "the runtime's signature does not verify",
    -119 => FutureVersion: "the security version is above the current one",
    -120 => BadManifest: "the manifest is malformed, or its owner has not signed it",
    -121 => WrongManifest: "the manifest is that of another program",
    -122 => HasCopies: "the template still has copies",
    -123 => ServerGone: "the server has ended, or never ran",
    -124 => CallerGone: "the caller has ended",
    -125 => Cycle: "the call would close a cycle of calls",
    -126 => TooDeep: "the calls would nest too deeply",
    -127 => NotHeld: "the slot holds no such pages",
    -128 => NotReady: "no message has come yet",
    -129 => Aliased: "the region is shared",
    -130 => Absent: "the machine lacks the hardware for this",
    -131 => NoRoom: "no room for a subtree is spare",
    -132 => NoWays: "the cache cannot spare that number of ways",
}
