//! Safe forms of the system calls that `nix` lacks. Its `waitpid` and `ptrace::cont` cannot carry
//! real-time signals, which glibc's threads use.

#![expect(unsafe_code, reason = "raw system calls")]

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::ptrace;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::time::ClockId;
use nix::unistd::Pid;

/// Why a thread came to the tracer's notice.
#[derive(Clone, Copy, Debug)]
pub enum Report {
    /// It exited with this status.
    Exited(u8),
    /// This signal killed it.
    Killed(u8),
    /// It is about to receive this signal.
    Signal(c_int),
    /// It is about to return from a system call.
    Return,
    /// It is stopped for job control.
    Suspended,
    /// It reached one of the `PTRACE_EVENT_*` stops.
    Event(c_int),
}

/// Waits for a child or tracee of the calling thread alone. Returns `None` once there are none.
pub fn wait() -> Option<(Pid, Report)> {
    let mut status = 0;
    let tid = loop {
        // SAFETY: `status` is a live integer for the kernel to write.
        let tid = unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL | libc::__WNOTHREAD) };
        match Errno::result(tid) {
            Err(Errno::EINTR) => {}
            result => break Pid::from_raw(result.ok()?),
        }
    };
    let report = match (status >> 16, libc::WSTOPSIG(status)) {
        _ if libc::WIFEXITED(status) => Report::Exited(libc::WEXITSTATUS(status) as u8),
        _ if libc::WIFSIGNALED(status) => Report::Killed(libc::WTERMSIG(status) as u8),
        (0, signal) if signal == libc::SIGTRAP | 0x80 => Report::Return,
        (0, signal) => Report::Signal(signal),
        (libc::PTRACE_EVENT_STOP, signal) if signal != libc::SIGTRAP => Report::Suspended,
        (event, _) => Report::Event(event),
    };
    Some((tid, report))
}

/// How a stopped thread goes on.
#[derive(Clone, Copy, Debug)]
pub enum Resume {
    /// It runs.
    Run,
    /// It runs, and stops when its system call returns.
    UntilReturn,
    /// It receives this signal.
    Deliver(c_int),
    /// It stays stopped until `SIGCONT`, as it would without a tracer.
    Listen,
}

/// Resumes a stopped tracee. That fails only if it was killed, which [`wait`] will report.
pub fn resume(tid: Pid, how: Resume) {
    let (request, signal) = match how {
        Resume::Run => (libc::PTRACE_CONT, 0),
        Resume::UntilReturn => (libc::PTRACE_SYSCALL, 0),
        Resume::Deliver(signal) => (libc::PTRACE_CONT, signal),
        Resume::Listen => (libc::PTRACE_LISTEN, 0),
    };
    // SAFETY: these requests take no pointers.
    unsafe { libc::ptrace(request, tid.as_raw(), 0_usize, signal as usize) };
}

/// The address whose access gave `tid` the `SIGSEGV` at which it is stopped, if an access did.
pub fn fault_address(tid: Pid) -> Option<u64> {
    let info = ptrace::getsiginfo(tid).ok()?;
    // Senders have codes of zero or less, and faults without an address have `SI_KERNEL`.
    let is_fault = info.si_signo == libc::SIGSEGV && (1..libc::SI_KERNEL).contains(&info.si_code);
    // SAFETY: the kernel filled all of `info`, and for a fault the union holds an address.
    is_fault.then(|| unsafe { info.si_addr() } as u64)
}

/// `struct page_region` of `linux/fs.h`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Region {
    pub start: u64,
    pub end: u64,
    categories: u64,
}

/// `struct pm_scan_arg` of `linux/fs.h`.
#[repr(C)]
#[derive(Default)]
struct ScanArgument {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    vec: u64,
    vec_len: u64,
    max_pages: u64,
    category_inverted: u64,
    category_mask: u64,
    category_anyof_mask: u64,
    return_mask: u64,
}

/// Finds the runs of anonymous pages, resident or swapped, between two addresses. Returns those
/// that fit in `regions`, and the address at which to go on.
pub fn pagemap_scan<'a>(
    pagemap: &File,
    start: u64,
    end: u64,
    regions: &'a mut [Region],
) -> nix::Result<(&'a [Region], u64)> {
    const FILE: u64 = 1 << 2;
    const PRESENT: u64 = 1 << 3;
    const SWAPPED: u64 = 1 << 4;
    const ZERO_PAGE: u64 = 1 << 5;
    let request = nix::request_code_readwrite!(b'f', 16, size_of::<ScanArgument>());
    let mut argument = ScanArgument {
        size: size_of::<ScanArgument>() as u64,
        start,
        end,
        vec: regions.as_mut_ptr() as u64,
        vec_len: regions.len() as u64,
        category_inverted: FILE | ZERO_PAGE,
        category_mask: FILE | ZERO_PAGE,
        category_anyof_mask: PRESENT | SWAPPED,
        return_mask: PRESENT,
        ..ScanArgument::default()
    };
    // SAFETY: the kernel writes only to `argument` and to the `vec_len` regions at `vec`. Both
    // are borrowed mutably, have the kernel's layout and are valid with any bytes.
    let count = unsafe { libc::ioctl(pagemap.as_raw_fd(), request, &raw mut argument) };
    Ok((&regions[..Errno::result(count)? as usize], argument.walk_end))
}

/// Reads a clock, or gives zero if it has gone with its process. It is safe in a signal handler.
pub fn read_clock(clock: ClockId) -> Duration {
    clock.now().map(Duration::from).unwrap_or_default()
}

/// The monotonic time.
pub fn now() -> Duration {
    read_clock(ClockId::CLOCK_MONOTONIC)
}

/// A signal that this process caught.
#[derive(Clone, Copy, Debug)]
pub struct Caught {
    pub signal: Signal,
    /// Whether the kernel sent it, as it does for a key at the terminal.
    pub from_kernel: bool,
    /// When, by [`now`].
    pub time: Duration,
}

/// The last [`Caught`], in one word so that a handler can store it: microseconds above the low
/// byte, which holds [`FROM_KERNEL`] and the signal.
static LAST_CAUGHT: AtomicU64 = AtomicU64::new(0);
const FROM_KERNEL: u64 = 0x80;

/// The last signal that arrived while it was [`Catching`].
pub fn last_caught() -> Option<Caught> {
    let word = LAST_CAUGHT.load(Ordering::Relaxed);
    let signal = Signal::try_from((word % FROM_KERNEL) as c_int).ok()?;
    let time = Duration::from_micros(word >> 8);
    Some(Caught { signal, from_kernel: word & FROM_KERNEL != 0, time })
}

extern "C" fn note_signal(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the handler is installed with `SA_SIGINFO`, so the kernel passes a valid `info`.
    let origin = if unsafe { (*info).si_code } == libc::SI_KERNEL { FROM_KERNEL } else { 0 };
    LAST_CAUGHT.store((now().as_micros() as u64) << 8 | origin | signal as u64, Ordering::Relaxed);
}

/// While this lives, a signal only sets [`last_caught`]. Dropping it restores the earlier action,
/// which `signal-hook` cannot do.
pub struct Catching {
    signal: Signal,
    earlier: SigAction,
}

impl Catching {
    /// Returns `None` for a signal that is ignored, as under `nohup`, and leaves it so.
    pub fn new(signal: Signal) -> Option<Self> {
        let handler = SigHandler::SigAction(note_signal);
        let action = SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty());
        // SAFETY: the handler only reads a clock and stores to an atomic. The earlier handler is
        // never called from here.
        let earlier = unsafe { sigaction(signal, &action) }.ok()?;
        let catching = Self { signal, earlier };
        (!matches!(earlier.handler(), SigHandler::SigIgn)).then_some(catching)
    }
}

impl Drop for Catching {
    fn drop(&mut self) {
        // SAFETY: this is the action that the process had before.
        let _ = unsafe { sigaction(self.signal, &self.earlier) };
    }
}
