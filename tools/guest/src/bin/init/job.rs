//! Runs the order's command. When it has ended, no process is left and all its output is sent.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use ringfort_guest::{Inward, Order, Outward, Status, Stream, paths};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, wait};

use crate::line::Line;
use crate::ports;

static STOPPED: AtomicBool = AtomicBool::new(false);

pub fn run(order: &Order, line: &'static Line) -> Result<Status> {
    let (input, output) = (ports::input(order.input)?, ports::output(order.output)?);
    let mut outputs = vec![(output.ours, Stream::Output)];
    let errors = match order.errors.map(ports::output).transpose()? {
        Some(errors) => {
            outputs.push((errors.ours, Stream::Errors));
            errors.theirs
        }
        None => output.theirs.try_clone()?,
    };
    let child = Command::new(&order.command[0])
        .args(&order.command[1..])
        .env_clear()
        .envs([("PATH", "/bin"), ("HOME", "/root")])
        .envs(order.environment.iter().cloned())
        .current_dir(paths::WORK)
        .process_group(0)
        .stdin(input.theirs)
        .stdout(output.theirs)
        .stderr(errors)
        .spawn()
        .with_context(|| format!("cannot run {}", order.command[0].display()))?;
    line.send(&Outward::Started)?;

    let ((queue, chunks), port) = (mpsc::channel(), order.input);
    beside(line, move || ports::feed(input.ours, port, &chunks, line));
    beside(line, move || {
        line.listen(|message| match message {
            Inward::Input(chunk) => _ = queue.send(chunk.to_vec()),
            Inward::Stop => {
                STOPPED.store(true, Ordering::Relaxed);
                kill_all();
            }
        })
    });
    let drain = |(from, stream)| beside(line, move || ports::drain(from, stream, line));
    let drains: Vec<_> = outputs.into_iter().map(drain).collect();

    let status = reap(Pid::from_child(&child))?;
    for drain in drains {
        _ = drain.join();
    }
    Ok(match status.terminating_signal() {
        Some(_) if STOPPED.load(Ordering::Relaxed) => Status::Stopped,
        Some(signal) => Status::Exited(128 + signal as u8),
        None => Status::Exited(status.exit_status().unwrap_or_default() as u8),
    })
}

fn beside(
    line: &'static Line,
    work: impl FnOnce() -> Result<()> + Send + 'static,
) -> JoinHandle<()> {
    thread::spawn(move || {
        if let Err(error) = work() {
            _ = line.send(&Outward::Failed(&format!("{error:#}")));
        }
    })
}

/// Waits for `first`, and for orphans meanwhile. Then it ends whatever still runs.
fn reap(first: Pid) -> Result<WaitStatus> {
    loop {
        if let Some((pid, status)) = wait(WaitOptions::empty())?
            && pid == first
        {
            kill_all();
            while wait(WaitOptions::empty()).is_ok() {}
            return Ok(status);
        }
    }
}

/// The group of the first process stands for every process but the caller.
fn kill_all() {
    _ = rustix::process::kill_process_group(Pid::INIT, Signal::KILL);
}
