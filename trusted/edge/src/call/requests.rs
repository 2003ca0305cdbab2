//! The operands of system calls whose type depends on a request. The numbers are Linux's generic
//! ones, which x86-64 and RISC-V share.

use ringfort_abi::calls::Loan;

use super::Call;
use crate::memory::{Memory, is_stored};
use crate::recipe::{Action, Step, Unit};

const SOL_SOCKET: usize = 1;
const SO_ATTACH_FILTER: usize = 26;
const SO_ATTACH_REUSEPORT_CBPF: usize = 51;
const PR_SET_NAME: usize = 15;
const PR_SET_SECCOMP: usize = 22;
const SIOCGIFCONF: usize = 0x8912;
/// The size of a task's name, with its terminator.
const TASK_NAME: usize = 16;

impl<M: Memory> Call<M> {
    /// Lends the step's argument, which is not null.
    pub(super) fn operand(&self, step: Step, arguments: &[usize], length: Option<usize>) -> usize {
        let (memory, index) = (self.memory, usize::from(step.argument));
        let pointer = arguments[index];
        // The kernel ignores the upper half of a request.
        let request = |at: usize| arguments.get(at).map_or(0, |word| word & 0xffff_ffff);
        let size = match (step.action, request(0), request(1), request(2)) {
            (Action::SocketOption, _, SOL_SOCKET, SO_ATTACH_FILTER | SO_ATTACH_REUSEPORT_CBPF)
                if length == Some(size_of::<[usize; 2]>()) =>
            {
                return self.filter(pointer);
            }
            (Action::Prctl, PR_SET_SECCOMP, 2, _) if index == 2 => return self.filter(pointer),
            (Action::Ioctl, _, SIOCGIFCONF, _) => {
                // The kernel answers in the structure itself, so its buffer cannot be swapped.
                if is_stored(memory.load::<[usize; 2]>(pointer)[1]) {
                    self.stop("cannot list interfaces into a store");
                }
                Some(size_of::<[usize; 2]>())
            }
            _ if !is_stored(pointer) => return pointer,
            (Action::SocketOption, ..) => {
                return length.map_or(pointer, |size| memory.lend(pointer, size, Loan::Read));
            }
            (Action::Prctl, PR_SET_NAME, ..) => {
                let size = Unit::Byte.extent(memory, pointer, TASK_NAME - 1);
                return memory.lend(pointer, size, Loan::Read);
            }
            (Action::Prctl, option, ..) => prctl(option),
            (Action::Fcntl, _, command, _) => fcntl(command),
            (_, _, request, _) => ioctl(request),
        };
        match size {
            Some(size) => memory.lend(pointer, size, Loan::Write),
            None => self.stop("was given a store pointer with a request that is not known"),
        }
    }

    /// Lends a `struct sock_fprog`: a 16-bit count and the address of as many instructions.
    fn filter(&self, pointer: usize) -> usize {
        const INSTRUCTION: usize = 8;
        let [count, code] = self.memory.load::<[usize; 2]>(pointer);
        let code = self.memory.lend(code, (count & 0xffff) * INSTRUCTION, Loan::Read);
        self.memory.keep([count, code]).address()
    }
}

/// Sizes encoded in a request are not believed: many are only those of a header.
#[expect(clippy::match_same_arms, reason = "grouped by driver, with the names beside them")]
const fn ioctl(request: usize) -> Option<usize> {
    Some(match request {
        0x5412 => 1,                    // TIOCSTI
        0x5401..=0x5404 => 36,          // TCGETS to TCSETSF, with the kernel's struct termios
        0x5413 | 0x5414 => 8,           // TIOCGWINSZ, TIOCSWINSZ
        0x540f..=0x5411 => 4,           // TIOCGPGRP to TIOCOUTQ
        0x5415..=0x541b => 4,           // TIOCMGET to FIONREAD
        0x5420 | 0x5421 | 0x5452 => 4,  // TIOCPKT, FIONBIO, FIOASYNC
        0x5423 | 0x5424 | 0x5429 => 4,  // TIOCSETD, TIOCGETD, TIOCGSID
        0x8004_5430 | 0x4004_5431 => 4, // TIOCGPTN, TIOCSPTLCK
        0x8008_6601 | 0x4008_6602 => 4, // FS_IOC_GETFLAGS, FS_IOC_SETFLAGS
        0x1268 => 4,                    // BLKSSZGET
        0x8901..=0x8905 => 4,           // FIOSETOWN to SIOCATMARK
        0x1260 | 0x8008_1272 => 8,      // BLKGETSIZE, BLKGETSIZE64
        0x8906 | 0x8907 => 16,          // SIOCGSTAMP, SIOCGSTAMPNS
        // A struct ifreq: SIOCGIFNAME, SIOCGIFFLAGS to SIOCGIFHWADDR, SIOCGIFINDEX, TUNSETIFF
        0x8910 | 0x8913..=0x8927 | 0x8933 | 0x4004_54ca => 40,
        _ => return None,
    })
}

const fn fcntl(command: usize) -> Option<usize> {
    Some(match command {
        5..=7 | 36..=38 => 32,      // F_GETLK to F_SETLKW, and their F_OFD_ forms
        15 | 16 | 1035..=1038 => 8, // F_SETOWN_EX, F_GETOWN_EX, the write hints
        _ => return None,
    })
}

const fn prctl(option: usize) -> Option<usize> {
    Some(match option {
        2 | 25 | 37 => 4, // PR_GET_PDEATHSIG, PR_GET_TSC, PR_GET_CHILD_SUBREAPER
        40 => 8,          // PR_GET_TID_ADDRESS
        16 => TASK_NAME,  // PR_GET_NAME
        _ => return None,
    })
}
