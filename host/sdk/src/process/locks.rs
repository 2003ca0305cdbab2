//! A program's locks on ranges of files.
//!
//! Linux would give them to the host's process, so two enclaves of one host would never exclude each
//! other. Here each program holds its locks on a file through one open description of its own, which
//! it loses, as POSIX says, when it closes any descriptor of that file.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::os::fd::{BorrowedFd, OwnedFd};

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{F_GETLK, F_RDLCK, F_SETLK, F_SETLKW, F_WRLCK, flock};
use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::paths::link_to;

/// The fields of `struct flock`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Range {
    pub kind: u64,
    pub whence: u64,
    pub start: u64,
    pub len: u64,
}

/// The holders, by device and inode.
#[derive(Debug, Default)]
pub struct Locks(HashMap<(u64, u64), OwnedFd>);

impl Locks {
    /// Carries out a command of `fcntl`. Only `F_GETLK` gives a range that is not zeros.
    pub fn apply(&mut self, file: BorrowedFd, command: u64, range: Range) -> Result<Range> {
        let (command, kind) = (command as i32, range.kind as i32);
        let status = fs::fstat(file)?;
        let access = fs::fcntl_getfl(file)? & (OFlags::RWMODE | OFlags::PATH);
        let denied =
            matches!((kind, access), (F_RDLCK, OFlags::WRONLY) | (F_WRLCK, OFlags::RDONLY));
        if access.contains(OFlags::PATH) || (denied && command != F_GETLK) {
            return Err(Errno::BADF);
        }
        let origin = match range.whence {
            _ if FileType::from_raw_mode(status.st_mode) != FileType::RegularFile => {
                return Err(Errno::INVAL);
            }
            0 => 0,
            1 => fs::tell(file)?.cast_signed(),
            2 => status.st_size,
            _ => return Err(Errno::INVAL),
        };
        let mut lock = flock {
            l_type: kind as i16,
            l_whence: 0,
            l_start: origin.checked_add(range.start.cast_signed()).ok_or(Errno::OVERFLOW)?,
            l_len: range.len.cast_signed(),
            l_pid: 0,
        };
        let holder = match self.0.entry((status.st_dev, status.st_ino)) {
            Entry::Occupied(held) => held.into_mut(),
            Entry::Vacant(free) => {
                let open =
                    |access| fs::open(link_to(file), access | OFlags::CLOEXEC, Mode::empty());
                free.insert(open(OFlags::RDWR).or_else(|_| open(access))?)
            }
        };
        let argument = match command {
            F_GETLK => FcntlArg::F_OFD_GETLK(&mut lock),
            F_SETLK => FcntlArg::F_OFD_SETLK(&lock),
            F_SETLKW => FcntlArg::F_OFD_SETLKW(&lock),
            _ => return Err(Errno::INVAL),
        };
        fcntl(&*holder, argument).map_err(|error| Errno::from_raw_os_error(error as i32))?;
        let (start, len) = (lock.l_start.cast_unsigned(), lock.l_len.cast_unsigned());
        let found = Range { kind: lock.l_type as u64, whence: 0, start, len };
        Ok(if command == F_GETLK { found } else { Range::default() })
    }

    /// Drops every lock on the file.
    pub fn release(&mut self, file: BorrowedFd) {
        if !self.0.is_empty()
            && let Ok(status) = fs::fstat(file)
        {
            self.0.remove(&(status.st_dev, status.st_ino));
        }
    }
}
