//! Files, by raw system calls: glibc's own wrappers are cancellation points, and a thread must not
//! be cancelled while it has a store's lock.

use core::ffi::{CStr, c_int, c_long};
use core::fmt::{self, Write};

use super::Errno;
use crate::stop::Excerpt;

/// A value of `errno`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Error(pub c_int);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: `strerror` gives a C string for any number.
        Excerpt(unsafe { CStr::from_ptr(libc::strerror(self.0)) }.to_bytes()).fmt(f)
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

/// A path of at most `PATH_MAX` bytes, with its null.
#[derive(Clone)]
pub struct Path {
    bytes: [u8; 4096],
    length: usize,
}

impl Path {
    const EMPTY: Self = Self { bytes: [0; _], length: 0 };

    /// `path` as seen from the current directory, so that it means the same after a `chdir`.
    pub fn absolute(path: &[u8]) -> Result<Self> {
        let mut whole = Self::EMPTY;
        if !path.starts_with(b"/") {
            // SAFETY: the buffer is that long.
            whole.fill(|buffer, size| unsafe { libc::getcwd(buffer, size) })?;
            whole.push(b"/")?;
        }
        whole.push(path)?;
        Ok(whole)
    }

    /// The path without symbolic links, if it exists.
    pub fn resolved(&self) -> Result<Self> {
        let mut real = Self::EMPTY;
        // SAFETY: the buffer has `PATH_MAX` bytes.
        real.fill(|buffer, _| unsafe { libc::realpath(self.as_ptr(), buffer) })?;
        Ok(real)
    }

    /// The directory of an absolute path.
    pub fn directory(&self) -> Self {
        let slash = self.bytes().iter().rposition(|&byte| byte == b'/').unwrap_or(0);
        let mut directory = Self { length: slash.max(1), ..*self };
        directory.bytes[directory.length] = 0;
        directory
    }

    /// A name in the same directory that nobody can guess.
    pub fn temporary(&self) -> Result<Self> {
        let mut number = [0; 8];
        // SAFETY: the array is that long.
        if !unsafe { super::random(number.as_mut_ptr(), number.len()) } {
            return Err(Error(libc::EIO));
        }
        let mut path = self.directory();
        let written = write!(path, "/.ringfort-{:016x}", u64::from_ne_bytes(number));
        written.map(|()| path).map_err(|_| Error(libc::ENAMETOOLONG))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    /// The `S_IFMT` bits of what it leads to.
    pub fn kind(&self) -> Result<libc::mode_t> {
        // SAFETY: the path ends in a null, and `stat` is made of integers.
        unsafe {
            let mut status: libc::stat = core::mem::zeroed();
            retry(|| libc::stat(self.as_ptr(), &raw mut status))?;
            Ok(status.st_mode & libc::S_IFMT)
        }
    }

    pub fn rename(&self, to: &Self) -> Result<()> {
        // SAFETY: both end in a null.
        retry(|| unsafe { libc::rename(self.as_ptr(), to.as_ptr()) }).map(drop)
    }

    pub fn unlink(&self) {
        // SAFETY: it ends in a null.
        unsafe { libc::unlink(self.as_ptr()) };
    }

    fn as_ptr(&self) -> *const libc::c_char {
        self.bytes.as_ptr().cast()
    }

    fn fill(
        &mut self,
        call: impl FnOnce(*mut libc::c_char, usize) -> *mut libc::c_char,
    ) -> Result<()> {
        if call(self.bytes.as_mut_ptr().cast(), self.bytes.len()).is_null() {
            return Err(Error(Errno::of_this_thread().get()));
        }
        self.length = self.bytes.iter().position(|&byte| byte == 0).ok_or(Error(libc::ERANGE))?;
        Ok(())
    }

    fn push(&mut self, more: &[u8]) -> Result<()> {
        let end = self.length + more.len();
        *self.bytes.get_mut(end).ok_or(Error(libc::ENAMETOOLONG))? = 0;
        self.bytes[self.length..end].copy_from_slice(more);
        self.length = end;
        Ok(())
    }
}

impl Write for Path {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes()).map_err(|_| fmt::Error)
    }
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

    fn from(call: impl FnMut() -> c_long) -> Result<Self> {
        retry(call)?.try_into().map(Self).map_err(|_| Error(libc::EBADF))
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
    pub fn lock(&self) -> Result<()> {
        // SAFETY: it touches no memory.
        retry(|| unsafe { libc::flock(self.0, libc::LOCK_EX | libc::LOCK_NB) }).map(drop)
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
