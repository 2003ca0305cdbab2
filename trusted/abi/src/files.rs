//! File-backed stores as C sees them, and the functions of the C library that they stand in for.

#![expect(missing_docs, reason = "`include/ringfort/format.h` documents every member")]

use core::ffi::{c_char, c_int, c_void};

use crate::store::Host;

/// `RINGFORT_FORMAT_VERSION`.
pub const FORMAT_VERSION: u32 = 1;

/// `struct ringfort_opening`.
#[repr(C)]
pub struct Opening {
    pub host: &'static Host,
    pub settings: *const c_char,
    pub path: *const c_char,
    pub descriptor: c_int,
    pub writable: bool,
}

type File = *mut c_void;

/// `struct ringfort_format`.
#[repr(C)]
pub struct Format {
    pub version: u32,
    pub open: unsafe extern "C" fn(&Opening, &mut File) -> c_int,
    pub size: unsafe extern "C" fn(File) -> u64,
    pub read: unsafe extern "C" fn(File, u64, *mut u8, usize) -> c_int,
    pub write: unsafe extern "C" fn(File, u64, *const u8, usize) -> c_int,
    pub resize: unsafe extern "C" fn(File, u64) -> c_int,
    pub sync: unsafe extern "C" fn(File) -> c_int,
    pub close: unsafe extern "C" fn(File),
}

/// In a program with a file-backed store, the pass defines each of these names as a jump to
/// `__ringfort_file_` and the first name of its line. Shared libraries then call those too.
pub const INTERPOSED: &[&str] = &[
    "open open64",
    "openat openat64",
    "__open_2 __open64_2",
    "__openat_2 __openat64_2",
    "creat creat64",
    "mkstemp mkstemp64",
    "mkostemp mkostemp64",
    "mkstemps mkstemps64",
    "mkostemps mkostemps64",
    "truncate truncate64",
    "stat stat64",
    "lstat lstat64",
    "fstatat fstatat64",
    "statx",
    "rename",
    "renameat",
    "renameat2",
    "link",
    "linkat",
    "close",
    "close_range",
    "closefrom",
    "dup",
    "dup2",
    "dup3",
    "fcntl fcntl64",
    "ioctl",
    "flock",
    "fstat fstat64",
    "_exit _Exit",
    "quick_exit",
    "daemon",
    "read",
    "__read_chk",
    "pread pread64",
    "__pread_chk __pread64_chk",
    "readv",
    "preadv preadv64",
    "preadv2 preadv64v2",
    "write",
    "pwrite pwrite64",
    "writev",
    "pwritev pwritev64",
    "pwritev2 pwritev64v2",
    "lseek lseek64",
    "ftruncate ftruncate64",
    "fallocate fallocate64",
    "posix_fallocate posix_fallocate64",
    "fsync",
    "fdatasync",
    "sendfile sendfile64",
    "splice",
    "copy_file_range",
    "mmap mmap64",
    "fopen fopen64",
    "fdopen",
    "freopen freopen64",
];
