//! Paths, without allocating.

use core::ffi::{CStr, c_int};
use core::fmt::{self, Write};

use super::Errno;
use super::file::{Error, Result, retry};
use crate::stop::Text;

/// A path of at most `PATH_MAX` bytes, with its null.
#[derive(Clone)]
pub struct Path {
    bytes: [u8; 4096],
    length: usize,
}

impl Path {
    const EMPTY: Self = Self { bytes: [0; _], length: 0 };

    pub fn new(bytes: &[u8]) -> Result<Self> {
        let mut path = Self::EMPTY;
        path.push(bytes).map(|()| path)
    }

    /// `path` as seen from an open directory, with `.` and `..` taken out of its text.
    pub fn normal(directory: c_int, path: &[u8]) -> Result<Self> {
        let base = match directory {
            _ if path.starts_with(b"/") => Self::EMPTY,
            libc::AT_FDCWD => Self::absolute(b"")?,
            _ => Self::of_descriptor(directory)?,
        };
        Self::from_parts(&[base.bytes(), path])
    }

    /// The absolute path that has all these components, with `.` and `..` taken out.
    pub fn from_parts(parts: &[&[u8]]) -> Result<Self> {
        let mut whole = Self::EMPTY;
        for component in parts.iter().flat_map(|part| part.split(|&byte| byte == b'/')) {
            match component {
                b"" | b"." => {}
                b".." => {
                    whole.length = whole.bytes().iter().rposition(|&it| it == b'/').unwrap_or(0);
                }
                _ => whole.push(b"/").and_then(|()| whole.push(component))?,
            }
        }
        whole.push(if whole.length == 0 { b"/" } else { b"" }).map(|()| whole)
    }

    fn of_descriptor(descriptor: c_int) -> Result<Self> {
        let (mut link, mut path) = (Self::EMPTY, Self::EMPTY);
        write!(link, "/proc/self/fd/{descriptor}").map_err(|_| Error(libc::EBADF))?;
        let (to, room) = (path.bytes.as_mut_ptr(), path.bytes.len() - 1);
        // SAFETY: the link ends in a null, and the buffer has that room.
        path.length = retry(|| unsafe {
            libc::syscall(libc::SYS_readlinkat, libc::AT_FDCWD, link.as_ptr(), to, room)
        })?
        .min(room);
        Ok(path)
    }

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

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).expect("a path ends in a null")
    }

    pub fn as_ptr(&self) -> *const libc::c_char {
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

    pub fn push(&mut self, more: &[u8]) -> Result<()> {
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

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The end says most, and a message has little room.
        let (cut, shown) = self.bytes().split_at(self.length.saturating_sub(256));
        write!(f, "{}{}", if cut.is_empty() { "" } else { "..." }, Text(shown))
    }
}
