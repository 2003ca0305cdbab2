//! Calls on descriptors themselves: copying, closing, flags, locks and terminals.

use ringfort_requests::{Errno, Lie, MAX_FILES, Request};

use crate::descriptors::{Descriptor, Source};
use crate::host::LARGEST;
use crate::{Machine, Result, Runtime, int, require};

pub const O_CLOEXEC: u64 = 0o200_0000;
const O_RDWR: u64 = 2;
const O_NONBLOCK: u64 = 0o4000;
/// Every flag that a file can have.
const O_ALL: u64 = 0o3777_7777;

const F_DUPFD: u32 = 0;
const F_GETFD: u32 = 1;
const F_SETFD: u32 = 2;
const F_GETFL: u32 = 3;
const F_SETFL: u32 = 4;
const F_GETLK: u32 = 5;
const F_SETLKW: u32 = 7;
const F_DUPFD_CLOEXEC: u32 = 1030;
const F_UNLCK: u64 = 2;

const TCGETS: u32 = 0x5401;
const TIOCGWINSZ: u32 = 0x5413;
const FIONBIO: u32 = 0x5421;
const FIONCLEX: u32 = 0x5450;
const FIOCLEX: u32 = 0x5451;

/// The `struct termios` of a terminal that edits lines, as Linux starts one. It cannot be changed.
/// Four sets of flags take 16 bytes, and then come the line discipline and the special keys.
const COOKED: [u8; 36] = [
    0x00, 0x05, 0, 0, 0x05, 0, 0, 0, 0xbf, 0x04, 0, 0, 0x3b, 0x8a, 0, 0, 0, 3, 28, 127, 21, 4, 0,
    1, 0, 17, 19, 26, 0, 18, 15, 23, 22, 0, 0, 0,
];

impl<M: Machine> Runtime<M> {
    pub(super) fn close(&mut self, file: u64) -> Result {
        let source = self.descriptors.slot(file)?.take().ok_or(Errno::BADF)?.source;
        self.inform(source, Request::Close { file })
    }

    /// Tells whoever serves a descriptor of a change to the table. Only the server may fail at it.
    fn inform(&self, source: Source, request: Request) -> Result {
        if source == Source::Random {
            return Ok(0);
        }
        let result = self.peer(source).tell(request);
        self.host.check(result.is_ok() || source == Source::Server, Lie::Error);
        result
    }

    pub(super) fn duplicate_above(&mut self, file: u64, least: u64, close_on_exec: bool) -> Result {
        self.descriptors.source(file)?;
        require(least < MAX_FILES as u64, Errno::INVAL)?;
        self.duplicate(file, self.descriptors.free(least)?, close_on_exec)
    }

    pub(super) fn dup3(&mut self, file: u64, to: u64, flags: u64) -> Result {
        require(file != to && u64::from(int(flags)) & !O_CLOEXEC == 0, Errno::INVAL)?;
        self.duplicate(file, to, flags & O_CLOEXEC != 0)
    }

    fn duplicate(&mut self, file: u64, to: u64, close_on_exec: bool) -> Result {
        let source = self.descriptors.source(file)?;
        if self.descriptors.slot(to)?.is_some() {
            // As on Linux, an error of that file's is lost.
            let _ = self.close(to);
        }
        self.inform(source, Request::Duplicate { file, to })?;
        *self.descriptors.slot(to)? = Some(Descriptor { source, close_on_exec });
        Ok(to)
    }

    pub(super) fn fcntl(&mut self, file: u64, command: u32, argument: u64) -> Result {
        let descriptor = self.descriptors.slot(file)?.as_mut().ok_or(Errno::BADF)?;
        let number = int(argument).into();
        match (command, descriptor.source) {
            (F_DUPFD | F_DUPFD_CLOEXEC, _) => {
                self.duplicate_above(file, number, command != F_DUPFD)
            }
            (F_GETFD, _) => Ok(descriptor.close_on_exec.into()),
            (F_SETFD, _) => {
                descriptor.close_on_exec = number & 1 == 1;
                Ok(0)
            }
            (F_GETFL, Source::Random) => Ok(O_RDWR),
            (F_GETFL, source) => self.peer(source).ask(Request::Flags { file }, O_ALL),
            (F_SETFL, Source::Random) => Ok(0),
            (F_SETFL, source) => self.peer(source).tell(Request::SetFlags { file, flags: number }),
            (F_GETLK..=F_SETLKW, _) => self.lock(file, command, argument),
            _ => Err(Errno::INVAL),
        }
    }

    /// `address` is that of a `struct flock`.
    fn lock(&self, file: u64, command: u32, address: u64) -> Result {
        let (peer, file) = self.served(file, Errno::INVAL)?;
        let [head, start, len, _] = self.memory.load(address)?;
        let (kind, whence) = (head & 0xffff, head >> 16 & 0xffff);
        let request =
            Request::LockRange { file, command: command.into(), kind, whence, start, len };
        match peer.ask(request, if command == F_GETLK { F_UNLCK } else { 0 })? {
            _ if command != F_GETLK => Ok(0),
            F_UNLCK => self.memory.store(address, [whence << 16 | F_UNLCK]),
            kind => {
                let [start, len] = peer.words();
                self.host.check(start | len <= LARGEST, Lie::Result);
                // As for a holder in another namespace, there is no process to name.
                self.memory.store(address, [kind, start, len, 0])
            }
        }
    }

    pub(super) fn ioctl(&mut self, file: u64, command: u32, address: u64) -> Result {
        match command {
            FIONCLEX | FIOCLEX => self.fcntl(file, F_SETFD, (command == FIOCLEX).into()),
            FIONBIO => {
                let (flags, mut on) = (self.fcntl(file, F_GETFL, 0)? & !O_NONBLOCK, [0; 4]);
                self.memory.read(address, &mut on)?;
                self.fcntl(file, F_SETFL, if on == [0; 4] { flags } else { flags | O_NONBLOCK })
            }
            TCGETS | TIOCGWINSZ => {
                let (peer, file) = self.served(file, Errno::NOTTY)?;
                let size = peer.ask(Request::Terminal { file }, u32::MAX.into())?.to_le_bytes();
                self.memory.write(address, if command == TCGETS { &COOKED } else { &size })?;
                Ok(0)
            }
            _ => self.descriptors.source(file).and(Err(Errno::NOTTY)),
        }
    }
}
