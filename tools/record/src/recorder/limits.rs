//! Enforces a [`Confinement`]'s limits on address space, the break, threads and `mremap`.
//!
//! The tracer already stops at every call that these limits concern, so it refuses the call itself.
//! Unlike `RLIMIT_AS`, that says for certain which limit refused what, and the program cannot see
//! the limit and size itself to fit, as the JVM would. Calls that other threads have under way
//! count as granted, so no race passes a limit.

use libc::user_regs_struct;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ringfort_base::Pages;

use super::call::{self, Call, Change, Spawn};
use super::family::Family;
use crate::{Confinement, Request};

/// Refuses the `call` at which `tid` is stopped, if it passes a limit. Returns whether it did.
pub fn refuse(
    limits: &Confinement,
    family: &mut Family,
    tid: Pid,
    call: Call,
    regs: &user_regs_struct,
) -> bool {
    let excess = match call {
        Call::Memory(change) => memory_excess(limits, family, tid, change),
        Call::Spawn(Some(Spawn::Thread { .. })) => thread_excess(limits, family, tid),
        _ => None,
    };
    let (Some(request), Some(memory)) = (excess, family.memory(tid)) else { return false };
    let result = match (call, request) {
        // `brk` has no errors: it returns the break, unmoved.
        (Call::Memory(Change::Break(_)), _) => Ok(memory.break_address()),
        (_, Request::Remap(_)) => Err(Errno::ENOSYS),
        _ => Err(Errno::ENOMEM),
    };
    call::skip(tid, regs, result);
    family.note_refusal(tid, request);
    true
}

/// Kills `pid`, which is stopped at the end of an exec, if its new image does not fit. It is too
/// late to fail the exec, as it would be for the kernel.
pub fn check_image(limits: &Confinement, family: &mut Family, pid: Pid) {
    if let Some((limit, memory)) = limits.address_space.zip(family.memory(pid))
        && memory.mapped() > limit
    {
        family.note_refusal(pid, Request::Image(memory.mapped()));
        let _ = kill(pid, Signal::SIGKILL);
    }
}

fn memory_excess(
    limits: &Confinement,
    family: &Family,
    tid: Pid,
    change: Change,
) -> Option<Request> {
    let (thread, memory) = (family.thread(tid)?, family.memory(tid)?);
    match change {
        Change::Remap { len, .. } if limits.no_mremap => return Some(Request::Remap(len)),
        Change::Break(end) => {
            let size = memory.heap_size_at(end);
            if limits.brk.is_some_and(|limit| size > limit) {
                return Some(Request::Break(size));
            }
        }
        _ => {}
    }
    let limit = limits.address_space?;
    let size = Some(memory.growth(change)).filter(|&size| size > Pages::ZERO)?;
    let under_way = family.threads().filter_map(|(_, other)| match other.call {
        Some(Call::Memory(change)) if other.memory == thread.memory => Some(memory.growth(change)),
        _ => None,
    });
    let mapped = memory.mapped() + under_way.sum::<Pages>();
    (mapped + size > limit).then_some(Request::Mapping { size, mapped })
}

fn thread_excess(limits: &Confinement, family: &Family, tid: Pid) -> Option<Request> {
    let (limit, pid) = (limits.threads?, family.thread(tid)?.pid);
    let siblings = family.threads().filter(|(_, thread)| thread.pid == pid);
    let present: u32 = siblings
        .map(|(_, it)| {
            1 + u32::from(matches!(it.call, Some(Call::Spawn(Some(Spawn::Thread { .. })))))
        })
        .sum();
    (present >= limit).then_some(Request::Threads(present + 1))
}
