//! Linux's error numbers, and which of them a host may give.

/// An error number of Linux.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(u8);

macro_rules! numbers {
    (host: $($given:ident = $code:literal)*; runtime: $($own:ident = $own_code:literal)*) => {
        impl Errno {
            $(#[doc = concat!("`E", stringify!($given), "`.")] pub const $given: Self = Self($code);)*
            $(#[doc = concat!("`E", stringify!($own), "`.")] pub const $own: Self = Self($own_code);)*

            const OF_THE_HOST: u128 = 0 $(| 1 << $code)*;
        }
    };
}

// Programs take the second kind as facts about their own memory, signals and kernel, and act on them.
numbers! {
    host:
        PERM = 1 NOENT = 2 IO = 5 NXIO = 6 TOOBIG = 7 BADF = 9 AGAIN = 11 NOMEM = 12 ACCES = 13
        BUSY = 16 EXIST = 17 XDEV = 18 NODEV = 19 NOTDIR = 20 ISDIR = 21 INVAL = 22 NFILE = 23
        MFILE = 24 NOTTY = 25 TXTBSY = 26 FBIG = 27 NOSPC = 28 SPIPE = 29 ROFS = 30 MLINK = 31
        PIPE = 32 DEADLK = 35 NAMETOOLONG = 36 NOLCK = 37 NOTEMPTY = 39 LOOP = 40 OVERFLOW = 75
        OPNOTSUPP = 95 CONNRESET = 104 STALE = 116 DQUOT = 122;
    runtime:
        SRCH = 3 CHILD = 10 FAULT = 14 RANGE = 34 NOSYS = 38 NOMSG = 42 BADMSG = 74 TIMEDOUT = 110
}

impl Errno {
    /// The error of this number, if a host's file can have it.
    pub fn of_the_host(code: u64) -> Option<Self> {
        let code = u8::try_from(code).ok()?;
        (Self::OF_THE_HOST.checked_shr(code.into())? & 1 == 1).then_some(Self(code))
    }

    /// The number negated, as a system call and an answer give it.
    pub fn negated(self) -> u64 {
        u64::from(self.0).wrapping_neg()
    }
}
