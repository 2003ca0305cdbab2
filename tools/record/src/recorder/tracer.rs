//! Answers each report from the kernel: records what it means, and lets the thread go on.
//!
//! The kernel reports different threads in any order. A report that depends on one still to come
//! is held, with its thread stopped, so the tracer never waits for one thread in particular. A
//! request to a thread fails only if it was killed, and then its death is the next report.

use std::ffi::c_int;

use nix::sys::ptrace;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::call::{self, Call, Change, Spawn};
use super::family::{Family, Thread};
use super::machine::Question;
use super::sampler::Sampler;
use super::stop::Stopper;
use super::sys::{self, Report, Resume};
use super::{limits, overflow};
use crate::{Options, Outcome};

/// The code segment of 64-bit user programs.
const USER_CS: u64 = 0x33;

/// The state of a run.
pub struct Tracer<'a> {
    pub family: Family,
    pub stopper: Stopper,
    pub sampler: Sampler,
    /// The first process, until it is reaped.
    pub first: Option<Pid>,
    /// Whether the first process has loaded a program that can be recorded.
    pub started: bool,
    options: &'a Options,
    held: Vec<(Pid, Report)>,
}

impl<'a> Tracer<'a> {
    pub fn new(options: &'a Options) -> Self {
        let (family, stopper) = (Family::new(options.scan), Stopper::new());
        Self {
            family,
            stopper,
            sampler: Sampler::default(),
            first: None,
            started: false,
            options,
            held: Vec::new(),
        }
    }

    /// Handles a report, and then any held ones that it frees.
    pub fn report(&mut self, tid: Pid, report: Report) {
        self.family.log.advance();
        // A held thread reports again only if it was killed, and then its stop is over.
        self.held.retain(|&(held, _)| held != tid);
        self.held.push((tid, report));
        while let Some(next) = self.held.iter().position(|&(tid, it)| !self.is_early(tid, it)) {
            let (tid, report) = self.held.remove(next);
            if let Some(how) = self.handle(tid, report) {
                sys::resume(tid, how);
            }
        }
    }

    fn is_early(&self, tid: Pid, report: Report) -> bool {
        let mut others = self.family.threads().filter(|&(other, _)| other != tid);
        match (self.family.thread(tid), report) {
            // A child may stop, or even die, before its parent says that it exists.
            (
                None,
                Report::Event(libc::PTRACE_EVENT_STOP)
                | Report::Suspended
                | Report::Exited(_)
                | Report::Killed(_),
            ) => others.any(|(_, other)| matches!(other.call, Some(Call::Spawn(_)))),
            // A call may be given the range that another thread's `mremap` has just left.
            (Some(thread), Report::Return) => others.any(|(_, other)| {
                let (Some(Call::Memory(ours)), Some(Call::Memory(Change::Remap { from, .. }))) =
                    (thread.call, other.call)
                else {
                    return false;
                };
                other.memory == thread.memory
                    && result_of(tid)
                        .and_then(|address| ours.placed(address))
                        .is_some_and(|placed| !placed.intersect(from).is_empty())
            }),
            _ => false,
        }
    }

    /// Returns how the thread goes on, unless it is dead.
    fn handle(&mut self, tid: Pid, report: Report) -> Option<Resume> {
        match report {
            Report::Exited(status) => return self.died(tid, Outcome::Exited(status)),
            Report::Killed(signal) => return self.died(tid, Outcome::Killed(signal)),
            Report::Suspended => return Some(Resume::Listen),
            Report::Signal(signal) => {
                if let Some(thread) = self.family.thread(tid) {
                    self.stopper.delivered(thread.pid, signal);
                }
                if let (libc::SIGSEGV, Some(limit)) = (signal, self.options.confinement.stack) {
                    overflow::check(limit, &mut self.family, tid);
                }
                return Some(Resume::Deliver(signal));
            }
            Report::Event(libc::PTRACE_EVENT_SECCOMP) => {
                return self.enter(tid).or(Some(Resume::Run));
            }
            Report::Return => drop(self.leave(tid)),
            Report::Event(libc::PTRACE_EVENT_EXEC) => self.exec(tid),
            Report::Event(libc::PTRACE_EVENT_EXIT) => self.exiting(tid),
            Report::Event(
                event @ (libc::PTRACE_EVENT_CLONE
                | libc::PTRACE_EVENT_FORK
                | libc::PTRACE_EVENT_VFORK),
            ) => drop(self.spawned(tid, event)),
            Report::Event(_) => {}
        }
        Some(Resume::Run)
    }

    fn enter(&mut self, tid: Pid) -> Option<Resume> {
        let (confinement, regs) = (&self.options.confinement, ptrace::getregs(tid).ok()?);
        let question = || confinement.memory_seen.and_then(|_| Question::enter(tid, &regs));
        let call = Call::decode(tid, &regs).or_else(|| question().map(Call::Machine))?;
        if limits::refuse(confinement, &mut self.family, tid, call, &regs) {
            return Some(Resume::Run);
        }
        let (thread, memory, log) = self.family.parts(tid)?;
        let awaited = match call {
            Call::Memory(change) => memory.enter(change, log),
            Call::Spawn(Some(Spawn::Thread { .. })) | Call::Machine(_) => true,
            Call::Spawn(_) => {
                memory.scanner.settle_all(log);
                true
            }
            Call::Exec => {
                memory.scanner.settle_all(log);
                false
            }
        };
        thread.call = awaited.then_some(call);
        Some(if awaited { Resume::UntilReturn } else { Resume::Run })
    }

    fn leave(&mut self, tid: Pid) -> Option<()> {
        let (thread, memory, log) = self.family.parts(tid)?;
        match thread.call.take()? {
            Call::Memory(change) => memory.leave(tid, change, result_of(tid), log),
            Call::Machine(question) => {
                question.answer(tid, self.options.confinement.memory_seen?, memory.mapped())?;
            }
            Call::Spawn(_) | Call::Exec => {}
        }
        Some(())
    }

    fn spawned(&mut self, parent: Pid, event: c_int) -> Option<()> {
        let (thread, ..) = self.family.parts(parent)?;
        let spawn = match (thread.call.take(), event) {
            (Some(Call::Spawn(Some(spawn))), _) => spawn,
            // The arguments are hidden, so the kind of event and the parent's stack must do.
            (_, libc::PTRACE_EVENT_CLONE) => Spawn::thread(ptrace::getregs(parent).ok()?.rsp),
            (_, libc::PTRACE_EVENT_VFORK) => Spawn::Sharer,
            _ => Spawn::Copy,
        };
        let child = Pid::from_raw(ptrace::getevent(parent).ok()? as libc::pid_t);
        self.family.spawn(parent, child, spawn)
    }

    fn exec(&mut self, pid: Pid) {
        let is_64_bit = ptrace::getregs(pid).ok().is_none_or(|regs| regs.cs == USER_CS);
        if self.started {
            self.family.exec(pid, is_64_bit);
        } else {
            self.start(pid, is_64_bit);
        }
        limits::check_image(&self.options.confinement, &mut self.family, pid);
    }

    fn start(&mut self, pid: Pid, is_64_bit: bool) {
        self.family.found(pid, is_64_bit);
        self.started = self.family.log.blind_spots.is_empty();
        if !self.started {
            let _ = kill(pid, Signal::SIGKILL);
        } else if let Some(on_start) = &self.options.on_start {
            on_start(pid.as_raw().cast_unsigned());
        }
    }

    /// The thread ends here and not at its death, which for a process's first thread is not
    /// reported until all the others have gone.
    fn exiting(&mut self, tid: Pid) {
        let call = ptrace::getregs(tid).map(|regs| regs.orig_rax.cast_signed());
        let alone = call == Ok(libc::SYS_exit);
        let stays = |(other, thread): (Pid, &Thread)| {
            other != tid && (alone || Some(thread.pid) != self.family.thread(tid).map(|it| it.pid))
        };
        if !self.family.threads().any(stays) {
            self.sampler.finish(&mut self.family);
        }
        self.family.before_exit(tid, alone);
        self.family.end(tid);
    }

    fn died(&mut self, tid: Pid, outcome: Outcome) -> Option<Resume> {
        self.family.end(tid);
        if self.first.take_if(|first| *first == tid).is_some() {
            self.stopper.first_ended(outcome);
        }
        None
    }
}

fn result_of(tid: Pid) -> Option<u64> {
    call::result(&ptrace::getregs(tid).ok()?)
}
