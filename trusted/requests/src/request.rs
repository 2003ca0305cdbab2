//! The requests. The runtime writes the arguments and any data to the channel, and yields with the
//! request's number. No argument is ever an address in the enclave.

/// The descriptors that a program can have. The runtime chooses their numbers, so the host cannot
/// make two files one.
pub const MAX_FILES: usize = 1024;

/// The length that no path reaches.
pub const MAX_PATH: usize = 4096;

/// The most bytes in a server's name.
pub const MAX_NAME: usize = 64;

/// The most bytes of arguments and environment, with a pointer for each string.
pub const MAX_STRINGS: u64 = 1 << 20;

/// The `folder` that stands for the current one: `AT_FDCWD`.
pub const CURRENT_FOLDER: u64 = 100u64.wrapping_neg();

/// The `offset` that stands for the file's own.
pub const CURRENT_OFFSET: u64 = u64::MAX;

/// The `deadline` that never comes.
pub const FOREVER: u64 = u64::MAX;

/// What [`Request::Time`] can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The date. It alone may be set back.
    Real = 0,
    /// The clock of deadlines.
    Monotonic = 1,
    /// The processor time used.
    Processor = 2,
}

macro_rules! requests {
    (
        $(#[$about:meta])* enum $kind:ident;
        $($(#[$doc:meta])* $number:literal => $name:ident { $($argument:ident),* },)*
    ) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[expect(missing_docs, reason = "each request describes its arguments")]
        pub enum $kind {
            $($(#[$doc])* $name { $($argument: u64),* },)*
        }

        impl $kind {
            /// The request of this number, if there is one.
            pub fn decode(number: u32, arguments: [u64; 7]) -> Option<Self> {
                match (number, arguments) {
                    $(($number, [$($argument,)* ..]) => Some(Self::$name { $($argument),* }),)*
                    _ => None,
                }
            }

            /// Its number and arguments.
            #[inline]
            pub fn encode(self) -> (u32, [u64; 7]) {
                match self {
                    $(Self::$name { $($argument),* } => {
                        ($number, $crate::request::padded(&[$($argument),*]))
                    })*
                }
            }
        }
    };
}

pub(crate) use requests;

#[inline]
pub fn padded(arguments: &[u64]) -> [u64; 7] {
    core::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0))
}

requests! {
    /// What the runtime may ask of its host.
    ///
    /// A `file` or `folder` is one of the program's descriptors. A `path` or `target` is the
    /// length of one in the data, where a second follows the first; an empty `path` names its
    /// `folder`, which may then be any file. Flags, modes and commands are those of Linux on
    /// RISC-V. The answer is zero unless it is described.
    enum Request;

    /// Gives the length of the arguments and the environment, which are strings that each end in
    /// a zero. The data is four words: how many strings each has, the user and the group.
    0 => Start {},
    /// Gives `len` bytes of those strings, from `offset`.
    1 => Strings { offset, len },
    /// Opens a path as `file`, which is closed.
    2 => Open { folder, path, flags, mode, file },
    /// Closes a file. It cannot fail.
    3 => Close { file },
    /// Makes `to`, which is closed, a copy of `file`. It cannot fail.
    4 => Duplicate { file, to },
    /// Reads up to `len` bytes, and gives how many. Unless it may `wait`, a file that has none ready
    /// gives none.
    5 => Read { file, len, offset, wait },
    /// Writes up to `len` bytes, and gives how many.
    6 => Write { file, len, offset },
    /// As `lseek`.
    7 => Seek { file, offset, whence },
    /// The data is a [`Status`](crate::Status).
    8 => Status { folder, path, flags },
    /// Reads up to `len` bytes of [`Entry`](crate::Entry) records, and gives how many.
    9 => List { file, len },
    /// As `mkdirat`.
    10 => MakeFolder { folder, path, mode },
    /// As `unlinkat`.
    11 => Remove { folder, path, flags },
    /// As `renameat2`.
    12 => Rename { folder, path, to_folder, to_path, flags },
    /// As `linkat`.
    13 => Link { folder, path, to_folder, to_path, flags },
    /// As `symlinkat`.
    14 => Symlink { target, folder, path },
    /// Reads a link's target, and gives its length.
    15 => ReadLink { folder, path },
    /// As `faccessat2`.
    16 => Access { folder, path, flags, mode },
    /// As `fchmodat`.
    17 => SetMode { folder, path, mode },
    /// As `fchownat`.
    18 => SetOwner { folder, path, flags, user, group },
    /// As `utimensat`.
    19 => SetTimes { folder, path, flags, read, read_nanos, written, written_nanos },
    /// As `truncate` or `ftruncate`.
    20 => Truncate { folder, path, len },
    /// As `fsync`.
    21 => Sync { file },
    /// Changes the current folder.
    22 => Enter { folder, path },
    /// Reads the current folder's path, and gives its length.
    23 => CurrentFolder {},
    /// Gives what `F_GETFL` does.
    24 => Flags { file },
    /// As `F_SETFL`.
    25 => SetFlags { file, flags },
    /// As `F_GETLK`, `F_SETLK` or `F_SETLKW`. The first gives the `kind` of the lock in the way, and
    /// its start and length as two words of data.
    26 => LockRange { file, command, kind, whence, start, len },
    /// As `flock`.
    27 => LockFile { file, operation },
    /// Gives a terminal's rows, and above their 16 bits its columns.
    28 => Terminal { file },
    /// Fills in the `count` records of `struct pollfd` in the data, by `deadline` at the latest.
    29 => Poll { count, deadline },
    /// Gives the nanoseconds on a [`Clock`].
    30 => Time { clock },
    /// Waits until `deadline`.
    31 => Sleep { deadline },
    /// Gives the enclave a name, which is the `name` bytes of the data. It fails with `EEXIST` if
    /// another has it, and with `EBUSY` if this one has a name.
    32 => Publish { name },
    /// The data is a word: the id of the enclave that has the name. It fails with `ENOENT` if none has.
    33 => Find { name },
    /// Gives the bytes that the host shares at the start of [`HOST_MEMORY`](crate::layout::HOST_MEMORY).
    34 => HostMemory {},
    /// Makes sure that the first `len` bytes of [`BACKING`](crate::layout::BACKING) are shared.
    48 => Backing { len },
}
