//! The system calls, by their numbers in Linux's `asm-generic/unistd.h`. Any other gives `ENOSYS`.

mod control;
mod evidence;
mod maps;
mod paths;
mod poll;
mod process;
mod signals;
mod time;
mod transfer;

use ringfort_requests::{CURRENT_FOLDER, Errno, Request};
pub use signals::Signals;
pub use time::Clocks;

use self::paths::Name;
use self::process::PROCESS;
use self::transfer::Buffers;
use crate::{Machine, Result, Runtime, int};

/// The first of our own calls, which `ringfort_enclave.h` makes.
const OURS: u64 = 0x5246_0000;
/// That of `ringfort_storage.h`.
const STORAGE: u64 = OURS + 0x100;

impl<M: Machine> Runtime<M> {
    pub(crate) fn call(&mut self, number: u64, arguments: &[u64; 6]) -> Result {
        match number {
            STORAGE => self.storage_call(arguments[0]),
            OURS.. => self.own_call(number - OURS, arguments),
            23..=25 | 29 | 32 | 47 | 57 | 61..=70 | 73 | 82 | 83 | 223 => {
                self.descriptor_call(number, arguments)
            }
            ..=88 | 276 | 439 => self.path_call(number, arguments),
            214..=233 => self.memory_call(number, arguments),
            _ => self.process_call(number, arguments),
        }
    }

    fn descriptor_call(&mut self, number: u64, &[a0, a1, a2, a3, ..]: &[u64; 6]) -> Result {
        let file = int(a0).into();
        match number {
            23 /* dup */ => self.duplicate_above(file, 0, false),
            24 /* dup3 */ => self.dup3(file, int(a1).into(), a2),
            25 /* fcntl */ => self.fcntl(file, int(a1), a2),
            29 /* ioctl */ => self.ioctl(file, int(a1), a2),
            32 /* flock */ => {
                let (peer, file) = self.served(file, Errno::INVAL)?;
                peer.tell(Request::LockFile { file, operation: int(a1).into() })
            }
            47 /* fallocate */ => self.descriptors.source(file).and(Err(Errno::OPNOTSUPP)),
            57 /* close */ => self.close(file),
            61 /* getdents64 */ => self.list(file, a1, int(a2).into()),
            62 /* lseek */ => self.seek(file, a1, int(a2).into()),
            63 /* read */ => self.read(file, Buffers::one(a1, a2), None),
            64 /* write */ => self.write(file, Buffers::one(a1, a2), None),
            65 /* readv */ => self.read(file, self.vector(a1, a2)?, None),
            66 /* writev */ => self.write(file, self.vector(a1, a2)?, None),
            67 /* pread64 */ => self.read(file, Buffers::one(a1, a2), Some(a3)),
            68 /* pwrite64 */ => self.write(file, Buffers::one(a1, a2), Some(a3)),
            69 /* preadv */ => self.read(file, self.vector(a1, a2)?, Some(a3)),
            70 /* pwritev */ => self.write(file, self.vector(a1, a2)?, Some(a3)),
            73 /* ppoll */ => self.poll(a0, int(a1).into(), a2),
            82 /* fsync */ | 83 /* fdatasync */ => {
                let (peer, file) = self.served(file, Errno::INVAL)?;
                peer.tell(Request::Sync { file })
            }
            223 /* fadvise64 */ => self.descriptors.source(file).and(Ok(0)),
            _ => Err(Errno::NOSYS),
        }
    }

    fn path_call(&mut self, number: u64, &[a0, a1, a2, a3, a4, _]: &[u64; 6]) -> Result {
        let (at, here, file) = (Name::At(a0, a1), Name::At(CURRENT_FOLDER, a0), Name::File(a0));
        match number {
            17 /* getcwd */ => self.current_folder(a0, a1),
            34 /* mkdirat */ => self.make_folder(at, a2),
            35 /* unlinkat */ => self.remove(at, a2),
            36 /* symlinkat */ => self.symlink(a0, Name::At(a1, a2)),
            37 /* linkat */ => self.link(at, Name::At(a2, a3), a4),
            45 /* truncate */ => self.truncate(here, a1),
            46 /* ftruncate */ => self.truncate(file, a1),
            48 /* faccessat */ => self.access(at, a2, 0),
            49 /* chdir */ => self.enter(here),
            50 /* fchdir */ => self.enter(file),
            52 /* fchmod */ => self.set_mode(file, a1),
            53 /* fchmodat */ => self.set_mode(at, a2),
            54 /* fchownat */ => self.set_owner(at, a2, a3, a4),
            55 /* fchown */ => self.set_owner(file, a1, a2, 0),
            56 /* openat */ => self.open(a0, a1, a2, a3),
            78 /* readlinkat */ => self.read_link(at, a2, int(a3)),
            79 /* newfstatat */ => self.status(at, a2, a3),
            80 /* fstat */ => self.status(file, a1, 0),
            88 /* utimensat */ => self.set_times(if a1 == 0 { file } else { at }, a2, a3),
            276 /* renameat2 */ => self.rename(at, Name::At(a2, a3), a4),
            439 /* faccessat2 */ => self.access(at, a2, a3),
            _ => Err(Errno::NOSYS),
        }
    }

    fn memory_call(&mut self, number: u64, arguments: &[u64; 6]) -> Result {
        let &[a0, a1, a2, a3, a4, _] = arguments;
        match number {
            214 /* brk */ => Ok(self.memory.set_break(a0)),
            215 /* munmap */ => self.munmap(a0, a1),
            216 /* mremap */ => self.mremap(a0, a1, a2, a3, a4),
            222 /* mmap */ => self.mmap(arguments),
            226 /* mprotect */ => self.mprotect(a0, a1, a2),
            227..=229 /* msync, mlock, munlock */ => self.require_mapped(a0, a1),
            233 /* madvise */ => self.madvise(a0, a1, int(a2)),
            _ => Err(Errno::NOSYS),
        }
    }

    fn process_call(&mut self, number: u64, &[a0, a1, a2, a3, ..]: &[u64; 6]) -> Result {
        match number {
            93 /* exit */ | 94 /* exit_group */ => self.exit(a0.to_le_bytes()[0]),
            96 /* set_tid_address */ | 172 /* getpid */ | 178 /* gettid */ => Ok(PROCESS.into()),
            98 /* futex */ => self.futex(a0, int(a1), int(a2), a3),
            99 /* set_robust_list */ | 124 /* sched_yield */ => Ok(0),
            101 /* nanosleep */ => self.sleep(time::MONOTONIC, false, a0),
            113 /* clock_gettime */ => self.clock_gettime(int(a0), a1),
            114 /* clock_getres */ => self.clock_getres(int(a0), a1),
            115 /* clock_nanosleep */ => self.sleep(int(a0), a1 & 1 == 1, a2),
            123 /* sched_getaffinity */ => self.affinity(int(a1), a2),
            129 /* kill */ | 130 /* tkill */ => self.kill(int(a0), int(a1)),
            131 /* tgkill */ => self.kill(int(a1), int(a2)),
            132 /* sigaltstack */ => self.sigaltstack(a0, a1),
            134 /* rt_sigaction */ => self.sigaction(int(a0), a1, a2),
            135 /* rt_sigprocmask */ => self.sigprocmask(int(a0), a1, a2),
            136 /* rt_sigpending */ => self.sigpending(a0),
            153 /* times */ => self.times(a0),
            160 /* uname */ => self.uname(a0),
            163 /* getrlimit */ => self.limit(int(a0), 0, a1),
            164 /* setrlimit */ => self.limit(int(a0), a1, 0),
            165 /* getrusage */ => self.usage(int(a0), a1),
            166 /* umask */ => Ok(core::mem::replace(&mut self.umask, a0 & 0o777)),
            169 /* gettimeofday */ => self.gettimeofday(a0, a1),
            173 /* getppid */ => Ok(1),
            174 /* getuid */ | 175 /* geteuid */ => Ok(self.user),
            176 /* getgid */ | 177 /* getegid */ => Ok(self.group),
            179 /* sysinfo */ => self.sysinfo(a0),
            259 /* riscv_flush_icache */ => {
                self.machine.sync_code();
                Ok(0)
            }
            260 /* wait4 */ => Err(Errno::CHILD),
            261 /* prlimit64 */ => process::require_self(int(a0)).and_then(|()| self.limit(int(a1), a2, a3)),
            278 /* getrandom */ => self.fill_random(a0, a1).map(|()| a1),
            _ => Err(Errno::NOSYS),
        }
    }
}
