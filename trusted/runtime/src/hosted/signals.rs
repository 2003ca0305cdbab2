//! Runs the program's signal handlers where they can do no harm.
//!
//! A trampoline stands in for each handler. In the program's own code, it sets the interrupted
//! translations aside and calls the handler. Inside the runtime or a store, it blocks the signal
//! and queues it to the thread again, and the kernel delivers it anew when the thread leaves: with
//! its own mask, stack and context, as if it had come a moment later.

use core::ffi::{c_int, c_void};
use core::mem::{transmute, zeroed};
use core::ptr::{null, null_mut};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicI32, AtomicUsize};

use libc::{SA_NODEFER, SA_RESETHAND, SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_ERR, SIG_IGN};
use libc::{sighandler_t, siginfo_t};

use super::{keeping_errno, set_errno};
use crate::exports::{read, write};
use crate::start;
use crate::thread::Thread;

/// The kernel passes all three arguments to every handler, and one that takes fewer ignores them.
type Handler = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// What the program last asked for. The kernel keeps the mask.
struct Wish {
    handler: AtomicUsize,
    flags: AtomicI32,
}

static WISHES: [Wish; 64] =
    [const { Wish { handler: AtomicUsize::new(0), flags: AtomicI32::new(SA_SIGINFO) } }; 64];

/// The place of a signal in [`WISHES`], and its bit in a mask.
fn index(signal: c_int) -> Option<usize> {
    usize::try_from(signal).ok()?.checked_sub(1).filter(|&index| index < WISHES.len())
}

fn trampoline_address() -> sighandler_t {
    trampoline as Handler as sighandler_t
}

unsafe extern "C" fn trampoline(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let (Some(index), Some(thread)) = (index(signal), start::thread()) else { return };
    // SAFETY: the kernel passes the details and the context, and the program gave a handler before
    // the trampoline was installed. The debts above the mark are the handler's.
    unsafe {
        // The second case is a thread that is on its way to unblock what it has deferred.
        let unfit = thread.is_inside() || thread.deferred.load(Relaxed) != 0;
        if unfit && !is_fault(signal, &*info) {
            return keeping_errno(|| defer(thread, signal, index, info, context.cast()));
        }
        let handler = transmute::<usize, Handler>(WISHES[index].handler.load(Acquire));
        if thread.is_inside() {
            // It cannot wait. It may report and end the program, but is stopped if it needs a store.
            return handler(signal, info, context);
        }
        let had_left = thread.exiting.get() && !thread.is_attached();
        let mark = thread.height.get();
        thread.interrupt();
        handler(signal, info, context);
        thread.unwind(mark);
        if had_left {
            // The last destructor may have run, and then nothing else would do this.
            keeping_errno(|| thread.detach());
        }
    }
}

/// Whether the interrupted instruction itself raised the signal, and would only raise it again.
fn is_fault(signal: c_int, info: &siginfo_t) -> bool {
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    matches!(signal, SIGSEGV | SIGBUS | SIGILL | SIGFPE | SIGTRAP | SIGSYS) && info.si_code > 0
}

unsafe fn defer(
    thread: &Thread,
    signal: c_int,
    index: usize,
    info: *mut siginfo_t,
    context: *mut libc::ucontext_t,
) {
    // With `SA_NODEFER` it is not blocked yet.
    change_mask(libc::SIG_BLOCK, 1 << index);
    thread.deferred.fetch_or(1 << index, Relaxed);
    // SAFETY: the kernel passed `info` and `context`, and restores the mask in the second.
    unsafe {
        libc::sigaddset(&raw mut (*context).uc_sigmask, signal);
        if WISHES[index].flags.load(Relaxed) & SA_RESETHAND != 0 {
            // The kernel took this for the handler's one run.
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(signal, null(), &raw mut action);
            action.sa_sigaction = trampoline_address();
            libc::sigaction(signal, &raw const action, null_mut());
        }
        let (process, task) = (libc::getpid(), libc::syscall(libc::SYS_gettid));
        if libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, task, signal, info) != 0 {
            // Gramine has only this, which loses the details.
            libc::syscall(libc::SYS_tgkill, process, task, signal);
        }
    }
}

/// Lets in the signals that have these bits.
pub fn unblock_signals(signals: u64) {
    change_mask(libc::SIG_UNBLOCK, signals);
}

/// Keeps every handler of the program from running in this thread, that for `SIGABRT` included.
pub fn silence() {
    change_mask(libc::SIG_BLOCK, u64::MAX);
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(libc::SIGABRT, SIG_DFL) };
}

fn change_mask(how: c_int, signals: u64) {
    // SAFETY: the kernel reads its 64-bit set, and writes nothing.
    unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, how, &raw const signals, null::<u64>(), 8_usize)
    };
}

/// As `sigaction`, with values. It sets `errno` if it fails.
unsafe fn exchange(signal: c_int, mut new: Option<libc::sigaction>) -> Option<libc::sigaction> {
    let wish = index(signal).filter(|_| start::thread().is_some()).map(|index| &WISHES[index]);
    let mut before = wish.map(|wish| (wish.handler.load(Acquire), wish.flags.load(Relaxed)));
    if let (Some(wish), Some(new), Some(before)) = (wish, &mut new, &mut before) {
        before.1 = wish.flags.swap(new.sa_flags, Relaxed);
        if ![SIG_DFL, SIG_IGN, trampoline_address()].contains(&new.sa_sigaction) {
            before.0 = wish.handler.swap(new.sa_sigaction, AcqRel);
            new.sa_sigaction = trampoline_address();
        }
        if new.sa_sigaction == trampoline_address() {
            new.sa_flags |= SA_SIGINFO;
        }
    }
    // SAFETY: a `sigaction` may be zeros, and the caller vouches for the handler.
    let mut old: libc::sigaction = unsafe { zeroed() };
    let new = new.as_ref().map_or(null(), core::ptr::from_ref);
    // SAFETY: as above.
    if unsafe { libc::sigaction(signal, new, &raw mut old) } != 0 {
        return None;
    }
    if let Some((handler, flags)) = before {
        // After `SA_RESETHAND` the kernel has forgotten the trampoline, but not its flags.
        if [SIG_DFL, trampoline_address()].contains(&old.sa_sigaction) {
            old.sa_flags &= flags | !SA_SIGINFO;
        }
        if old.sa_sigaction == trampoline_address() {
            old.sa_sigaction = handler;
        }
    }
    Some(old)
}

unsafe fn set_handler(signal: c_int, handler: sighandler_t, flags: c_int) -> sighandler_t {
    if handler == SIG_ERR {
        set_errno(libc::EINVAL);
        return SIG_ERR;
    }
    // SAFETY: a `sigaction` may be zeros, and the caller vouches for the handler.
    unsafe {
        let mut new = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..zeroed() };
        if flags & SA_NODEFER == 0 {
            libc::sigaddset(&raw mut new.sa_mask, signal);
        }
        exchange(signal, Some(new)).map_or(SIG_ERR, |old| old.sa_sigaction)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_sigaction(signal: c_int, new: usize, old: usize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let Some(before) = exchange(signal, (new != 0).then(|| read(new))) else { return -1 };
        if old != 0 {
            write(old, &before);
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller's promise.
    unsafe { set_handler(signal, handler, SA_RESTART) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ringfort_sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller's promise.
    unsafe { set_handler(signal, handler, SA_RESETHAND | SA_NODEFER) }
}
