//! From the arguments of `fcntl` and `flock` to locks. The server never waits for one: it tells the
//! caller's runtime to ask again.

use ringfort_requests::Errno;
use ringfort_requests::storage::Failure;

use super::Visit;
use crate::locks::{Holder, Lock, NO_END};
use crate::{Data, Result, World, put_words, require};

const F_GETLK: u64 = 5;
const F_SETLKW: u64 = 7;
const F_RDLCK: u64 = 0;
const F_WRLCK: u64 = 1;
const F_UNLCK: u64 = 2;

const LOCK_SH: u64 = 1;
const LOCK_EX: u64 = 2;
const LOCK_NB: u64 = 4;
const LOCK_UN: u64 = 8;

impl<W: World> Visit<'_, W> {
    pub(super) fn lock_file(&mut self, file: u64, operation: u64) -> Result {
        let (opening, kind) = (self.opening(file)?, operation & !LOCK_NB);
        require(matches!(kind, LOCK_SH | LOCK_EX | LOCK_UN), Errno::INVAL)?;
        let (node, holder) = (opening.node, opening.holder);
        // As on Linux, the old lock goes first, so two that both convert do not wait for ever.
        self.store.locks.give_all(node, holder);
        if kind == LOCK_UN {
            return Ok(0);
        }
        let lock = Lock { node, holder, bytes: 0..NO_END, is_exclusive: kind == LOCK_EX };
        self.take(lock, operation & LOCK_NB == 0)
    }

    pub(super) fn lock_range(
        &mut self,
        file: u64,
        command: u64,
        kind: u64,
        [whence, start, len]: [u64; 3],
        data: &mut Data,
    ) -> Result {
        let opening = self.opening(file)?;
        let start = self.position(&opening, start, whence)?;
        let bytes = match start.checked_add_signed(len.cast_signed()).ok_or(Errno::INVAL)? {
            end if end > NO_END => return Err(Errno::OVERFLOW.into()),
            end if end == start => start..NO_END,
            end => start.min(end)..start.max(end),
        };
        let holder = Holder { opening: None, ..opening.holder };
        let lock = Lock { node: opening.node, holder, bytes, is_exclusive: kind == F_WRLCK };
        match (command, kind) {
            (F_GETLK, F_RDLCK | F_WRLCK) => {
                let Some(held) = self.store.locks.conflict(&lock) else { return Ok(F_UNLCK) };
                let (start, end) = (held.bytes.start, held.bytes.end);
                put_words(data, &[start, if end == NO_END { 0 } else { end - start }]);
                Ok(if held.is_exclusive { F_WRLCK } else { F_RDLCK })
            }
            (F_GETLK, _) | (_, 3..) => Err(Errno::INVAL.into()),
            (_, F_UNLCK) => self.store.locks.give(&lock).map(|()| 0),
            _ => {
                let may = if lock.is_exclusive { opening.may_write() } else { opening.may_read() };
                require(may, Errno::BADF)?;
                self.take(lock, command == F_SETLKW)
            }
        }
    }

    fn take(&mut self, lock: Lock, waits: bool) -> Result {
        match self.store.locks.conflict(&lock) {
            None => self.store.locks.take(lock).map(|()| 0),
            Some(_) if waits => Err(Failure::Wait),
            Some(_) => Err(Errno::AGAIN.into()),
        }
    }
}
