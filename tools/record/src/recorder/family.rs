//! The program's threads, processes and address spaces, and the events of their lives.
//!
//! Every thread belongs to a live process, and every process to a live address space. Whatever
//! the kernel reports or fails to report, the events keep the rules of a recording.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use nix::time::ClockId;
use nix::unistd::Pid;
use ringfort_base::{Page, Pages};

use super::call::{Call, Spawn};
use super::log::Log;
use super::memory::Memory;
use super::probe::Probe;
use super::{procfs, sys};
use crate::{BlindSpot, Event, ProcessId, Request, ScanMethod};

/// How many address spaces keep their two files open. The usual limit is 1,024 descriptors.
const KEPT_OPEN: usize = 64;

/// A thread that is being recorded.
pub struct Thread {
    pub pid: Pid,
    pub memory: MemoryId,
    /// The call whose result is awaited.
    pub call: Option<Call>,
    /// A page at the top of its stack, unless that is the main stack.
    pub stack: Option<Page>,
    /// Whether it has overflowed that stack.
    pub overflowed: bool,
}

impl Thread {
    fn new(pid: Pid, memory: MemoryId, stack: Option<Page>) -> Self {
        Self { pid, memory, call: None, stack, overflowed: false }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemoryId(u64);

struct Process {
    id: ProcessId,
    name: String,
    threads: u32,
    cpu_time: Duration,
}

/// Everything that is being recorded.
#[derive(Default)]
pub struct Family {
    pub log: Log,
    method: ScanMethod,
    threads: HashMap<Pid, Thread>,
    processes: HashMap<Pid, Process>,
    memories: BTreeMap<MemoryId, Memory>,
    processes_made: u32,
    memories_made: u64,
}

impl Family {
    pub fn new(method: ScanMethod) -> Self {
        Self { method, ..Self::default() }
    }

    pub fn thread(&self, tid: Pid) -> Option<&Thread> {
        self.threads.get(&tid)
    }

    pub fn threads(&self) -> impl Iterator<Item = (Pid, &Thread)> {
        self.threads.iter().map(|(&tid, thread)| (tid, thread))
    }

    pub fn processes(&self) -> impl Iterator<Item = Pid> {
        self.processes.keys().copied()
    }

    /// The address space of a thread.
    pub fn memory(&self, tid: Pid) -> Option<&Memory> {
        self.memories.get(&self.threads.get(&tid)?.memory)
    }

    /// A thread and its address space, with the log for their events.
    pub fn parts(&mut self, tid: Pid) -> Option<(&mut Thread, &mut Memory, &mut Log)> {
        let thread = self.threads.get_mut(&tid)?;
        let memory = self.memories.get_mut(&thread.memory)?;
        Some((thread, memory, &mut self.log))
    }

    /// Looks for new touches in every address space. Returns whether there were any.
    pub fn scan(&mut self) -> bool {
        let before = self.log.entries.len();
        self.log.advance();
        for memory in self.memories.values_mut() {
            memory.scanner.catch_up(&mut self.log);
        }
        self.log.entries.len() > before
    }

    /// Clears the accessed bits of every address space that allows it. Returns whether any did.
    pub fn clear_accessed(&mut self) -> bool {
        let probes = self.memories.values_mut().map(|memory| &mut memory.scanner.probe);
        probes.fold(false, |any, probe| any | probe.clear_accessed())
    }

    /// The pages accessed since then, in all the address spaces that show them, if any does.
    pub fn accessed(&self) -> Option<Pages> {
        let counts = self.memories.values().filter_map(|memory| memory.scanner.probe.accessed());
        counts.reduce(|sum, count| sum + count)
    }

    /// The CPU time of every process so far.
    pub fn cpu_time(&self) -> Duration {
        let clocks = self.processes().filter_map(|pid| ClockId::pid_cpu_clock_id(pid).ok());
        self.log.cpu_time + clocks.map(sys::read_clock).sum::<Duration>()
    }

    /// Notes that a limit has refused a request from `tid`.
    pub fn note_refusal(&mut self, tid: Pid, request: Request) {
        if let Some(process) = self.threads.get(&tid).and_then(|it| self.processes.get(&it.pid)) {
            self.log.note_refusal(&process.name, request);
        }
    }

    /// Admits the first process, which is stopped at the end of its exec.
    pub fn found(&mut self, pid: Pid, is_64_bit: bool) {
        self.add_process(pid, String::new());
        self.exec(pid, is_64_bit);
    }

    /// Records that `pid` has loaded a new program. Whichever thread did so now has that ID.
    pub fn exec(&mut self, pid: Pid, is_64_bit: bool) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        let (id, name) = (process.id, procfs::program_name(pid));
        process.threads = 1;
        process.name.clone_from(&name);
        let old: Vec<_> = self.threads.extract_if(|_, thread| thread.pid == pid).collect();
        if let Some((_, thread)) = old.first() {
            self.leave_memory(thread.memory, Some(id));
        }

        let probe = self.probe(pid);
        if !is_64_bit {
            self.log.note(BlindSpot::Not64Bit(name.clone()));
        } else if !probe.sees() {
            self.log.note(BlindSpot::Hidden(name.clone()));
        }
        let stack_limit = procfs::stack_limit(pid);
        self.log.push(id, Event::Exec { name, stack_limit });
        let memory = Memory::loaded(id, probe, stack_limit, &mut self.log);
        let memory = self.add_memory(memory);
        self.threads.insert(pid, Thread::new(pid, memory, None));
    }

    /// Records that the thread `parent` has made `child`, which has not yet run.
    pub fn spawn(&mut self, parent: Pid, child: Pid, spawn: Spawn) -> Option<()> {
        let &Thread { mut pid, mut memory, mut stack, .. } = self.threads.get(&parent)?;
        let process = self.processes.get_mut(&pid)?;
        if let Spawn::Thread { stack: top } = spawn {
            stack = Some(top);
            process.threads += 1;
            self.log.push(process.id, Event::ThreadStart { stack: top });
        } else {
            self.log.push(process.id, Event::Fork);
            let name = process.name.clone();
            let id = self.add_process(child, name.clone());
            pid = child;
            if let Spawn::Sharer = spawn {
                self.memories.get_mut(&memory)?.scanner.ledger.sharers.push(id);
            } else {
                let probe = self.probe(child);
                if !probe.sees() {
                    self.log.note(BlindSpot::Hidden(name));
                }
                memory = self.add_memory(self.memories.get(&memory)?.forked(id, probe));
            }
        }
        if !matches!(spawn, Spawn::Copy) {
            self.memories.get_mut(&memory)?.scanner.threads += 1;
        }
        self.threads.insert(child, Thread::new(pid, memory, stack));
        Some(())
    }

    /// Takes a last look through `tid`, which is about to exit. Unless it goes `alone`, the rest
    /// of its process is dying too and may not stop again.
    pub fn before_exit(&mut self, tid: Pid, alone: bool) -> Option<()> {
        let thread = self.threads.get(&tid)?;
        let process = self.processes.get_mut(&thread.pid)?;
        let scanner = &mut self.memories.get_mut(&thread.memory)?.scanner;
        if process.threads == 1 {
            scanner.settle_all(&mut self.log);
        } else if alone {
            return Some(());
        } else {
            scanner.catch_up(&mut self.log);
        }
        process.cpu_time = sys::read_clock(ClockId::pid_cpu_clock_id(thread.pid).ok()?);
        Some(())
    }

    /// Records the end of `tid`, and of its process if it was the last thread.
    pub fn end(&mut self, tid: Pid) -> Option<()> {
        let thread = self.threads.remove(&tid)?;
        let process = self.processes.get_mut(&thread.pid)?;
        process.threads -= 1;
        if process.threads > 0 {
            self.log.push(process.id, Event::ThreadEnd);
            self.leave_memory(thread.memory, None);
        } else {
            let Process { id, cpu_time, .. } = self.processes.remove(&thread.pid)?;
            self.log.push(id, Event::Exit);
            self.log.add_cpu_time(cpu_time);
            self.leave_memory(thread.memory, Some(id));
        }
        Some(())
    }

    /// Tidies an address space that has lost a thread, and perhaps its whole `process`.
    fn leave_memory(&mut self, id: MemoryId, process: Option<ProcessId>) {
        let Some(Memory { scanner, .. }) = self.memories.get_mut(&id) else { return };
        scanner.threads -= 1;
        scanner.ledger.sharers.retain(|&sharer| Some(sharer) != process);
        if !self.threads.contains_key(&scanner.probe.tid()) {
            match self.threads.iter().find(|(_, thread)| thread.memory == id) {
                Some((&tid, _)) => scanner.probe.move_to(tid),
                None => drop(self.memories.remove(&id)),
            }
        }
    }

    fn probe(&self, pid: Pid) -> Probe {
        Probe::new(pid, self.method, self.memories.len() < KEPT_OPEN)
    }

    fn add_process(&mut self, pid: Pid, name: String) -> ProcessId {
        let id = ProcessId(self.processes_made);
        self.processes_made += 1;
        self.processes.insert(pid, Process { id, name, threads: 1, cpu_time: Duration::ZERO });
        id
    }

    fn add_memory(&mut self, memory: Memory) -> MemoryId {
        let id = MemoryId(self.memories_made);
        self.memories_made += 1;
        self.memories.insert(id, memory);
        id
    }
}
