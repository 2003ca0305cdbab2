//! The runtime below: Gramine, or Linux.
//!
//! Every call goes through glibc's `syscall`, which Gramine's glibc turns into a jump. An
//! instruction of our own would trap, and so leave the enclave. Nothing here changes `errno`, or is
//! a point at which a thread can be cancelled.

#![expect(unsafe_code, reason = "system calls")]

use core::ffi::{CStr, c_int, c_long};
use core::mem::MaybeUninit;
use core::ptr;

use ringfort_base::{PageRange, Pages};
use ringfort_pages::{Error, Supplier};

use crate::next::next;
use crate::units::{self, PAGE, bytes, start};

pub const READ_WRITE: usize = word(libc::PROT_READ | libc::PROT_WRITE);
pub const PRIVATE_ANONYMOUS: usize = word(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);

/// Below this many pages, asking which of them are in use costs more than zeroing them all.
const WIPED_BLINDLY: Pages = Pages(16);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub c_int);

pub const NO_MEMORY: Errno = Errno(libc::ENOMEM);

pub type Outcome<T = usize> = Result<T, Errno>;

impl Errno {
    pub fn get() -> Self {
        // SAFETY: every thread has an `errno`.
        Self(unsafe { *libc::__errno_location() })
    }

    pub fn set(self) {
        // SAFETY: every thread has an `errno`.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

/// An `int`, as an argument of a system call.
pub const fn word(value: c_int) -> usize {
    value.cast_unsigned() as usize
}

/// # Safety
///
/// The call is sound with these arguments.
pub unsafe fn call<const N: usize>(number: c_long, arguments: [usize; N]) -> Outcome {
    let (before, at) = (Errno::get(), |index| arguments.get(index).copied().unwrap_or(0));
    // SAFETY: the caller's promise.
    let result = unsafe { (next().syscall)(number, at(0), at(1), at(2), at(3), at(4), at(5)) };
    let outcome = if result == -1 { Err(Errno::get()) } else { Ok(result.cast_unsigned()) };
    before.set();
    outcome
}

/// Maps zeroes wherever the runtime likes.
pub fn map(len: Pages) -> Outcome<PageRange> {
    // SAFETY: it replaces nothing.
    let address =
        unsafe { call(libc::SYS_mmap, [0, bytes(len), READ_WRITE, PRIVATE_ANONYMOUS, !0]) };
    Ok(units::block(address?, len))
}

/// # Safety
///
/// Nothing in `range` is in use.
pub unsafe fn unmap(range: PageRange) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { call(libc::SYS_munmap, [start(range), bytes(range.len())]) }
}

/// The runtime, as the cache sees it.
pub struct Below {
    /// Why it last refused to unmap.
    pub refusal: Errno,
}

impl Supplier for Below {
    fn map(&mut self, range: PageRange) -> Result<(), Error> {
        let flags = PRIVATE_ANONYMOUS | word(libc::MAP_FIXED_NOREPLACE);
        // SAFETY: it replaces nothing.
        match unsafe {
            call(libc::SYS_mmap, [start(range), bytes(range.len()), READ_WRITE, flags, !0])
        } {
            Ok(address) if address == start(range) => Ok(()),
            // Before Linux 4.17 the flag is unknown, which makes the address a hint.
            Ok(elsewhere) => {
                self.unmap(units::block(elsewhere, range.len())).and(Err(Error::NoRoom))
            }
            Err(Errno(libc::ENOMEM | libc::EAGAIN)) => Err(Error::NoMemory),
            // Gramine answers EINVAL for addresses outside the enclave.
            Err(_) => Err(Error::NoRoom),
        }
    }

    fn unmap(&mut self, range: PageRange) -> Result<(), Error> {
        // SAFETY: the cache unmaps only what it keeps, and what the program has freed.
        unsafe { unmap(range) }.map(drop).map_err(|errno| {
            self.refusal = errno;
            Error::HostRefused
        })
    }
}

/// Zeroes `range`, without bringing in pages that were never used. Those that are not resident
/// may be in swap, so the runtime zeroes them. Gramine calls every page absent, and zeroes in place.
///
/// # Safety
///
/// The pages are private, anonymous, writable and the caller's.
pub unsafe fn wipe(range: PageRange) {
    let (mut rest, mut resident) = (range, [1_u8; 512]);
    while !rest.is_empty() {
        let part = rest.first(Pages(resident.len() as u64));
        rest = rest.from_page(part.end());
        let (mut address, len) = (start(part), bytes(part.len()));
        if range.len() > WIPED_BLINDLY {
            // SAFETY: there is a byte for each page. Whatever they come to hold, each is zeroed.
            _ = unsafe { call(libc::SYS_mincore, [address, len, resident.as_mut_ptr() as usize]) };
        }
        for run in resident[..len / PAGE].chunk_by(|a, b| a & 1 == b & 1) {
            let discard = [address, run.len() * PAGE, word(libc::MADV_DONTNEED)];
            // SAFETY: the caller's promise.
            unsafe {
                if run[0] & 1 == 1 || call(libc::SYS_madvise, discard).is_err() {
                    ptr::write_bytes(address as *mut u8, 0, run.len() * PAGE);
                }
            }
            address += run.len() * PAGE;
        }
    }
}

/// Sets the thread's mask of blocked signals, and returns the old one.
pub fn block_signals(mask: u64) -> u64 {
    let mut old = 0_u64;
    let arguments = [word(libc::SIG_SETMASK), &raw const mask as usize, &raw mut old as usize, 8];
    // SAFETY: both masks have the size that is given.
    _ = unsafe { call(libc::SYS_rt_sigprocmask, arguments) };
    old
}

/// A clock. The host may say what it likes, so only speed and memory may depend on it.
pub fn seconds() -> u64 {
    let (before, mut time) = (Errno::get(), libc::timespec::default());
    // SAFETY: there is room for the time.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &raw mut time) };
    before.set();
    time.tv_sec.cast_unsigned()
}

/// The machine's memory. In an enclave, Gramine answers with the size of its heap.
pub fn total_memory() -> Pages {
    let mut info = MaybeUninit::<libc::sysinfo>::zeroed();
    // SAFETY: there is room for the answer, and zeroes are one too.
    let info = unsafe {
        _ = call(libc::SYS_sysinfo, [info.as_mut_ptr() as usize]);
        info.assume_init()
    };
    Pages::holding(info.totalram.saturating_mul(info.mem_unit.into()))
}

/// Random bits, or else zero.
pub fn random() -> usize {
    let mut bits = 0_usize;
    // SAFETY: there is room for them.
    _ = unsafe {
        call(libc::SYS_getrandom, [&raw mut bits as usize, 8, libc::GRND_NONBLOCK as usize])
    };
    bits
}

pub fn process_id() -> usize {
    // SAFETY: it takes no arguments.
    unsafe { call(libc::SYS_getpid, []) }.unwrap_or(0)
}

/// Fills `buffer` with the current folder, and returns the length of its name.
pub fn current_folder(buffer: &mut [u8]) -> Outcome {
    // SAFETY: the buffer has that length.
    unsafe { call(libc::SYS_getcwd, [buffer.as_mut_ptr() as usize, buffer.len()]) }?;
    Ok(buffer.iter().take_while(|&&byte| byte != 0).count())
}

/// Lends `work` a descriptor of `path`.
pub fn with_file<T>(path: &CStr, flags: c_int, work: impl FnOnce(usize) -> T) -> Outcome<T> {
    let flags = word(flags | libc::O_CLOEXEC | libc::O_NOCTTY | libc::O_NONBLOCK);
    // SAFETY: the path is a C string.
    let file = unsafe { call(libc::SYS_open, [path.as_ptr() as usize, flags, 0o666]) }?;
    let result = work(file);
    // SAFETY: the descriptor is ours.
    _ = unsafe { call(libc::SYS_close, [file]) };
    Ok(result)
}

/// Reads what it can.
pub fn read(file: usize, buffer: &mut [u8]) {
    // SAFETY: the buffer has that length.
    _ = unsafe { call(libc::SYS_read, [file, buffer.as_mut_ptr() as usize, buffer.len()]) };
}

/// Writes what it can, in one call.
pub fn write(file: usize, text: &[u8]) {
    // SAFETY: the text has that length.
    _ = unsafe { call(libc::SYS_write, [file, text.as_ptr() as usize, text.len()]) };
}
