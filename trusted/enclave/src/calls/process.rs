//! What a program asks about itself and its machine. The answers are fixed, so the host has no say.

use ringfort_requests::{Errno, MAX_FILES};

use super::time::{MONOTONIC, REALTIME};
use crate::memory::STACK;
use crate::{Machine, Result, Runtime, require};

/// The number of the process and of its one thread. Some programs act differently as number 1.
pub const PROCESS: u32 = 2;

/// The fields of `struct utsname`.
const SYSTEM: [&[u8]; 6] = [b"Linux", b"enclave", b"6.12.0", b"Ringfort", b"riscv64", b"(none)"];
const FIELD_LEN: usize = 65;

/// What `sysinfo` gives. glibc's `qsort` is stable only for arrays of up to a quarter of it.
const NOMINAL_MEMORY: u64 = 4 << 30;

const RLIMIT_STACK: u32 = 3;
const RLIMIT_CORE: u32 = 4;
const RLIMIT_NOFILE: u32 = 7;
const RLIMITS: u32 = 16;

const FUTEX_WAIT: u32 = 0;
const FUTEX_WAKE: u32 = 1;
const FUTEX_WAIT_BITSET: u32 = 9;
const FUTEX_WAKE_BITSET: u32 = 10;
const FUTEX_PRIVATE_FLAG: u32 = 128;
const FUTEX_CLOCK_REALTIME: u32 = 256;

/// Zero also means the caller.
pub const fn require_self(process: u32) -> Result<()> {
    require(matches!(process, 0 | PROCESS), Errno::SRCH)
}

impl<M: Machine> Runtime<M> {
    pub(super) fn uname(&self, out: u64) -> Result {
        let mut fields = [[0; FIELD_LEN]; SYSTEM.len()];
        for (field, text) in fields.iter_mut().zip(SYSTEM) {
            field[..text.len()].copy_from_slice(text);
        }
        self.memory.write(out, fields.as_flattened()).map(|()| 0)
    }

    pub(super) fn sysinfo(&self, out: u64) -> Result {
        let mut info = [0; 14];
        // The total and free memory, the count of processes, and the unit of memory.
        (info[4], info[5], info[10], info[13]) = (NOMINAL_MEMORY, NOMINAL_MEMORY, 1, 1);
        self.memory.store(out, info)
    }

    /// There is one processor.
    pub(super) fn affinity(&self, room: u32, out: u64) -> Result {
        require(room >= 8, Errno::INVAL)?;
        self.memory.store(out, [1]).map(|_| 8)
    }

    /// A limit can be set only to what it is.
    pub(super) fn limit(&self, resource: u32, new: u64, out: u64) -> Result {
        let limit = match resource {
            RLIMIT_STACK => STACK.bytes(),
            RLIMIT_CORE => 0,
            RLIMIT_NOFILE => MAX_FILES as u64,
            RLIMITS.. => return Err(Errno::INVAL),
            _ => u64::MAX,
        };
        require(new == 0 || self.memory.load(new)? == [limit; 2], Errno::PERM)?;
        self.memory.offer(out, [limit; 2])
    }

    /// With one thread, nobody is waiting, and nobody will end a wait.
    pub(super) fn futex(
        &mut self,
        address: u64,
        operation: u32,
        value: u32,
        timeout: u64,
    ) -> Result {
        require(address.is_multiple_of(4), Errno::INVAL)?;
        let absolute = match operation & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME) {
            FUTEX_WAKE | FUTEX_WAKE_BITSET => return Ok(0),
            FUTEX_WAIT => false,
            FUTEX_WAIT_BITSET => true,
            _ => return Err(Errno::NOSYS),
        };
        let mut word = [0; 4];
        self.memory.read(address, &mut word)?;
        require(word == value.to_le_bytes(), Errno::AGAIN)?;
        let clock = if operation & FUTEX_CLOCK_REALTIME == 0 { MONOTONIC } else { REALTIME };
        self.deadline(clock, absolute, timeout).map(|deadline| self.sleep_until(deadline))?;
        Err(Errno::TIMEDOUT)
    }
}
