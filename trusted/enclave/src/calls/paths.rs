//! Calls that name a file. The host or the storage server serves them, but for a few devices.

use ringfort_requests::{CURRENT_FOLDER, Errno, Lie, MAX_PATH, Request, Status};

use super::control::O_CLOEXEC;
use crate::descriptors::{Descriptor, Source};
use crate::storage::Peer;
use crate::{Machine, Result, Runtime, int, require, size};

const AT_EMPTY_PATH: u64 = 0x1000;
const UTIME_NOW: u64 = (1 << 30) - 1;

/// Paths that a bound program is told do not exist, without asking the server.
///
/// Before `main`, a static glibc reads the first as a link, and under `AT_SECURE` tests for the
/// second. The server opens a store, or makes one, at its first request. If these reached it, that
/// would happen before the program could pin a root, and a deleted store would be made anew.
const PROBES: [&[u8]; 2] = [b"/proc/self/exe", b"/etc/suid-debug"];

/// What `/dev/urandom` is on Linux.
const RANDOM_DEVICE: Status = Status {
    device: 0,
    inode: 1,
    mode: 0o02_0666,
    links: 1,
    user: 0,
    group: 0,
    special_device: 0x109,
    size: 0,
    block_size: 4096,
    blocks: 0,
    times: [[0; 2]; 3],
};

/// A file, as the program's registers name it.
#[derive(Clone, Copy)]
pub enum Name {
    /// A folder's descriptor, and the address of a path.
    At(u64, u64),
    /// A descriptor.
    File(u64),
}

/// A file that the runtime opens itself.
enum Device {
    Random,
    Stream(u64),
}

impl Device {
    /// Goes by the path's text alone, since the host could say anything of links.
    fn named(path: &[u8]) -> Option<Self> {
        let mut skipped = 0;
        let names = path.strip_prefix(b"/")?.rsplit(|&byte| byte == b'/');
        let mut names = names.filter(|&name| {
            match name {
                b"" | b"." => {}
                b".." => skipped += 1,
                _ if skipped > 0 => skipped -= 1,
                _ => return true,
            }
            false
        });
        let (name, b"dev", None) = (names.next()?, names.next()?, names.next()) else {
            return None;
        };
        match name {
            b"random" | b"urandom" => Some(Self::Random),
            b"stdin" => Some(Self::Stream(0)),
            b"stdout" => Some(Self::Stream(1)),
            b"stderr" => Some(Self::Stream(2)),
            _ => None,
        }
    }
}

impl<M: Machine> Runtime<M> {
    fn path_len(&self, address: u64) -> Result {
        self.memory.string_len(address, MAX_PATH as u64)?.ok_or(Errno::NAMETOOLONG)
    }

    /// Gives a descriptor in place of an empty path, if `flags` allow one.
    fn resolve(&self, name: Name, flags: u64) -> Result<Name> {
        match name {
            Name::At(file, path) if flags & AT_EMPTY_PATH != 0 && self.path_len(path)? == 0 => {
                Ok(Name::File(file))
            }
            _ => Ok(name),
        }
    }

    /// Puts a name's path in its peer's data at `offset`, and gives that, its folder and its length.
    fn send(&self, name: Name, offset: u64) -> Result<(Peer<M>, u64, u64)> {
        let (Name::At(folder, _) | Name::File(folder), source) = (name, self.path_source());
        let (mut len, mut start) = (0, [0; 16]);
        if let Name::At(_, path) = name {
            len = self.path_len(path)?;
            require(len > 0, Errno::NOENT)?;
            let start = &mut start[..size(len.min(16))];
            self.machine.read(path, start);
            require(source == Source::Host || !PROBES.contains(&&*start), Errno::NOENT)?;
            self.machine.copy(path, self.peer(source).data() + offset, len);
        }
        if start[0] == b'/' || int(folder) == int(CURRENT_FOLDER) {
            return Ok((self.peer(source), CURRENT_FOLDER, len));
        }
        let (peer, folder) = self.served(folder, Errno::NOTDIR)?;
        // A path does not start from one of the host's streams, if the server has the files.
        require(len == 0 || self.descriptors.source(folder)? == source, Errno::NOTDIR)?;
        Ok((peer, folder, len))
    }

    /// Copies in the path that is given, and checks that it can be one.
    fn receive_path<'a>(&self, request: Request, room: &'a mut [u8; MAX_PATH]) -> Result<&'a [u8]> {
        let peer = self.peer(self.path_source());
        let len = size(peer.ask(request, MAX_PATH as u64 - 1)?);
        self.machine.read(peer.data(), &mut room[..len]);
        self.host.check(len > 0 && room[..len].iter().all(|&byte| byte != 0), Lie::Path);
        Ok(&room[..len])
    }

    #[inline(never)]
    fn device(&self, path: u64) -> Result<Option<Device>> {
        let mut text = [0; MAX_PATH];
        let text = &mut text[..size(self.path_len(path)?)];
        self.memory.read(path, text).map(|()| Device::named(text))
    }

    pub(super) fn open(&mut self, folder: u64, path: u64, flags: u64, mode: u64) -> Result {
        let (file, close_on_exec) = (self.descriptors.free(0)?, flags & O_CLOEXEC != 0);
        let source = match self.device(path)? {
            Some(Device::Stream(stream)) => return self.duplicate_above(stream, 0, close_on_exec),
            Some(Device::Random) => Source::Random,
            None => {
                let (peer, folder, path) = self.send(Name::At(folder, path), 0)?;
                // Without `O_CREAT` or `O_TMPFILE` the register may hold anything, even an address.
                let mode = if flags & 0o2000_0100 == 0 { 0 } else { self.masked(mode) };
                peer.tell(Request::Open { folder, path, flags: narrow(flags), mode, file })?;
                self.path_source()
            }
        };
        *self.descriptors.slot(file)? = Some(Descriptor { source, close_on_exec });
        Ok(file)
    }

    const fn masked(&self, mode: u64) -> u64 {
        mode & 0o7777 & !self.umask
    }

    pub(super) fn status(&self, name: Name, out: u64, flags: u64) -> Result {
        let status = match self.resolve(name, flags)? {
            Name::File(file) if self.descriptors.source(narrow(file)) == Ok(Source::Random) => {
                RANDOM_DEVICE
            }
            name => {
                let (peer, folder, path) = self.send(name, 0)?;
                peer.tell(Request::Status { folder, path, flags: narrow(flags) })?;
                Status::from_words(&peer.words()).unwrap_or_else(|| self.host.caught(Lie::Status))
            }
        };
        self.memory.store(out, status.to_words())
    }

    #[inline(never)]
    pub(super) fn current_folder(&self, out: u64, room: u64) -> Result {
        let mut text = [0; MAX_PATH];
        let len = self.receive_path(Request::CurrentFolder {}, &mut text)?.len() + 1;
        self.host.check(text[0] == b'/', Lie::Path);
        require(len <= size(room), Errno::RANGE)?;
        self.memory.write(out, &text[..len]).map(|()| len as u64)
    }

    #[inline(never)]
    pub(super) fn read_link(&self, name: Name, out: u64, room: u32) -> Result {
        require(room.cast_signed() > 0, Errno::INVAL)?;
        let ((_, folder, path), mut text) = (self.send(name, 0)?, [0; MAX_PATH]);
        let target = self.receive_path(Request::ReadLink { folder, path }, &mut text)?;
        let len = target.len().min(size(room.into()));
        self.memory.write(out, &target[..len]).map(|()| len as u64)
    }

    pub(super) fn make_folder(&self, name: Name, mode: u64) -> Result {
        let (peer, folder, path) = self.send(name, 0)?;
        peer.tell(Request::MakeFolder { folder, path, mode: self.masked(mode) })
    }

    pub(super) fn remove(&self, name: Name, flags: u64) -> Result {
        let (peer, folder, path) = self.send(name, 0)?;
        peer.tell(Request::Remove { folder, path, flags: narrow(flags) })
    }

    pub(super) fn rename(&self, from: Name, to: Name, flags: u64) -> Result {
        let (peer, folder, path) = self.send(from, 0)?;
        let (_, to_folder, to_path) = self.send(to, path)?;
        peer.tell(Request::Rename { folder, path, to_folder, to_path, flags: narrow(flags) })
    }

    pub(super) fn link(&self, from: Name, to: Name, flags: u64) -> Result {
        let (peer, folder, path) = self.send(from, 0)?;
        let (_, to_folder, to_path) = self.send(to, path)?;
        peer.tell(Request::Link { folder, path, to_folder, to_path, flags: narrow(flags) })
    }

    pub(super) fn symlink(&self, target: u64, name: Name) -> Result {
        let (.., target) = self.send(Name::At(CURRENT_FOLDER, target), 0)?;
        let (peer, folder, path) = self.send(name, target)?;
        peer.tell(Request::Symlink { target, folder, path })
    }

    pub(super) fn access(&self, name: Name, mode: u64, flags: u64) -> Result {
        let (peer, folder, path) = self.send(self.resolve(name, flags)?, 0)?;
        peer.tell(Request::Access { folder, path, flags: narrow(flags), mode: narrow(mode) })
    }

    pub(super) fn enter(&self, name: Name) -> Result {
        let (peer, folder, path) = self.send(name, 0)?;
        peer.tell(Request::Enter { folder, path })
    }

    pub(super) fn truncate(&self, name: Name, len: u64) -> Result {
        let (peer, folder, path) = self.send(name, 0)?;
        peer.tell(Request::Truncate { folder, path, len })
    }

    pub(super) fn set_mode(&self, name: Name, mode: u64) -> Result {
        let (peer, folder, path) = self.send(name, 0)?;
        peer.tell(Request::SetMode { folder, path, mode: narrow(mode) })
    }

    pub(super) fn set_owner(&self, name: Name, user: u64, group: u64, flags: u64) -> Result {
        let (peer, folder, path) = self.send(self.resolve(name, flags)?, 0)?;
        let [flags, user, group] = [flags, user, group].map(narrow);
        peer.tell(Request::SetOwner { folder, path, flags, user, group })
    }

    pub(super) fn set_times(&self, name: Name, times: u64, flags: u64) -> Result {
        let times =
            if times == 0 { [0, UTIME_NOW, 0, UTIME_NOW] } else { self.memory.load(times)? };
        let [read, read_nanos, written, written_nanos] = times;
        let (peer, folder, path) = self.send(self.resolve(name, flags)?, 0)?;
        let flags = narrow(flags);
        peer.tell(Request::SetTimes {
            folder,
            path,
            flags,
            read,
            read_nanos,
            written,
            written_nanos,
        })
    }
}

/// The `int` in a register. Whatever else the register holds is not for the host to see.
fn narrow(register: u64) -> u64 {
    int(register).into()
}
