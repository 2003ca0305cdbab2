//! A program's descriptors. Its numbers index a table of its own, never the host's.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use ringfort_requests::{CURRENT_FOLDER, CURRENT_OFFSET, Entry, MAX_FILES};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{self, FileType, FlockOperation, OFlags, RawDir, SeekFrom};
use rustix::io::{self, Errno, Result};
use rustix::termios::tcgetwinsize;

use super::clocks;
use super::lines::Lines;
use super::locks::{Locks, Range};

/// The flags that a program may change. `O_ASYNC` would send the host signals.
const CHANGEABLE: OFlags = OFlags::APPEND.union(OFlags::NONBLOCK);

#[derive(Debug)]
pub struct Files {
    /// Copies of a descriptor share one of the host's.
    table: Vec<Option<Arc<OwnedFd>>>,
    pub folder: Option<OwnedFd>,
    locks: Locks,
    /// The streams that get only whole lines, under whichever descriptor.
    lines: Vec<Lines>,
}

impl Files {
    pub fn new(streams: [Arc<OwnedFd>; 3], folder: Option<OwnedFd>) -> Self {
        Self { table: streams.map(Some).into(), folder, locks: Locks::default(), lines: Vec::new() }
    }

    pub fn keep_lines_whole(&mut self) {
        self.lines = self.table[1..=2].iter().flatten().cloned().map(Lines::new).collect();
    }

    pub fn get(&self, file: u64) -> Result<BorrowedFd<'_>> {
        self.shared(file).map(|file| file.as_fd())
    }

    /// The file, or the current folder.
    pub fn get_folder(&self, folder: u64) -> Result<BorrowedFd<'_>> {
        match folder {
            CURRENT_FOLDER => Ok(self.folder.as_ref().map_or(fs::CWD, AsFd::as_fd)),
            _ => self.get(folder),
        }
    }

    fn shared(&self, file: u64) -> Result<&Arc<OwnedFd>> {
        self.table.get(file as usize).and_then(Option::as_ref).ok_or(Errno::BADF)
    }

    /// Gives the number `file`, which must be free, to what `open` gives.
    pub fn fill(
        &mut self,
        file: u64,
        open: impl FnOnce(&Self) -> Result<Arc<OwnedFd>>,
    ) -> Result<()> {
        let index = file as usize;
        if index >= MAX_FILES || self.shared(file).is_ok() {
            return Err(Errno::BADF);
        }
        let opened = open(self)?;
        self.table.resize(self.table.len().max(index + 1), None);
        self.table[index] = Some(opened);
        Ok(())
    }

    pub fn duplicate(&mut self, file: u64, to: u64) -> Result<()> {
        self.fill(to, |files| files.shared(file).cloned())
    }

    pub fn close(&mut self, file: u64) -> Result<()> {
        let closed = self.table.get_mut(file as usize).and_then(Option::take);
        closed.map(|closed| self.locks.release(closed.as_fd())).ok_or(Errno::BADF)
    }

    pub fn read(&self, file: u64, buffer: &mut [u8], offset: u64, wait: bool) -> Result<u64> {
        let file = self.get(file)?;
        let ready = || poll(&mut [PollFd::new(&file, PollFlags::IN)], Some(&Timespec::default()));
        Ok(match offset {
            CURRENT_OFFSET if !wait && ready()? == 0 => 0,
            CURRENT_OFFSET => io::read(file, buffer)?,
            _ => io::pread(file, buffer, offset)?,
        } as u64)
    }

    pub fn write(&mut self, file: u64, bytes: &[u8], offset: u64) -> Result<u64> {
        let shared = self.shared(file)?;
        if let Some(stream) = self.lines.iter().position(|lines| lines.is_for(shared))
            && offset == CURRENT_OFFSET
        {
            return self.lines[stream].write(bytes).map(|()| bytes.len() as u64);
        }
        Ok(match offset {
            CURRENT_OFFSET => io::write(self.get(file)?, bytes)?,
            _ => io::pwrite(self.get(file)?, bytes, offset)?,
        } as u64)
    }

    pub fn seek(&self, file: u64, offset: u64, whence: u64) -> Result<u64> {
        let to = match whence {
            0 => SeekFrom::Start(offset),
            1 => SeekFrom::Current(offset.cast_signed()),
            2 => SeekFrom::End(offset.cast_signed()),
            3 => SeekFrom::Data(offset),
            4 => SeekFrom::Hole(offset),
            _ => return Err(Errno::INVAL),
        };
        let position = fs::seek(self.get(file)?, to)?;
        if position.cast_signed() < 0 { Err(Errno::OVERFLOW) } else { Ok(position) }
    }

    /// Reads entries once. Each takes the room in `out` that it took in the kernel's answer.
    pub fn list(&self, file: u64, out: &mut [u8]) -> Result<u64> {
        let mut room = vec![MaybeUninit::uninit(); out.len() + 8];
        let aligned = room.as_ptr().align_offset(8);
        let mut entries = RawDir::new(self.get(file)?, &mut room[aligned..][..out.len()]);
        let mut len = 0;
        while let Some(found) = entries.next().transpose()? {
            let kind = match found.file_type() {
                FileType::Unknown => 0,
                known => (known.as_raw_mode() >> 12) as u8,
            };
            let (inode, next) = (found.ino(), found.next_entry_cookie());
            let entry = Entry { inode, next, kind, name: found.file_name().to_bytes() };
            entry.write(&mut out[len..]).ok_or(Errno::IO)?;
            len += entry.record_len();
            if entries.is_buffer_empty() {
                break;
            }
        }
        Ok(len as u64)
    }

    pub fn flags(&self, file: u64) -> Result<u64> {
        Ok(fs::fcntl_getfl(self.get(file)?)?.bits().into())
    }

    pub fn set_flags(&self, file: u64, flags: u64) -> Result<()> {
        let (file, wanted) = (self.get(file)?, OFlags::from_bits_retain(flags as u32));
        fs::fcntl_setfl(file, (fs::fcntl_getfl(file)? - CHANGEABLE) | (wanted & CHANGEABLE))
    }

    pub fn terminal(&self, file: u64) -> Result<u64> {
        let size = tcgetwinsize(self.get(file)?)?;
        Ok(u64::from(size.ws_col) << 16 | u64::from(size.ws_row))
    }

    pub fn lock_range(&mut self, file: u64, command: u64, range: Range) -> Result<Range> {
        let file = Arc::clone(self.shared(file)?);
        self.locks.apply(file.as_fd(), command, range)
    }

    pub fn lock_file(&self, file: u64, operation: u64) -> Result<()> {
        let operation = match operation {
            1 => FlockOperation::LockShared,
            2 => FlockOperation::LockExclusive,
            5 => FlockOperation::NonBlockingLockShared,
            6 => FlockOperation::NonBlockingLockExclusive,
            8 | 12 => FlockOperation::Unlock,
            _ => return Err(Errno::INVAL),
        };
        fs::flock(self.get(file)?, operation)
    }

    /// Fills in records of `struct pollfd`, but those whose descriptors are negative.
    pub fn poll(&self, records: &mut [[u8; 8]], deadline: u64) -> Result<()> {
        let is_used = |record: &[u8; 8]| record[3] < 0x80;
        let watch = |record: &[u8; 8]| {
            let record = u64::from_le_bytes(*record);
            let events = PollFlags::from_bits_retain((record >> 32) as u16);
            Ok(PollFd::from_borrowed_fd(self.get(record & 0xffff_ffff)?, events))
        };
        let watched = records.iter().filter(|record| is_used(record)).map(watch);
        let mut watched = watched.collect::<Result<Vec<_>>>()?;
        poll(&mut watched, clocks::until(deadline).as_ref())?;
        for (record, found) in records.iter_mut().filter(|record| is_used(record)).zip(watched) {
            record[6..].copy_from_slice(&found.revents().bits().to_le_bytes());
        }
        Ok(())
    }
}
