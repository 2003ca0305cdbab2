//! What the replacements call in the C library. Every address given to these must be plain.

use core::ffi::c_int;

pub const EAGAIN: c_int = 11;
pub const EINVAL: c_int = 22;
pub const EMSGSIZE: c_int = 90;
pub const EOF: c_int = -1;

pub const AF_INET: c_int = 2;
pub const AF_INET6: c_int = 10;
pub const SOL_SOCKET: c_int = 1;
pub const SO_TYPE: c_int = 3;
pub const SOCK_STREAM: c_int = 1;
pub const MSG_OOB: c_int = 0x1;
pub const MSG_PEEK: c_int = 0x2;
pub const MSG_TRUNC: c_int = 0x20;
pub const MSG_WAITALL: c_int = 0x100;
pub const MSG_ERRQUEUE: c_int = 0x2000;
pub const MSG_ZEROCOPY: c_int = 0x400_0000;
pub const MSG_FASTOPEN: c_int = 0x2000_0000;
pub const POLLIN: i16 = 1;

#[repr(C)]
pub struct Poll {
    pub descriptor: c_int,
    pub wanted: i16,
    pub ready: i16,
}

/// Room for a `struct _pthread_cleanup_buffer`.
pub type Cleanup = [usize; 4];

unsafe extern "C" {
    safe fn __errno_location() -> *mut c_int;
    pub safe fn __chk_fail() -> !;

    pub fn read(fd: c_int, to: usize, size: usize) -> isize;
    pub fn write(fd: c_int, from: usize, size: usize) -> isize;
    pub fn pread(fd: c_int, to: usize, size: usize, offset: i64) -> isize;
    pub fn pwrite(fd: c_int, from: usize, size: usize, offset: i64) -> isize;
    pub fn readv(fd: c_int, vector: usize, count: c_int) -> isize;
    pub fn writev(fd: c_int, vector: usize, count: c_int) -> isize;
    pub fn preadv(fd: c_int, vector: usize, count: c_int, offset: i64) -> isize;
    pub fn pwritev(fd: c_int, vector: usize, count: c_int, offset: i64) -> isize;
    pub fn preadv2(fd: c_int, vector: usize, count: c_int, offset: i64, flags: c_int) -> isize;
    pub fn pwritev2(fd: c_int, vector: usize, count: c_int, offset: i64, flags: c_int) -> isize;
    pub fn recvfrom(
        fd: c_int,
        to: usize,
        size: usize,
        flags: c_int,
        name: usize,
        n: usize,
    ) -> isize;
    pub fn sendto(fd: c_int, from: usize, size: usize, flags: c_int, name: usize, n: u32) -> isize;
    pub fn recvmsg(fd: c_int, header: usize, flags: c_int) -> isize;
    pub fn sendmsg(fd: c_int, header: usize, flags: c_int) -> isize;
    pub fn getsockopt(fd: c_int, level: c_int, name: c_int, to: &mut c_int, n: &mut u32) -> c_int;
    pub fn poll(polls: &mut Poll, count: usize, timeout: c_int) -> c_int;

    pub static stdout: usize;
    pub fn fread(to: usize, size: usize, count: usize, stream: usize) -> usize;
    pub fn fwrite(from: usize, size: usize, count: usize, stream: usize) -> usize;
    pub fn fgets(to: usize, size: c_int, stream: usize) -> usize;
    pub fn fgetc(stream: usize) -> c_int;
    pub fn fputc(byte: c_int, stream: usize) -> c_int;
    pub fn feof(stream: usize) -> c_int;
    pub fn getdelim(line: &mut usize, size: &mut usize, delimiter: c_int, stream: usize) -> isize;
    pub fn flockfile(stream: usize);
    pub fn funlockfile(stream: usize);
    pub fn _pthread_cleanup_push(at: *mut Cleanup, run: unsafe extern "C" fn(usize), with: usize);
    pub fn _pthread_cleanup_pop(at: *mut Cleanup, run: c_int);
    pub fn __vsnprintf_chk(
        to: usize,
        size: usize,
        flag: c_int,
        room: usize,
        format: usize,
        list: usize,
    ) -> c_int;

    pub fn inet_pton(family: c_int, text: usize, to: usize) -> c_int;
    pub fn inet_ntop(family: c_int, from: usize, to: usize, size: u32) -> usize;
    pub fn strcasestr(haystack: usize, needle: usize) -> usize;
    pub fn realpath(path: usize, to: usize) -> usize;
    pub fn getcwd(to: usize, size: usize) -> usize;
}

pub fn errno() -> c_int {
    // SAFETY: it is the address of this thread's `errno`.
    unsafe { *__errno_location() }
}

pub fn set_errno(value: c_int) {
    // SAFETY: it is the address of this thread's `errno`.
    unsafe { *__errno_location() = value }
}

/// Runs calls that the program did not ask for, and so must not see in `errno`.
pub fn quietly<T>(work: impl FnOnce() -> T) -> T {
    let saved = errno();
    let result = work();
    set_errno(saved);
    result
}

/// Fails as a system call does.
pub fn fail(error: c_int) -> isize {
    set_errno(error);
    -1
}
