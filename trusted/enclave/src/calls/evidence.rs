//! The calls of `ringfort_enclave.h`. Programs are measured with these numbers in them, so they are
//! kept for ever.

use ringfort_calls::Error;
use ringfort_requests::Errno;

use super::maps::permissions;
use crate::memory::range;
use crate::{Machine, REPORT_LEN, Result, Runtime, require, size};

const REPORT: u64 = 0;
const VERSIONS: u64 = 1;
const SEALING_KEY: u64 = 2;
const VERIFY: u64 = 3;
const PIN: u64 = 4;
const LOCK_CACHE: u64 = 15;
const UNLOCK_CACHE: u64 = 16;

impl<M: Machine> Runtime<M> {
    #[inline(never)]
    pub(super) fn own_call(&mut self, number: u64, arguments: &[u64; 6]) -> Result {
        match (number, *arguments) {
            (REPORT, [nonce, data, out, room, ..]) => {
                require(size(room) >= REPORT_LEN, Errno::RANGE)?;
                let report = self.machine.report(&self.block(nonce)?, &self.block(data)?);
                self.memory.write(out, &report.map_err(|_| Errno::INVAL)?)?;
                Ok(REPORT_LEN as u64)
            }
            (VERSIONS, _) => Ok(self.machine.versions()),
            (SEALING_KEY, [versions, out, ..]) => {
                let key = self.machine.sealing_key(versions).map_err(|_| Errno::PERM)?;
                self.memory.write(out, &key).map(|()| 0)
            }
            (VERIFY | PIN, [address, len, perm, ..]) => {
                self.memory.verify(range(address, len)?, permissions(perm)?, number == PIN)?;
                Ok(0)
            }
            (LOCK_CACHE | UNLOCK_CACHE, [ways, ..]) => {
                let locks = number == LOCK_CACHE;
                match self.machine.lock_cache(locks.then_some(ways)) {
                    Ok(()) => Ok(0),
                    Err(Error::Absent) => Err(Errno::NODEV),
                    Err(Error::NoWays) => Err(if ways == 0 { Errno::INVAL } else { Errno::BUSY }),
                    Err(_) => Err(if locks { Errno::DEADLK } else { Errno::PERM }),
                }
            }
            _ => self.service_call(number, arguments),
        }
    }

    pub(crate) fn block(&self, address: u64) -> Result<[u8; 32]> {
        let mut block = [0; _];
        self.memory.read(address, &mut block).map(|()| block)
    }
}
