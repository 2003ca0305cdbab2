//! The emulator's process, which never outlives its owner.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};

use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};

use crate::Error;
use crate::initramfs::memory_file;

pub struct Qemu {
    child: Child,
    messages: File,
}

impl Qemu {
    /// Gives the process and the two directions of its serial line. It dies with this thread.
    pub fn start(mut command: Command) -> Result<(Self, ChildStdin, ChildStdout), Error> {
        let messages = memory_file()?;
        command.args(["-serial", "stdio"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(messages.try_clone()?);
        // QEMU would act on a terminal's signal even if this process ignores it, as under nohup.
        command.process_group(0);
        die_with_parent(&mut command);
        let mut child = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::NoQemu,
            _ => error.into(),
        })?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok((Self { child, messages }, input, output))
    }

    /// Waits for a process that has closed its line.
    pub fn status(&mut self) -> io::Result<ExitStatus> {
        self.child.wait()
    }

    /// What it has said itself.
    pub fn messages(&mut self) -> io::Result<Vec<u8>> {
        let mut messages = Vec::new();
        self.messages.rewind()?;
        self.messages.read_to_end(&mut messages).map(|_| messages)
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[expect(unsafe_code, reason = "only the child itself can ask for the signal")]
fn die_with_parent(command: &mut Command) {
    let parent = getpid();
    let ask = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
    };
    // SAFETY: `ask` makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(ask) };
}
