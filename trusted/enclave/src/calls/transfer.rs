//! Reading and writing. Data crosses the channel a part at a time, and is copied once.

use ringfort_base::Perm;
use ringfort_requests::{CURRENT_OFFSET, Entry, Errno, Lie, Request};

use super::signals::SIGPIPE;
use crate::descriptors::Source;
use crate::host::{DATA_LEN, LARGEST};
use crate::storage::Peer;
use crate::{Machine, Result, Runtime, require, size};

/// Linux's limits on one transfer, and on its buffers.
const MAX_TRANSFER: u64 = 0x7fff_f000;
const MAX_BUFFERS: u64 = 1024;

const IOVEC_LEN: u64 = 16;
const SEEK_SET: u64 = 0;

/// A position in the program's buffers.
#[derive(Clone, Copy)]
pub struct Buffers {
    /// What is left of the current one.
    address: u64,
    len: u64,
    /// The `iovec` records that follow it.
    vector: u64,
    count: u64,
    /// The bytes in all of them at first.
    total: u64,
}

impl Buffers {
    pub const fn one(address: u64, len: u64) -> Self {
        Self { address, len, vector: 0, count: 0, total: len }
    }
}

/// Which way data goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    In,
    Out,
}

impl<M: Machine> Runtime<M> {
    pub(super) fn vector(&self, vector: u64, count: u64) -> Result<Buffers> {
        require(count <= MAX_BUFFERS, Errno::INVAL)?;
        self.memory.open(vector, count * IOVEC_LEN, Perm::READ)?;
        let mut total = 0u64;
        for index in 0..count {
            let [_, len] = self.memory.load(vector + index * IOVEC_LEN)?;
            total = total.saturating_add(len);
        }
        require(total <= LARGEST, Errno::INVAL)?;
        Ok(Buffers { address: 0, len: 0, vector, count, total })
    }

    /// Moves `len` bytes on, and shows `visit` each piece's address, offset and length, opened.
    fn walk(
        &self,
        buffers: &mut Buffers,
        len: u64,
        access: Perm,
        visit: &dyn Fn(u64, u64, u64),
    ) -> Result<()> {
        let mut done = 0;
        while done < len {
            if buffers.len == 0 {
                buffers.count = buffers.count.checked_sub(1).ok_or(Errno::FAULT)?;
                [buffers.address, buffers.len] = self.memory.load(buffers.vector)?;
                buffers.vector += IOVEC_LEN;
            }
            let piece = buffers.len.min(len - done);
            self.memory.open(buffers.address, piece, access)?;
            visit(buffers.address, done, piece);
            (buffers.address, buffers.len) = (buffers.address + piece, buffers.len - piece);
            done += piece;
        }
        Ok(())
    }

    pub(super) fn read(&self, file: u64, buffers: Buffers, offset: Option<u64>) -> Result {
        self.transfer(Direction::In, file, buffers, offset)
    }

    pub(super) fn write(&mut self, file: u64, buffers: Buffers, offset: Option<u64>) -> Result {
        let result = self.transfer(Direction::Out, file, buffers, offset);
        if result == Err(Errno::PIPE) {
            // A program with a handler sees only the error.
            let _ = self.raise(SIGPIPE);
        }
        result
    }

    /// Goes on until a part is short. An error counts only if nothing was moved before it.
    fn transfer(
        &self,
        way: Direction,
        file: u64,
        mut buffers: Buffers,
        offset: Option<u64>,
    ) -> Result {
        let (source, total) = (self.descriptors.source(file)?, buffers.total.min(MAX_TRANSFER));
        require(offset.is_none_or(|offset| offset <= LARGEST - total), Errno::INVAL)?;
        let (peer, mut done) = (self.peer(source), 0);
        loop {
            let len = DATA_LEN.min(total - done);
            let offset = offset.map_or(CURRENT_OFFSET, |offset| offset + done);
            let moved = match (source, way) {
                (Source::Host | Source::Server, Direction::In) => {
                    let request = Request::Read { file, len, offset, wait: (done == 0).into() };
                    self.receive(peer, request, &mut buffers, len)
                }
                (Source::Host | Source::Server, Direction::Out) => {
                    let gather = |from, at, len| self.machine.copy(from, peer.data() + at, len);
                    self.walk(&mut buffers, len, Perm::READ, &gather)
                        .and_then(|()| peer.ask(Request::Write { file, len, offset }, len))
                }
                (Source::Random, Direction::In) => {
                    let draw = |to, _, len| self.write_random(to, len);
                    self.walk(&mut buffers, len, Perm::WRITE, &draw).map(|()| len)
                }
                (Source::Random, Direction::Out) => Ok(len),
            };
            match moved {
                Ok(moved) if moved < len || done + moved == total => return Ok(done + moved),
                Ok(moved) => done += moved,
                Err(error) => return if done == 0 { Err(error) } else { Ok(done) },
            }
        }
    }

    fn receive(&self, peer: Peer<M>, request: Request, buffers: &mut Buffers, len: u64) -> Result {
        // A bad buffer must be found before the file has given up its data.
        self.walk(&mut buffers.clone(), len, Perm::WRITE, &|_, _, _| ())?;
        let len = peer.ask(request, len)?;
        let scatter = |to, at, len| self.machine.copy(peer.data() + at, to, len);
        self.walk(buffers, len, Perm::WRITE, &scatter).map(|()| len)
    }

    pub(crate) fn fill_random(&self, address: u64, len: u64) -> Result<()> {
        self.memory.open(address, len, Perm::WRITE).map(|()| self.write_random(address, len))
    }

    fn write_random(&self, address: u64, len: u64) {
        for offset in (0..len).step_by(8) {
            let bytes = self.machine.random().to_le_bytes();
            self.machine.write(address + offset, &bytes[..size(len - offset).min(8)]);
        }
    }

    pub(super) fn seek(&self, file: u64, offset: u64, whence: u64) -> Result {
        let source = self.descriptors.source(file)?;
        if source == Source::Random {
            return Ok(0);
        }
        let position = self.peer(source).ask(Request::Seek { file, offset, whence }, LARGEST)?;
        // A device such as /dev/null stays at zero.
        self.host.check(whence != SEEK_SET || position == offset || position == 0, Lie::Result);
        Ok(position)
    }

    #[inline(never)]
    pub(super) fn list(&self, file: u64, address: u64, room: u64) -> Result {
        let (peer, file) = self.served(file, Errno::NOTDIR)?;
        let mut records = [0; 4096];
        let len = room.min(records.len() as u64);
        self.memory.open(address, len, Perm::WRITE)?;
        let len = peer.ask(Request::List { file, len }, len)?;
        let records = &mut records[..size(len)];
        self.machine.read(peer.data(), records);
        let mut rest = &*records;
        while !rest.is_empty() {
            self.host.check(Entry::take(&mut rest).is_some(), Lie::Entry);
        }
        self.memory.write(address, records).map(|()| len)
    }
}
