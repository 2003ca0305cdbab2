//! The system calls that stop the program, and what their arguments ask for.
//!
//! Every other call runs at full speed. A decoded range is never empty and never passes
//! [`ADDRESS_END`].

use std::collections::BTreeMap;
use std::ffi::c_int;

use libc::user_regs_struct;
use nix::sys::ptrace;
use nix::unistd::Pid;
use ringfort_base::{PAGE_SIZE, Page, PageRange, Pages, Perm};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, TargetArch,
};

use super::machine::Question;
use crate::event::ADDRESS_END;
use crate::{Backing, Mapping};

/// The advice that drops pages at once. After `MADV_FREE` they stay until memory is short.
const DISCARDING: [c_int; 2] = [libc::MADV_DONTNEED, libc::MADV_DONTNEED_LOCKED];

/// The seccomp filter that hands the calls below, and the `extra` ones, to the tracer.
pub fn filter(extra: &[i64]) -> Result<BpfProgram, BackendError> {
    let when = |argument, width, test, value| {
        SeccompRule::new(vec![SeccompCondition::new(argument, width, test, value)?])
    };
    let always = [
        libc::SYS_mmap,
        libc::SYS_munmap,
        libc::SYS_mprotect,
        libc::SYS_pkey_mprotect,
        libc::SYS_mremap,
        libc::SYS_shmat,
        libc::SYS_shmdt,
        libc::SYS_clone,
        libc::SYS_clone3,
        libc::SYS_fork,
        libc::SYS_vfork,
        libc::SYS_execve,
        libc::SYS_execveat,
    ];
    let mut rules: BTreeMap<_, _> =
        always.iter().chain(extra).map(|&number| (number, Vec::new())).collect();
    rules.insert(libc::SYS_brk, vec![when(0, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?]);
    let advice = DISCARDING.map(|it| when(2, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, it as u64));
    rules.insert(libc::SYS_madvise, advice.into_iter().collect::<Result<_, _>>()?);

    let (others, ours) = (SeccompAction::Allow, SeccompAction::Trace(0));
    let mut program =
        BpfProgram::try_from(SeccompFilter::new(rules, others, ours, TargetArch::x86_64)?)?;
    // seccompiler builds sandboxes, which kill 32-bit callers. Here they may run, unrecorded.
    for step in &mut program {
        if u32::from(step.code) == libc::BPF_RET && step.k == libc::SECCOMP_RET_KILL_PROCESS {
            step.k = libc::SECCOMP_RET_ALLOW;
        }
    }
    Ok(program)
}

/// A call that a thread is making.
#[derive(Clone, Copy, Debug)]
pub enum Call {
    /// It changes the address space.
    Memory(Change),
    /// It makes a thread or process. `None` if its arguments cannot be read.
    Spawn(Option<Spawn>),
    /// It replaces the program.
    Exec,
    /// It asks how much memory the machine has.
    Machine(Question),
}

/// A request to change the address space.
#[derive(Clone, Copy, Debug)]
pub enum Change {
    /// `mmap`. With `MAP_FIXED` it replaces the range in `fixed`.
    Map { len: Pages, mapping: Mapping, fixed: Option<PageRange> },
    /// `munmap`.
    Unmap(PageRange),
    /// `mprotect`, with or without a key. A `plain` one has nothing but permissions.
    Protect { range: PageRange, perm: Perm, plain: bool },
    /// `madvise`.
    Discard(PageRange),
    /// `mremap`. An empty `from` asks for a second view of a shared mapping.
    Remap { from: PageRange, len: Pages, fixed: Option<PageRange>, keep_source: bool },
    /// `brk`, with the end of the heap that it asks for.
    Break(Page),
    /// `shmat`.
    Attach,
    /// `shmdt`.
    Detach(Page),
}

/// What a `clone` or `fork` makes.
#[derive(Clone, Copy, Debug)]
pub enum Spawn {
    /// A thread, whose first push goes to this page.
    Thread { stack: Page },
    /// A process with a copy of the memory.
    Copy,
    /// A process in the same memory, as from `vfork`.
    Sharer,
}

impl Call {
    /// Decodes the call at which `tid` is stopped. Returns `None` if it can change nothing.
    pub fn decode(tid: Pid, regs: &user_regs_struct) -> Option<Self> {
        Some(match regs.orig_rax.cast_signed() {
            libc::SYS_execve | libc::SYS_execveat => Self::Exec,
            libc::SYS_fork => Self::Spawn(Some(Spawn::Copy)),
            libc::SYS_vfork => Self::Spawn(Some(Spawn::Sharer)),
            libc::SYS_clone => Self::Spawn(Some(Spawn::new(regs.rdi, regs.rsi, regs))),
            libc::SYS_clone3 => Self::Spawn(Spawn::from_clone3(tid, regs)),
            number => {
                let arguments = [regs.rdi, regs.rsi, regs.rdx, regs.r10, regs.r8];
                Self::Memory(Change::decode(number, arguments)?)
            }
        })
    }
}

impl Change {
    fn decode(number: i64, [address, bytes, third, fourth, fifth]: [u64; 5]) -> Option<Self> {
        let flag = |bits: c_int| fourth & bits as u64 != 0;
        let perm = Perm::from_bits_truncate(third as u8);
        let len = Pages::holding(bytes);
        Some(match number {
            libc::SYS_mmap => {
                let backing = if !flag(libc::MAP_ANONYMOUS) {
                    Backing::File
                } else if flag(libc::MAP_STACK | libc::MAP_GROWSDOWN) {
                    Backing::ThreadStack
                } else {
                    Backing::Anonymous
                };
                let (shared, no_reserve) = (flag(libc::MAP_SHARED), flag(libc::MAP_NORESERVE));
                let fixed = range_at(address, len).filter(|_| flag(libc::MAP_FIXED));
                Self::Map { len, mapping: Mapping { backing, perm, shared, no_reserve }, fixed }
            }
            libc::SYS_munmap => Self::Unmap(range_at(address, len)?),
            libc::SYS_mprotect | libc::SYS_pkey_mprotect => {
                let plain = number == libc::SYS_mprotect && third == u64::from(perm.bits());
                Self::Protect { range: range_at(address, len)?, perm, plain }
            }
            libc::SYS_madvise if DISCARDING.contains(&(third as c_int)) => {
                Self::Discard(range_at(address, len)?)
            }
            libc::SYS_mremap => Self::Remap {
                from: PageRange::checked(Page::containing(address), len)?,
                len: Pages::holding(third),
                fixed: range_at(fifth, Pages::holding(third)).filter(|_| flag(libc::MREMAP_FIXED)),
                keep_source: flag(libc::MREMAP_DONTUNMAP),
            },
            libc::SYS_brk => Self::Break(page_after(address)),
            libc::SYS_shmat => Self::Attach,
            libc::SYS_shmdt => Self::Detach(range_at(address, Pages(1))?.start()),
            _ => return None,
        })
    }

    /// The range that the kernel chose for this call, given the address that it returned.
    pub fn placed(self, address: u64) -> Option<PageRange> {
        match self {
            Self::Map { len, fixed: None, .. } | Self::Remap { len, fixed: None, .. } => {
                range_at(address, len)
            }
            _ => None,
        }
    }
}

impl Spawn {
    /// A `stack_top` of zero stands for the caller's own stack.
    fn new(flags: u64, stack_top: u64, regs: &user_regs_struct) -> Self {
        if flags & libc::CLONE_THREAD as u64 != 0 {
            Self::thread(if stack_top == 0 { regs.rsp } else { stack_top })
        } else if flags & libc::CLONE_VM as u64 != 0 {
            Self::Sharer
        } else {
            Self::Copy
        }
    }

    /// A thread whose stack pointer starts at `stack_top`.
    pub fn thread(stack_top: u64) -> Self {
        let stack = Page::containing(stack_top.saturating_sub(1));
        Self::Thread { stack: stack.min(ADDRESS_END - Pages(1)) }
    }

    fn from_clone3(tid: Pid, regs: &user_regs_struct) -> Option<Self> {
        let field = |offset: usize| {
            let address = regs.rdi.wrapping_add(offset as u64) as ptrace::AddressType;
            ptrace::read(tid, address).ok().map(i64::cast_unsigned)
        };
        let flags = field(std::mem::offset_of!(libc::clone_args, flags))?;
        let stack = field(std::mem::offset_of!(libc::clone_args, stack))?;
        let size = field(std::mem::offset_of!(libc::clone_args, stack_size))?;
        Some(Self::new(flags, stack.saturating_add(size), regs))
    }
}

/// `len` pages at `address`, unless the kernel would refuse or ignore them.
pub fn range_at(address: u64, len: Pages) -> Option<PageRange> {
    let range = PageRange::checked(Page::containing(address), len)?;
    (address.is_multiple_of(PAGE_SIZE) && !range.is_empty() && range.end() <= ADDRESS_END)
        .then_some(range)
}

/// The first page that starts at or above `address`.
pub fn page_after(address: u64) -> Page {
    Page(address.div_ceil(PAGE_SIZE))
}

/// Makes the call at whose entry `tid` is stopped return `result` without running.
pub fn skip(tid: Pid, regs: &user_regs_struct, result: nix::Result<u64>) {
    let rax = result.unwrap_or_else(|errno| (-(errno as i64)).cast_unsigned());
    let _ = ptrace::setregs(tid, user_regs_struct { orig_rax: u64::MAX, rax, ..*regs });
}

/// What the call at which a thread is stopped returned, unless it failed.
pub fn result(regs: &user_regs_struct) -> Option<u64> {
    (!(-4095..0).contains(&regs.rax.cast_signed())).then_some(regs.rax)
}
