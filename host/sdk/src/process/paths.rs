//! What a program does by path.
//!
//! Through `/proc` a path could name the host's own descriptors and memory. So [`Files::reach`]
//! resolves every path, refusing that file system and its links, and each operation then acts on
//! the descriptor that it gave, where no link can be swapped in.

use std::ffi::CString;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;

use ringfort_requests::Status;
use rustix::fs::{self, Access, AtFlags, CWD, Gid, Mode, OFlags, RenameFlags, ResolveFlags};
use rustix::fs::{Timespec, Timestamps, Uid};
use rustix::io::{Errno, Result};

use super::files::Files;

/// The flags that count beside `O_PATH`.
const FOR_A_PATH: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW);

/// The flags that count otherwise. `O_DIRECT` does not, as the channel is not aligned for it.
const FOR_A_FILE: OFlags = FOR_A_PATH
    .union(OFlags::RWMODE)
    .union(OFlags::CREATE)
    .union(OFlags::EXCL)
    .union(OFlags::TRUNC)
    .union(OFlags::APPEND)
    .union(OFlags::NONBLOCK)
    .union(OFlags::SYNC)
    .union(OFlags::TMPFILE);

/// A path, and the program's descriptor from which it starts.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    folder: u64,
    pub path: &'a [u8],
}

impl<'a> Place<'a> {
    pub const fn new(folder: u64, path: &'a [u8]) -> Self {
        Self { folder, path }
    }
}

/// The path by which the host names one of its descriptors.
pub fn link_to(file: impl AsFd) -> String {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd())
}

impl Files {
    fn reach(&self, place: Place, flags: OFlags, mode: Mode) -> Result<OwnedFd> {
        let start = if place.path.starts_with(b"/") { CWD } else { self.get_folder(place.folder)? };
        let flags = flags | OFlags::CLOEXEC;
        let file = fs::openat2(start, place.path, flags, mode, ResolveFlags::NO_MAGICLINKS)?;
        if fs::fstatfs(&file)?.f_type == fs::PROC_SUPER_MAGIC {
            Err(Errno::ACCESS)
        } else {
            Ok(file)
        }
    }

    /// The file at a place, given the flags of a call such as `fstatat`.
    fn object(&self, place: Place, flags: u64) -> Result<OwnedFd> {
        let mut open = OFlags::PATH;
        open.set(OFlags::NOFOLLOW, at_flags(flags).contains(AtFlags::SYMLINK_NOFOLLOW));
        match (place.path, self.get(place.folder)) {
            ([], Ok(file)) => rustix::io::fcntl_dupfd_cloexec(file, 0),
            ([], Err(_)) => self.reach(Place { path: b".", ..place }, open, Mode::empty()),
            _ => self.reach(place, open, Mode::empty()),
        }
    }

    /// The folder that holds a place, and its name there.
    fn entry<'a>(&self, place: Place<'a>) -> Result<(OwnedFd, &'a [u8])> {
        let end = place.path.iter().rposition(|&byte| byte != b'/').unwrap_or(0);
        let slash = place.path[..end].iter().rposition(|&byte| byte == b'/');
        let (path, name) = slash.map_or((&b"."[..], place.path), |at| place.path.split_at(at + 1));
        Ok((self.reach(Place { path, ..place }, OFlags::PATH, Mode::empty())?, name))
    }

    pub fn open(&mut self, place: Place, flags: u64, mode: u64, file: u64) -> Result<()> {
        let mut flags = OFlags::from_bits_retain(flags as u32) & FOR_A_FILE;
        flags =
            if flags.contains(OFlags::PATH) { flags & FOR_A_PATH } else { flags | OFlags::NOCTTY };
        let creates = flags.contains(OFlags::CREATE) || flags.contains(OFlags::TMPFILE);
        let mode = if creates { permissions(mode) } else { Mode::empty() };
        self.fill(file, |files| files.reach(place, flags, mode).map(Arc::new))
    }

    #[inline(never)]
    pub fn status(&self, place: Place, flags: u64) -> Result<Status> {
        let found = match (place.path, self.get(place.folder)) {
            ([], Ok(file)) => fs::fstat(file)?,
            _ => fs::fstat(self.object(place, flags)?)?,
        };
        let status = Status {
            device: found.st_dev,
            inode: found.st_ino,
            mode: found.st_mode,
            links: u32::try_from(u128::from(found.st_nlink)).unwrap_or(u32::MAX),
            user: found.st_uid,
            group: found.st_gid,
            special_device: found.st_rdev,
            size: found.st_size.cast_unsigned(),
            block_size: (found.st_blksize as u64).clamp(1, Status::MAX_BLOCK_SIZE),
            blocks: found.st_blocks.cast_unsigned(),
            times: [
                [found.st_atime.cast_unsigned(), found.st_atime_nsec],
                [found.st_mtime.cast_unsigned(), found.st_mtime_nsec],
                [found.st_ctime.cast_unsigned(), found.st_ctime_nsec],
            ],
        };
        // The runtime would take an odd file for a lie.
        Status::from_words(&status.to_words()).ok_or(Errno::IO)
    }

    pub fn make_folder(&self, place: Place, mode: u64) -> Result<()> {
        let (folder, name) = self.entry(place)?;
        fs::mkdirat(folder, name, permissions(mode))
    }

    pub fn remove(&self, place: Place, flags: u64) -> Result<()> {
        let (folder, name) = self.entry(place)?;
        fs::unlinkat(folder, name, at_flags(flags))
    }

    pub fn rename(&self, from: Place, to: Place, flags: u64) -> Result<()> {
        let ((folder, name), (to_folder, to_name)) = (self.entry(from)?, self.entry(to)?);
        let flags = RenameFlags::from_bits_retain(flags as u32);
        fs::renameat_with(folder, name, to_folder, to_name, flags)
    }

    #[inline(never)]
    pub fn link(&self, from: Place, to: Place, flags: u64) -> Result<()> {
        let mut open = OFlags::PATH;
        open.set(OFlags::NOFOLLOW, !at_flags(flags).contains(AtFlags::SYMLINK_FOLLOW));
        let (file, (folder, name)) = (self.reach(from, open, Mode::empty())?, self.entry(to)?);
        fs::linkat(CWD, link_to(&file), folder, name, AtFlags::SYMLINK_FOLLOW)
    }

    pub fn symlink(&self, target: &[u8], place: Place) -> Result<()> {
        let (folder, name) = self.entry(place)?;
        fs::symlinkat(target, folder, name)
    }

    pub fn read_link(&self, place: Place) -> Result<CString> {
        let link = self.object(place, AtFlags::SYMLINK_NOFOLLOW.bits().into())?;
        // Without a path, Linux says "not found" of a file that is no link.
        let no_link = |error| if error == Errno::NOENT { Errno::INVAL } else { error };
        fs::readlinkat(link, "", []).map_err(no_link)
    }

    pub fn access(&self, place: Place, flags: u64, mode: u64) -> Result<()> {
        let file = self.object(place, flags)?;
        let wanted = Access::from_bits_retain(mode as u32);
        fs::accessat(CWD, link_to(&file), wanted, at_flags(flags) & AtFlags::EACCESS)
    }

    pub fn set_mode(&self, place: Place, mode: u64) -> Result<()> {
        let file = self.object(place, 0)?;
        fs::chmod(link_to(&file), permissions(mode))
    }

    pub fn set_owner(&self, place: Place, flags: u64, user: u32, group: u32) -> Result<()> {
        let user = (user != u32::MAX).then(|| Uid::from_raw(user));
        let group = (group != u32::MAX).then(|| Gid::from_raw(group));
        fs::chownat(self.object(place, flags)?, "", user, group, AtFlags::EMPTY_PATH)
    }

    #[inline(never)]
    pub fn set_times(&self, place: Place, flags: u64, times: [[u64; 2]; 2]) -> Result<()> {
        let [last_access, last_modification] = times.map(|[seconds, nanos]| Timespec {
            tv_sec: seconds.cast_signed(),
            tv_nsec: nanos.cast_signed(),
        });
        let times = Timestamps { last_access, last_modification };
        fs::utimensat(self.object(place, flags)?, "", &times, AtFlags::EMPTY_PATH)
    }

    pub fn truncate(&self, place: Place, len: u64) -> Result<()> {
        if place.path.is_empty() {
            return fs::ftruncate(self.get(place.folder)?, len);
        }
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
        fs::ftruncate(self.reach(place, flags, Mode::empty())?, len)
    }

    pub fn enter(&mut self, place: Place) -> Result<()> {
        // Looking up "." in it takes what `chdir` takes: a folder, and the right to search it.
        let (found, flags) = (self.object(place, 0)?, OFlags::PATH | OFlags::CLOEXEC);
        self.folder = Some(fs::openat(found, ".", flags, Mode::empty())?);
        Ok(())
    }

    pub fn current_folder(&self) -> Result<CString> {
        let folder = self.object(Place::new(ringfort_requests::CURRENT_FOLDER, b""), 0)?;
        let path = fs::readlink(link_to(&folder), [])?;
        let exists = fs::fstat(&folder)?.st_nlink > 0 && path.as_bytes().starts_with(b"/");
        if exists { Ok(path) } else { Err(Errno::NOENT) }
    }
}

const fn at_flags(flags: u64) -> AtFlags {
    AtFlags::from_bits_retain(flags as u32)
}

const fn permissions(mode: u64) -> Mode {
    Mode::from_bits_retain(mode as u32 & 0o7777)
}
