//! Tells a stack overflow from other faults, and blames it on the stack limit where that is fair.
//!
//! The limit sets the size of the first thread's stack and glibc's default for the others. A stack
//! of any other size is the program's own choice, and would overflow without the limit too.

use nix::sys::ptrace;
use nix::unistd::Pid;
use ringfort_base::{Page, PageRange, Pages};

use super::family::Family;
use super::ledger::everything;
use super::sys;
use crate::{AddressSpace, Backing, Request};

/// How far below its stack pointer a thread may fault. Most code stays within 128 bytes, but the
/// JVM probes some twenty pages ahead.
const PROBE_REACH: Pages = Pages(32);
/// A stack pointer further than this below a stack is taken to be in some other stack.
const LARGEST_FRAME: Pages = Pages::mib(1024);
/// How far below the end of its stack a thread may start, under its thread-local storage.
const LOCAL_STORAGE: Pages = Pages(16);
/// The least that glibc gives a thread: `PTHREAD_STACK_MIN`.
const SMALLEST_THREAD_STACK: Pages = Pages(4);

/// Notes an overflow of a stack of `limit` pages, if that is why `tid` is getting `SIGSEGV`.
pub fn check(limit: Pages, family: &mut Family, tid: Pid) -> Option<()> {
    let fault = Page::containing(sys::fault_address(tid)?);
    let pointer = Page::containing(ptrace::getregs(tid).ok()?.rsp);
    if fault + PROBE_REACH < pointer {
        return None;
    }
    let (thread, memory, _) = family.parts(tid)?;
    let space = memory.scanner.ledger.space();
    let (stack, request): (_, fn(_) -> _) = match thread.stack {
        None => (main_stack(space, limit)?, Request::MainStack),
        Some(top) => (default_stack(space, top, fault, limit)?, Request::ThreadStack),
    };
    let overflowed = fault < stack.start() && stack.start() <= pointer + LARGEST_FRAME;
    // A handler that returns, as Rust's does, brings the same fault again.
    if overflowed && !std::mem::replace(&mut thread.overflowed, true) {
        family.note_refusal(tid, request(stack.end() - fault));
    }
    Some(())
}

/// All the pages into which the first thread's stack may grow.
fn main_stack(space: &AddressSpace, limit: Pages) -> Option<PageRange> {
    let parts = space.mappings_in(everything()).filter(|(_, it)| it.backing == Backing::MainStack);
    Some(everything().below(parts.last()?.0.end()).last(limit))
}

/// The stack that holds `top`, without its guard, if it has the default size.
fn default_stack(space: &AddressSpace, top: Page, fault: Page, limit: Pages) -> Option<PageRange> {
    let size = limit.max(SMALLEST_THREAD_STACK);
    let (mapping, _) = space.mappings_in(everything()).find(|(range, _)| range.contains(top))?;
    if mapping.contains(fault) {
        // The guard is no mapping of its own, as with `MADV_GUARD_INSTALL`, so only the fault
        // shows where the stack ends.
        let stack = mapping.from_page(fault + Pages(1)).first(size);
        (stack.len() == size && stack.last(LOCAL_STORAGE).contains(top)).then_some(stack)
    } else {
        (mapping.len() == size).then_some(mapping)
    }
}
