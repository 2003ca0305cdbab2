//! Files, by raw system calls: glibc's own wrappers are cancellation points, and a thread must not
//! be cancelled while it has a store's lock.

use core::ffi::{CStr, c_int, c_long};
use core::fmt;

use super::Errno;
use super::path::Path;
use crate::stop::{Excerpt, Line};

/// A value of `errno`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub c_int);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: `strerror` gives a C string for any number.
        write!(f, "{}", Excerpt(unsafe { CStr::from_ptr(libc::strerror(self.0)) }.to_bytes()))
    }
}

pub type Result<T> = core::result::Result<T, Error>;

/// Makes a call that fails with -1, again if a signal interrupts it.
pub fn retry<T: Into<c_long>>(mut call: impl FnMut() -> T) -> Result<usize> {
    loop {
        match usize::try_from(call().into()).map_err(|_| Error(Errno::of_this_thread().get())) {
            Err(Error(libc::EINTR)) => {}
            result => return result,
        }
    }
}

pub fn write_all(descriptor: c_int, mut bytes: &[u8]) -> Result<()> {
    while !bytes.is_empty() {
        // SAFETY: the kernel only reads the slice.
        let written = retry(|| unsafe {
            libc::syscall(libc::SYS_write, descriptor, bytes.as_ptr(), bytes.len())
        })?;
        bytes = bytes.get(written..).filter(|_| written > 0).ok_or(Error(libc::EIO))?;
    }
    Ok(())
}

/// Tells the user of a failure that `errno` cannot explain.
pub fn complain(message: fmt::Arguments<'_>) {
    _ = write_all(libc::STDERR_FILENO, Line::new(message).bytes());
}

/// An open descriptor, which `exec` closes.
pub struct File(pub c_int);

impl File {
    /// It neither waits for the other end of a FIFO nor takes a terminal.
    pub fn open(path: &Path, flags: c_int, mode: libc::mode_t) -> Result<Self> {
        let flags = flags | libc::O_CLOEXEC | libc::O_NOCTTY | libc::O_NONBLOCK;
        // SAFETY: the path ends in a null.
        Self::from(|| unsafe {
            libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags, mode)
        })
    }

    /// A file that has no name and lives in memory.
    pub fn in_memory() -> Result<Self> {
        // SAFETY: the name is a C string.
        Self::from(|| unsafe {
            libc::syscall(libc::SYS_memfd_create, c"ringfort".as_ptr(), libc::MFD_CLOEXEC)
        })
    }

    /// The same file under a number that the program does not expect to have for itself.
    pub fn out_of_the_way(self) -> Self {
        let from = |least: c_int| {
            // SAFETY: it only makes a descriptor.
            Self::from(|| unsafe {
                libc::syscall(libc::SYS_fcntl, self.0, libc::F_DUPFD_CLOEXEC, least)
            })
        };
        from(512).or_else(|_| from(10)).unwrap_or(self)
    }

    /// The descriptor that a call returns.
    pub fn from(call: impl FnMut() -> c_long) -> Result<Self> {
        retry(call)?.try_into().map(Self).map_err(|_| Error(libc::EBADF))
    }

    /// Hands the descriptor to the program.
    pub fn into_raw(self) -> c_int {
        core::mem::ManuallyDrop::new(self).0
    }

    /// Reads until the file ends or `to` is full, and returns the count.
    pub fn read_all(&self, to: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while let Some(rest @ [_, ..]) = to.get_mut(done..) {
            // SAFETY: the kernel writes only the slice.
            match retry(|| unsafe {
                libc::syscall(libc::SYS_read, self.0, rest.as_mut_ptr(), rest.len())
            })? {
                0 => break,
                count => done += count.min(rest.len()),
            }
        }
        Ok(done)
    }

    pub fn status(&self) -> Result<libc::stat> {
        // SAFETY: `stat` is made of integers.
        unsafe {
            let mut status = core::mem::zeroed();
            retry(|| libc::fstat(self.0, &raw mut status))?;
            Ok(status)
        }
    }

    /// Fails with `EWOULDBLOCK` if another process has the lock.
    pub fn lock(&self, kind: c_int) -> Result<()> {
        // SAFETY: it touches no memory.
        retry(|| unsafe { libc::flock(self.0, kind | libc::LOCK_NB) }).map(drop)
    }

    pub fn truncate(&self, size: usize) -> Result<()> {
        // SAFETY: it touches no memory.
        retry(|| unsafe { libc::syscall(libc::SYS_ftruncate, self.0, size) }).map(drop)
    }

    /// Extends the file from `start` by `size` bytes that cannot later fail for want of space, as
    /// far as the file system can promise that.
    pub fn reserve(&self, start: usize, size: usize) -> Result<()> {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: it writes only the limit.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
        // Going past the limit would raise `SIGXFSZ`.
        let end = start.checked_add(size).filter(|&end| end as u64 <= limit.rlim_cur);
        let end = end.ok_or(Error(libc::EFBIG))?;
        // SAFETY: it touches no memory.
        match retry(|| unsafe { libc::syscall(libc::SYS_fallocate, self.0, 0, start, size) }) {
            // Gramine's `untrusted_shm` files are devices, and give `ENODEV`.
            Err(Error(libc::EOPNOTSUPP | libc::ENOSYS | libc::ENODEV)) => self.truncate(end)?,
            result => return result.map(drop),
        }
        for offset in (start..end).step_by(crate::memory::PAGE) {
            // SAFETY: the kernel reads the string's null.
            match retry(|| unsafe {
                libc::syscall(libc::SYS_pwrite64, self.0, c"".as_ptr(), 1, offset)
            }) {
                Ok(_) => {}
                Err(full @ Error(libc::ENOSPC | libc::EDQUOT)) => return Err(full),
                // Nor can they be written, except through a mapping.
                Err(_) => break,
            }
        }
        Ok(())
    }

    /// Maps part of the file shared: anywhere if `address` is zero, and otherwise just there.
    ///
    /// # Safety
    /// Whatever is at a nonzero `address` may be replaced.
    pub unsafe fn map(&self, address: usize, offset: usize, size: usize) -> Result<usize> {
        let kind = libc::MAP_SHARED | if address == 0 { 0 } else { libc::MAP_FIXED };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the caller's promise.
        retry(|| unsafe {
            libc::syscall(
                libc::SYS_mmap,
                address,
                size,
                c_long::from(access),
                c_long::from(kind),
                c_long::from(self.0),
                offset,
            )
        })
    }

    /// Copies bytes to the same offset of another file, inside the kernel.
    pub fn copy_to(&self, other: &Self, start: usize, size: usize) -> Result<()> {
        let (mut from, mut to, end) = (start, start, start + size);
        while from < end {
            // SAFETY: the kernel advances the two offsets, and touches no other memory.
            let copied = retry(|| unsafe {
                let left = end - from;
                libc::syscall(
                    libc::SYS_copy_file_range,
                    self.0,
                    &raw mut from,
                    other.0,
                    &raw mut to,
                    left,
                    0,
                )
            })?;
            if copied == 0 {
                return Err(Error(libc::EIO));
            }
        }
        Ok(())
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is this value's own.
        unsafe { libc::syscall(libc::SYS_close, self.0) };
    }
}
