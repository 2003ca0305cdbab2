//! This end of the serial line, from a machine's start to its end.
//!
//! Reading the input and writing the outputs can wait for ever, so each has a thread. The caller's
//! thread waits for neither, and keeps the time. Whatever the guest sends, memory stays bounded.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::process::{ChildStdin, ChildStdout, Command};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use ringfort_guest::wire::{self, Damaged, Frame, Received, Receiver};
use ringfort_guest::{CHUNK, Inward, Outward, Status, Stream};

use crate::qemu::Qemu;
use crate::{Changes, Death, Ending, Error, Outcome, Streams, signals};

/// How long a machine may take to boot, and may be silent once its job has ended.
const PATIENCE: Duration = Duration::from_mins(5);
/// How long it may take to stop its job.
const GRACE: Duration = Duration::from_secs(20);
/// How much of the console is kept.
const CONSOLE: usize = 64 << 10;

enum Event {
    Frame(Frame),
    Damaged,
    CannotWrite(io::Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Booting,
    Running,
    Ended(Status),
}

struct Session {
    qemu: Qemu,
    line: Arc<Mutex<ChildStdin>>,
    events: mpsc::Receiver<Event>,
    requests: SyncSender<()>,
    phase: Phase,
    deadline: Option<Instant>,
    /// Why the job was told to stop.
    stopped: Option<Ending>,
}

/// Runs `command`, whose guest may take `limit` for its job.
pub fn run(
    command: Command,
    streams: Streams,
    limit: Option<Duration>,
    changes: Option<Changes>,
) -> Result<Outcome, Error> {
    let (qemu, to_guest, from_guest) = Qemu::start(command)?;
    let (line, console) = (Arc::new(Mutex::new(to_guest)), Arc::new(Mutex::new(VecDeque::new())));
    let ((event_sender, events), (requests, hunger)) =
        (mpsc::sync_channel(16), mpsc::sync_channel(16));
    let Streams { input, output, errors } = streams;
    let mut pump = Pump {
        outputs: [Some(output), Some(errors)],
        console: console.clone(),
        events: event_sender,
    };
    signals::spawn(move || _ = pump.run(from_guest))?;
    let input_line = line.clone();
    signals::spawn(move || feed(input, &hunger, &input_line))?;

    let deadline = after(PATIENCE);
    let mut session =
        Session { qemu, line, events, requests, phase: Phase::Booting, deadline, stopped: None };
    let mut outcome = Outcome {
        ending: Ending::TimedOut,
        console: String::new(),
        figures: None,
        report: None,
        changes,
    };
    outcome.ending = session.follow(limit, &mut outcome)?;
    if matches!(outcome.ending, Ending::Died(_)) {
        outcome.changes = None;
    }
    let mut printed: Vec<_> = lock(&console).drain(..).collect();
    printed.extend(session.qemu.messages()?);
    outcome.console = printable(&String::from_utf8_lossy(&printed));
    Ok(outcome)
}

impl Session {
    fn follow(&mut self, limit: Option<Duration>, outcome: &mut Outcome) -> io::Result<Ending> {
        loop {
            let left = self.deadline.map(|it| it.saturating_duration_since(Instant::now()));
            // A guest that never pauses must not put off its deadline.
            let event = match left {
                Some(Duration::ZERO) => Err(RecvTimeoutError::Timeout),
                left => self.events.recv_timeout(left.unwrap_or(Duration::MAX)),
            };
            let death = match event {
                Ok(Event::Frame(frame)) => match self.take(&frame, limit, outcome) {
                    Ok(None) => continue,
                    Ok(Some(ending)) => return Ok(ending),
                    Err(death) => death,
                },
                Ok(Event::CannotWrite(error)) => {
                    self.stop(Ending::CannotWrite(error))?;
                    continue;
                }
                Ok(Event::Damaged) => Death::Garbled,
                Err(RecvTimeoutError::Timeout)
                    if self.phase == Phase::Running && self.stopped.is_none() =>
                {
                    self.stop(Ending::TimedOut)?;
                    continue;
                }
                Err(RecvTimeoutError::Timeout) => Death::Silent,
                Err(RecvTimeoutError::Disconnected) => Death::Halted(self.qemu.status()?),
            };
            return Ok(Ending::Died(death));
        }
    }

    /// Acts on a message, and gives the ending if it was the last.
    fn take(
        &mut self,
        frame: &Frame,
        limit: Option<Duration>,
        outcome: &mut Outcome,
    ) -> Result<Option<Ending>, Death> {
        match (self.phase, frame.message().map_err(|Damaged| Death::Garbled)?) {
            (_, Outward::Failed(reason)) => return Err(Death::Failed(printable(reason))),
            (Phase::Booting, Outward::Started) => {
                (self.phase, self.deadline) = (Phase::Running, limit.and_then(after));
            }
            (Phase::Running | Phase::Ended(_), Outward::Hungry) => _ = self.requests.try_send(()),
            (Phase::Running, Outward::Ended(status)) => {
                (self.phase, self.deadline) = (Phase::Ended(status), after(PATIENCE));
            }
            (Phase::Ended(_), Outward::Report(report)) => outcome.report = Some(report.into()),
            (Phase::Ended(_), Outward::Figures(figures)) => outcome.figures = Some(figures),
            (Phase::Ended(_), Outward::Change(change)) => {
                outcome.changes.as_mut().ok_or(Death::Garbled)?.take(change)?;
                self.deadline = after(PATIENCE);
            }
            (Phase::Ended(status), Outward::Done) => {
                outcome.changes.iter().try_for_each(Changes::check_whole)?;
                return match (status, self.stopped.take()) {
                    (Status::Exited(status), None | Some(Ending::TimedOut)) => {
                        Ok(Some(Ending::Exited(status)))
                    }
                    (_, Some(reason)) => Ok(Some(reason)),
                    (Status::Stopped, None) => Err(Death::Garbled),
                };
            }
            _ => return Err(Death::Garbled),
        }
        Ok(None)
    }

    fn stop(&mut self, reason: Ending) -> io::Result<()> {
        if self.stopped.is_none() {
            (self.stopped, self.deadline) = (Some(reason), after(GRACE));
            let line = self.line.clone();
            signals::spawn(move || _ = send(&line, &Inward::Stop))?;
        }
        Ok(())
    }
}

/// Sorts all that comes over the line.
struct Pump {
    /// An output that has failed is `None`.
    outputs: [Option<File>; 2],
    console: Arc<Mutex<VecDeque<u8>>>,
    events: SyncSender<Event>,
}

impl Pump {
    /// Ends when QEMU has gone, or nobody listens.
    fn run(&mut self, mut line: ChildStdout) -> Option<()> {
        let (mut receiver, mut bytes) = (Receiver::default(), vec![0; CHUNK]);
        while let Ok(len @ 1..) = line.read(&mut bytes) {
            for &byte in &bytes[..len] {
                match receiver.push(byte) {
                    Ok(Received::Part) => {}
                    Ok(Received::Console(byte)) => self.print(byte),
                    Ok(Received::Frame(frame)) => self.pass(frame)?,
                    Err(Damaged) => return self.events.send(Event::Damaged).ok(),
                }
            }
            // QEMU writes byte by byte, and would pay for waking this thread each time.
            if len < bytes.len() {
                thread::sleep(Duration::from_micros(500));
            }
        }
        Some(())
    }

    fn print(&self, byte: u8) {
        let mut console = lock(&self.console);
        if console.len() == CONSOLE {
            console.pop_front();
        }
        console.push_back(byte);
    }

    fn pass(&mut self, frame: Frame) -> Option<()> {
        let Ok(Outward::Output(stream, bytes)) = frame.message() else {
            return self.events.send(Event::Frame(frame)).ok();
        };
        let output = &mut self.outputs[usize::from(stream == Stream::Errors)];
        if let Some(Err(error)) = output.as_mut().map(|file| file.write_all(bytes)) {
            *output = None;
            self.events.send(Event::CannotWrite(error)).ok()?;
        }
        Some(())
    }
}

/// Answers each request for input. An input that cannot be read has ended.
fn feed(mut input: File, requests: &mpsc::Receiver<()>, line: &Mutex<ChildStdin>) {
    let (mut chunk, is_terminal) = (vec![0; CHUNK], input.is_terminal());
    for () in requests {
        let len = loop {
            match input.read(&mut chunk) {
                // A terminal refuses a process while it is in the background.
                Err(error) if is_terminal || error.kind() == io::ErrorKind::WouldBlock => {
                    thread::sleep(Duration::from_millis(20));
                }
                read => break read.unwrap_or(0),
            }
        };
        // More can be typed after a Ctrl-D.
        if send(line, &Inward::Input(&chunk[..len])).is_err() || len == 0 && !is_terminal {
            return;
        }
    }
}

fn send(line: &Mutex<ChildStdin>, message: &Inward) -> io::Result<()> {
    let frame = wire::frame(message);
    lock(line).write_all(&frame)
}

/// `None` is never.
fn after(time: Duration) -> Option<Instant> {
    Instant::now().checked_add(time)
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn printable(text: &str) -> String {
    text.chars().filter(|&c| matches!(c, '\n' | '\t') || !c.is_control()).collect()
}
