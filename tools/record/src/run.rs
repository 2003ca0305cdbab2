//! The recorder's interface: what it takes, what it gives and how it fails.

use std::ffi::OsString;
use std::{fmt, io};

use ringfort_base::Pages;

use crate::{Confinement, LimitHit, Recording};

/// Runs `command` natively, and records it and every process that it starts, until all have ended.
///
/// The program inherits the environment, the standard streams, the signal mask and the ignored
/// signals, except that `SIGPIPE` has its default action. While it runs, `SIGINT`, `SIGTERM` and
/// `SIGHUP` do not end the caller: they are passed on, and the third kills the program.
///
/// Several threads may record at once, and the caller's other children are left alone. The caller
/// must not meanwhile wait for "any child", which would take the recorder's reports.
///
/// # Errors
///
/// Fails only if the program cannot be started and watched. A program that starts and then fails
/// gives a recording, whose [`crate::Outcome`] says so.
pub fn record(command: &[OsString], options: &Options) -> Result<Run, RecordError> {
    if command.is_empty() {
        return Err(RecordError::NoCommand);
    }
    cfg_select! {
        all(target_os = "linux", target_arch = "x86_64") => crate::recorder::record(command, options),
        _ => Err(RecordError::Unsupported),
    }
}

/// How to record.
#[derive(Default)]
pub struct Options {
    /// Sends the program's standard output to standard error.
    pub stdout_to_stderr: bool,
    /// Variables to set for the program, over those that it inherits. The last of a name wins.
    /// They are not recorded, and `PATH` among them does not change where the command is sought.
    pub env: Vec<(OsString, OsString)>,
    /// The limits under which the program runs.
    pub confinement: Confinement,
    /// Takes no [`Recording::samples`], which saves up to 2% of the program's CPU time.
    pub skip_working_set: bool,
    /// How to find touched pages.
    pub scan: ScanMethod,
    /// Receives the first process's ID once it is loaded. The program waits until this returns.
    pub on_start: Option<Box<dyn Fn(u32) + Send + Sync>>,
}

/// How the recorder asks the kernel which pages are touched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ScanMethod {
    /// The `PAGEMAP_SCAN` ioctl of Linux 6.7, or [`Self::Read`] if it fails for any reason.
    #[default]
    Ioctl,
    /// Reading `/proc/PID/pagemap`, which takes time for untouched pages too.
    Read,
}

/// A recording, and what else was learnt while making it.
#[derive(Clone, Debug)]
pub struct Run {
    /// The recording.
    pub recording: Recording,
    /// The most anonymous memory that the kernel reported for one process. It comes from the
    /// kernel's own counter, not from the scans, so it is a check on [`crate::Peaks::touched`].
    pub kernel_peak_anonymous: Pages,
    /// The programs whose memory the recording understates. The user should be told.
    pub blind_spots: Vec<BlindSpot>,
    /// What [`Options::confinement`] refused: one for each limit and program, from the earliest.
    pub limits_hit: Vec<LimitHit>,
}

/// A program whose memory the recorder cannot see. Each variant holds the program's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BlindSpot {
    /// It is not 64-bit code.
    Not64Bit(String),
    /// The kernel does not show its page tables.
    Hidden(String),
}

impl fmt::Display for BlindSpot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Not64Bit(name) => {
                write!(f, "cannot record `{name}`, a 32-bit program; build it for x86-64")
            }
            Self::Hidden(name) => write!(
                f,
                "cannot see the memory of `{name}`; check that its file is readable, that it does \
                 not clear PR_SET_DUMPABLE and that /proc/self/pagemap exists"
            ),
        }
    }
}

/// Why nothing was recorded. Each message is whole, and gives the remedy where there is one.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    /// The command has no words.
    #[error("there is no command to record; give one after `--`")]
    NoCommand,
    /// The program, or the interpreter that it names, does not exist.
    #[error("cannot run `{0}`: not found; check its name, PATH and, for a script, its #! line")]
    NotFound(String),
    /// The program may not be executed.
    #[error("cannot run `{0}`: permission denied; check that it is an executable file (chmod +x)")]
    NotExecutable(String),
    /// The program could not be executed for another reason.
    #[error("cannot run `{0}`: {1}")]
    Exec(String, io::Error),
    /// One of [`Options::env`], which has this name, cannot be in an environment.
    #[error("cannot set the variable {0:?}; give it a name without `=`, and no NUL byte")]
    Variable(String),
    /// [`Confinement::stack`] is more than the system allows.
    #[error("cannot set the stack limit: {0}; raise the hard limit (ulimit -Hs)")]
    StackLimit(io::Error),
    /// The system forbids `ptrace`.
    #[error(
        "cannot trace the program: {0}; set kernel.yama.ptrace_scope to 0 or 1, allow ptrace in \
         the container (--cap-add SYS_PTRACE), and do not record under a debugger"
    )]
    Ptrace(io::Error),
    /// The system forbids seccomp filters.
    #[error("cannot install a seccomp filter: {0}; record on a kernel or container that allows it")]
    Seccomp(io::Error),
    /// The command itself is a program that the recorder cannot see.
    #[error("{0}")]
    Blind(BlindSpot),
    /// The system ran out of something, such as processes or file descriptors.
    #[error("cannot start the recorder: {0}")]
    System(io::Error),
    /// This is not x86-64 Linux.
    #[error("recording needs x86-64 Linux; record there, and bring the file here")]
    Unsupported,
}
