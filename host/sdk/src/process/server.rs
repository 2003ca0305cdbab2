//! Takes a request out of the channel, and puts its answer in.
//!
//! Whatever the channel holds is only a claim. A length past its end, an unknown request or a
//! descriptor that is not the program's gets an error number, and does nothing.

use std::ffi::CString;
use std::io;

use ringfort_requests::layout::{ANSWER, DATA, DATA_LEN};
use ringfort_requests::{Errno as Answer, Request};
use rustix::io::{Errno, Result};
use rustix::process::{getegid, geteuid};

use super::Invocation;
use super::clocks::{self, Clocks};
use super::files::Files;
use super::locks::Range;
use super::paths::Place;

/// A request's arguments, its answer, and the data of either.
pub type Channel = [u8; DATA + DATA_LEN];

/// The host's side of one program's requests, apart from how they arrive.
#[derive(Debug)]
pub struct Server {
    /// The arguments, then the environment, and how many each has.
    strings: Vec<u8>,
    counts: [u64; 2],
    files: Files,
    clocks: Clocks,
}

/// A signal's handler ran before the request had any effect. It can be served again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupted;

impl Server {
    /// A server for a program that has not yet started.
    ///
    /// # Errors
    /// If the program has no name, or the arguments and environment are too long.
    pub fn new(invocation: Invocation) -> io::Result<Self> {
        invocation.check()?;
        let Invocation { arguments, environment, streams, folder } = invocation;
        let strings = arguments.iter().chain(&environment).flat_map(CString::as_bytes_with_nul);
        let strings: Vec<u8> = strings.copied().collect();
        let counts = [arguments.len() as u64, environment.len() as u64];
        Ok(Self { strings, counts, files: Files::new(streams, folder), clocks: Clocks::start() })
    }

    pub(super) fn keep_lines_whole(&mut self) {
        self.files.keep_lines_whole();
    }

    /// Serves the request of this `number`, whose arguments and data are in `channel`.
    ///
    /// # Errors
    /// If a signal came first.
    pub fn serve(
        &mut self,
        number: u32,
        channel: &mut Channel,
    ) -> std::result::Result<(), Interrupted> {
        let request = request_in(number, channel).ok_or(Errno::INVAL);
        match request.and_then(|request| self.answer(request, data(channel))) {
            Err(Errno::INTR) => return Err(Interrupted),
            answer => give_answer(channel, answer),
        }
        Ok(())
    }

    fn answer(&mut self, request: Request, data: &mut [u8]) -> Result<u64> {
        let files = &mut self.files;
        match request {
            Request::Start {} => {
                let (user, group) = (geteuid().as_raw().into(), getegid().as_raw().into());
                put(data, &[self.counts[0], self.counts[1], user, group]);
                Ok(self.strings.len() as u64)
            }
            Request::Strings { offset, len } => {
                let rest = self.strings.get(offset as usize..).ok_or(Errno::INVAL)?;
                part(data, len)?.copy_from_slice(rest.get(..len as usize).ok_or(Errno::INVAL)?);
                Ok(len)
            }
            Request::Read { file, len, offset, wait } => {
                files.read(file, part(data, len)?, offset, wait != 0)
            }
            Request::Write { file, len, offset } => files.write(file, part(data, len)?, offset),
            Request::Seek { file, offset, whence } => files.seek(file, offset, whence),
            Request::List { file, len } => files.list(file, part(data, len)?),
            Request::Flags { file } => files.flags(file),
            Request::Terminal { file } => files.terminal(file),
            Request::LockRange { file, command, kind, whence, start, len } => {
                let found = files.lock_range(file, command, Range { kind, whence, start, len })?;
                put(data, &[found.start, found.len]);
                Ok(found.kind)
            }
            Request::ReadLink { folder, path } => {
                let target = files.read_link(Place::new(folder, part(data, path)?))?;
                give(data, target.as_bytes())
            }
            Request::CurrentFolder {} => give(data, files.current_folder()?.as_bytes()),
            Request::Time { clock } => self.clocks.read(clock),
            _ => self.act(request, data).map(|()| 0),
        }
    }

    /// Serves a request whose answer has no count. It and the largest of its callees are kept out of
    /// line, so that the thread of a program that only reads and writes touches two pages of stack.
    #[inline(never)]
    fn act(&mut self, request: Request, data: &mut [u8]) -> Result<()> {
        let files = &mut self.files;
        let place = |folder, start: u64, len: u64| {
            let path = data.get(start as usize..).and_then(|rest| rest.get(..len as usize));
            path.map(|path| Place::new(folder, path)).ok_or(Errno::INVAL)
        };
        let at = |folder, len| place(folder, 0, len);
        match request {
            Request::Open { folder, path, flags, mode, file } => {
                files.open(at(folder, path)?, flags, mode, file)
            }
            Request::Close { file } => files.close(file),
            Request::Duplicate { file, to } => files.duplicate(file, to),
            Request::Status { folder, path, flags } => {
                let status = files.status(at(folder, path)?, flags)?;
                put(data, &status.to_words());
                Ok(())
            }
            Request::MakeFolder { folder, path, mode } => {
                files.make_folder(at(folder, path)?, mode)
            }
            Request::Remove { folder, path, flags } => files.remove(at(folder, path)?, flags),
            Request::Rename { folder, path, to_folder, to_path, flags } => {
                files.rename(at(folder, path)?, place(to_folder, path, to_path)?, flags)
            }
            Request::Link { folder, path, to_folder, to_path, flags } => {
                files.link(at(folder, path)?, place(to_folder, path, to_path)?, flags)
            }
            Request::Symlink { target, folder, path } => {
                files.symlink(at(folder, target)?.path, place(folder, target, path)?)
            }
            Request::Access { folder, path, flags, mode } => {
                files.access(at(folder, path)?, flags, mode)
            }
            Request::SetMode { folder, path, mode } => files.set_mode(at(folder, path)?, mode),
            Request::SetOwner { folder, path, flags, user, group } => {
                files.set_owner(at(folder, path)?, flags, user as u32, group as u32)
            }
            Request::SetTimes { folder, path, flags, read, read_nanos, written, written_nanos } => {
                let times = [[read, read_nanos], [written, written_nanos]];
                files.set_times(at(folder, path)?, flags, times)
            }
            Request::Truncate { folder, path, len } => files.truncate(at(folder, path)?, len),
            Request::Enter { folder, path } => files.enter(at(folder, path)?),
            Request::Sync { file } => rustix::fs::fsync(files.get(file)?),
            Request::SetFlags { file, flags } => files.set_flags(file, flags),
            Request::LockFile { file, operation } => files.lock_file(file, operation),
            Request::Poll { count, deadline } => {
                files.poll(part(data, count.saturating_mul(8))?.as_chunks_mut().0, deadline)
            }
            Request::Sleep { deadline } => clocks::sleep(deadline),
            _ => Err(Errno::INVAL),
        }
    }
}

pub fn request_in(number: u32, channel: &Channel) -> Option<Request> {
    let words = channel.as_chunks().0;
    Request::decode(number, std::array::from_fn(|index| u64::from_le_bytes(words[index])))
}

pub fn give_answer(channel: &mut Channel, answer: Result<u64>) {
    let answer = answer.unwrap_or_else(|error| {
        Answer::of_the_host(error.raw_os_error() as u64).unwrap_or(Answer::IO).negated()
    });
    channel[ANSWER..DATA].copy_from_slice(&answer.to_le_bytes());
}

pub fn data(channel: &mut Channel) -> &mut [u8] {
    &mut channel[DATA..]
}

pub fn part(data: &mut [u8], len: u64) -> Result<&mut [u8]> {
    data.get_mut(..len as usize).ok_or(Errno::INVAL)
}

fn give(data: &mut [u8], bytes: &[u8]) -> Result<u64> {
    let len = bytes.len() as u64;
    part(data, len)?.copy_from_slice(bytes);
    Ok(len)
}

pub fn put(data: &mut [u8], words: &[u64]) {
    for (bytes, word) in data.as_chunks_mut().0.iter_mut().zip(words) {
        *bytes = word.to_le_bytes();
    }
}
