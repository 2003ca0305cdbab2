//! The system calls that change which memory a program has.
//!
//! A thread sends its misses before every call, so the model sees threads and processes in the order
//! in which they wait for each other, and a thread that exits has nothing left.

use std::ffi::CStr;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use ringfort_tree_trace::Event;

use crate::thread::{self, Thread};
use crate::{exec, plugin};

/// One architecture's numbers for them.
pub struct Numbers {
    brk: i64,
    execve: i64,
    exit_group: i64,
    forks: &'static [i64],
    madvise: i64,
    mmap: i64,
    mremap: i64,
    munmap: i64,
    wait4: i64,
}

const X86_64: Numbers = Numbers {
    brk: 12,
    execve: 59,
    exit_group: 231,
    forks: &[56, 57, 58, 435],
    madvise: 28,
    mmap: 9,
    mremap: 25,
    munmap: 11,
    wait4: 61,
};

const RISCV64: Numbers = Numbers {
    brk: 214,
    execve: 221,
    exit_group: 94,
    forks: &[220, 435],
    madvise: 233,
    mmap: 222,
    mremap: 216,
    munmap: 215,
    wait4: 260,
};

const MADV_DONTNEED: u64 = 4;

impl Numbers {
    pub fn of(target: &CStr) -> Option<&'static Self> {
        match target.to_bytes() {
            b"x86_64" => Some(&X86_64),
            b"riscv64" => Some(&RISCV64),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Call {
    pub number: i64,
    pub arguments: [u64; 3],
}

/// The end of the heap.
static BREAK: AtomicU64 = AtomicU64::new(0);

pub fn enter(thread: &mut Thread, call: Call) {
    let numbers = plugin().calls;
    thread.call = Some(call);
    if call.number == numbers.exit_group {
        thread.tell(Event::End(thread.process()));
    } else {
        thread.flush();
    }
    if call.number == numbers.execve
        && let Some(refusal) = exec::follow(call.arguments)
    {
        thread.tell(Event::Untraced(refusal.as_bytes()));
    }
}

pub fn leave(result: i64) {
    let (Some(call), Ok(result)) = (thread::with(|it| it.call.take()), u64::try_from(result))
    else {
        return;
    };
    // A new thread does not come back from the call that made it, so only a child sees a zero.
    if plugin().calls.forks.contains(&call.number) && result == 0 {
        thread::begin(Event::Process);
    } else {
        thread::with(|thread| succeeded(thread, call, result));
    }
}

fn succeeded(thread: &mut Thread, Call { number, arguments }: Call, result: u64) {
    let (numbers, [address, length, third]) = (plugin().calls, arguments);
    if number == numbers.munmap || number == numbers.madvise && third == MADV_DONTNEED {
        thread.release(address, address.saturating_add(length));
    } else if number == numbers.mmap {
        // It may have replaced a mapping.
        thread.release(result, result.saturating_add(length));
    } else if number == numbers.brk {
        thread.release(result, BREAK.swap(result, Ordering::Relaxed));
    } else if number == numbers.mremap {
        thread.release(address.saturating_add(third), address.saturating_add(length));
        if result != address {
            thread.relocate(address, length.min(third), result);
        }
    } else if number == numbers.wait4
        && result > 0
        && !Path::new(&format!("/proc/{result}")).exists()
    {
        // A child that was killed could not say so itself.
        thread.tell(Event::End(result as u32));
    }
}
