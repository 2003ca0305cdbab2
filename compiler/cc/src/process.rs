//! The two ways in which the wrapper runs another program.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

/// Replaces this process, and so returns only an error.
pub fn hand_over(command: &mut Command) -> Result<ExitCode> {
    Err(command.exec()).with_context(|| cannot_run(command))
}

/// Waits for a command that must succeed. It prints its own messages.
pub fn finish(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_run(command))?;
    ensure!(status.success(), "{} failed ({status})", command.get_program().display());
    Ok(())
}

fn cannot_run(command: &Command) -> String {
    format!("cannot run {}", command.get_program().display())
}
