//! Starts the program, traced and filtered from before its first instruction.
//!
//! `std::process::Command` cannot do this: it waits for the exec, and the exec waits for the
//! tracer. The caller may have other threads, so the child neither allocates nor takes a lock.

#![expect(unsafe_code, reason = "fork and exec")]

use std::ffi::{CString, OsString, c_char};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::ptr;

use nix::errno::Errno;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::sys::{prctl, ptrace};
use nix::unistd::{ForkResult, Pid, dup2_stdout, fork};
use seccompiler::BpfProgramRef;

use super::{call, environment, machine, sys};
use crate::{Options, RecordError};

/// A child that failed sends one of these, and then `errno`.
const FILTER_FAILED: u8 = 0;
const EXEC_FAILED: u8 = 1;
const STACK_LIMIT_FAILED: u8 = 2;

/// The first process, traced by the thread that launched it.
pub struct Child {
    pub pid: Pid,
    name: String,
    channel: UnixStream,
}

/// Forks a child that will exec `command`, which is not empty.
pub fn launch(command: &[OsString], options: &Options) -> Result<Child, RecordError> {
    let name = command[0].to_string_lossy().into_owned();
    let words: Result<Vec<_>, _> =
        command.iter().map(|word| CString::new(word.as_bytes())).collect();
    let words = words.map_err(|error| RecordError::Exec(name.clone(), error.into()))?;
    let variables = environment::with(&options.env)?;
    let (argv, envp) = (pointers(&words), pointers(&variables));
    let extra: &[_] = if options.confinement.memory_seen.is_some() { &machine::CALLS } else { &[] };
    let filter =
        call::filter(extra).map_err(|error| RecordError::Seccomp(io::Error::other(error)))?;
    let (mut channel, mut far_end) = UnixStream::pair().map_err(RecordError::System)?;

    // SAFETY: the child makes only system calls, on data prepared above, until it execs or exits.
    let pid = match unsafe { fork() }.map_err(|errno| RecordError::System(errno.into()))? {
        ForkResult::Parent { child } => child,
        ForkResult::Child => {
            drop(channel);
            if far_end.read_exact(&mut [0]).is_ok() {
                // SAFETY: both lists come from `pointers`, and the strings are alive.
                let step = unsafe { become_program(&argv, &envp, &filter, options) };
                let _ = far_end.write_all(&[step, Errno::last_raw() as u8]);
            }
            // SAFETY: `_exit` runs none of the parent's clean-up.
            unsafe { libc::_exit(127) }
        }
    };

    let traced = ptrace::seize(pid, trace_options())
        .map_err(|errno| RecordError::Ptrace(errno.into()))
        .and_then(|()| channel.write_all(&[0]).map_err(RecordError::System));
    if traced.is_err() && kill(pid, Signal::SIGKILL).is_ok() {
        while let Some((tid, _)) = sys::wait() {
            sys::resume(tid, sys::Resume::Run);
        }
    }
    traced.map(|()| Child { pid, name, channel })
}

/// A list as C takes it: a pointer to each string, and then a null pointer.
fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

fn trace_options() -> ptrace::Options {
    ptrace::Options::PTRACE_O_TRACESECCOMP
        | ptrace::Options::PTRACE_O_TRACESYSGOOD
        | ptrace::Options::PTRACE_O_TRACECLONE
        | ptrace::Options::PTRACE_O_TRACEFORK
        | ptrace::Options::PTRACE_O_TRACEVFORK
        | ptrace::Options::PTRACE_O_TRACEEXEC
        | ptrace::Options::PTRACE_O_TRACEEXIT
        // Without its tracer a program would limp on, with every memory call failing.
        | ptrace::Options::PTRACE_O_EXITKILL
}

/// Returns only on failure, with the step that failed and its cause in `errno`.
///
/// # Safety
///
/// `argv` and `envp` hold pointers to C strings, and then a null pointer. `argv` has a string.
unsafe fn become_program(
    argv: &[*const c_char],
    envp: &[*const c_char],
    filter: BpfProgramRef,
    options: &Options,
) -> u8 {
    // An enclave has no huge pages, and one touch of one would count as 512. Neither this step
    // nor the next is worth giving up the run for.
    let _ = prctl::set_thp_disable(true);
    if options.stdout_to_stderr {
        let _ = dup2_stdout(io::stderr());
    }
    // SAFETY: this installs no handler. It undoes Rust's start-up code, which ignores SIGPIPE.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    // Gramine's main stack never grows, so the program must not be able to raise the limit.
    if let Some(stack) = options.confinement.stack
        && setrlimit(Resource::RLIMIT_STACK, stack.bytes(), stack.bytes()).is_err()
    {
        return STACK_LIMIT_FAILED;
    }
    if seccompiler::apply_filter(filter).is_err() {
        return FILTER_FAILED;
    }
    // SAFETY: the caller promises the form that `execvpe` needs.
    unsafe { libc::execvpe(argv[0], argv.as_ptr(), envp.as_ptr()) };
    EXEC_FAILED
}

impl Child {
    /// Why the child ended without an exec.
    pub fn failure(mut self) -> RecordError {
        let mut message = [0; 2];
        // Another thread's fork may hold the far end open, so there may be no end of file.
        let read =
            self.channel.set_nonblocking(true).and_then(|()| self.channel.read_exact(&mut message));
        let [step, errno] = message;
        let cause = io::Error::from_raw_os_error(errno.into());
        match cause.kind() {
            _ if read.is_err() => {
                RecordError::Exec(self.name, io::Error::other("it was killed while loading"))
            }
            _ if step == FILTER_FAILED => RecordError::Seccomp(cause),
            _ if step == STACK_LIMIT_FAILED => RecordError::StackLimit(cause),
            io::ErrorKind::NotFound => RecordError::NotFound(self.name),
            io::ErrorKind::PermissionDenied => RecordError::NotExecutable(self.name),
            _ => RecordError::Exec(self.name, cause),
        }
    }
}
