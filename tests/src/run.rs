//! Runs a command to its end, or until its time is up.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

const PATIENCE: Duration = Duration::from_mins(2);

/// A command that is about to be run.
#[must_use = "nothing happens until `run`"]
pub struct Launch {
    command: Command,
    input: Vec<u8>,
    patience: Duration,
}

/// What a command did.
#[derive(Debug)]
pub struct Run {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl From<Command> for Launch {
    fn from(command: Command) -> Self {
        Self { command, input: Vec::new(), patience: PATIENCE }
    }
}

impl Launch {
    /// Prepares to run `program` in `folder`, untouched by the caller's options and build flags.
    pub fn new(program: impl AsRef<OsStr>, folder: &Path) -> Self {
        let mut command = Command::new(program);
        command.current_dir(folder);
        for name in ["RINGFORT_OPTIONS", "MAKEFLAGS", "CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS"]
        {
            command.env_remove(name);
        }
        command.into()
    }

    /// Prepares to run a shell script, which stops at its first failure. Its standard error is
    /// joined to its output.
    pub fn script(script: &str, folder: &Path) -> Self {
        Self::new("sh", folder).args(["-ec", &format!("exec 2>&1\n{script}")])
    }

    /// Adds an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sets `RINGFORT_OPTIONS`.
    pub fn options(self, options: impl AsRef<OsStr>) -> Self {
        self.env("RINGFORT_OPTIONS", options)
    }

    /// Sets the standard input, which is otherwise empty.
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Allows this long instead of two minutes.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Runs the command. At its end, or when its time is up, its whole process group is killed.
    pub fn run(mut self) -> Run {
        // Files, unlike pipes, need no readers, and no grandchild can hold them open against us.
        let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        stdin.write_all(&self.input).and_then(|()| stdin.rewind()).unwrap();
        self.command.stdin(stdin).process_group(0);
        self.command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let spawned = self.command.spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("{:?}: {error}", self.command));

        let in_time = ends_within(&child, self.patience);
        // The child has not been reaped, so its number still names this group and no other.
        kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
        let status = child.wait().unwrap();
        let (stdout, mut stderr) = (text(stdout), text(stderr));
        if !in_time {
            stderr.push_str("\n(killed: it ran out of time)\n");
        }
        Run { status, stdout, stderr }
    }
}

impl Run {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert!(self.status.success(), "{}\n{}{}", self.status, self.stdout, self.stderr);
        self.stdout.clone()
    }
}

fn ends_within(child: &Child, patience: Duration) -> bool {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let start = Instant::now();
    while waitid(WaitId::Pid(Pid::from_child(child)), peek).unwrap().is_none() {
        if start.elapsed() > patience {
            return false;
        }
        thread::sleep((start.elapsed() / 8).min(Duration::from_millis(50)));
    }
    true
}

fn text(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
