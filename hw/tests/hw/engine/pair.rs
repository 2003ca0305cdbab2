//! The RTL and the reference, given the same requests and compared after each.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use ringfort_hw::Design;
use ringfort_hw::engine::{Message, Request, Response, Rig, opcode};
use ringfort_hw_model::engine::{
    Command, Dram, Engine, Error, LINE_BYTES, Line, Memory, PAGE_BYTES, PROTECTED, Registers,
    SUBTREE_SPAN,
};

use super::layout::{Part, keys};

/// Something that a run must be seen to have done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Request,
    Refused(Error),
    /// A protected line was read, which had been written or not.
    Read {
        written: bool,
    },
    /// A root was mounted, over one that had to be written back or not.
    Mounted {
        written_back: bool,
    },
    /// One request rewrote several of these, so a counter in their parent overflowed.
    Resealed(Part),
    Reset {
        in_request: bool,
    },
    Translated {
        machine: bool,
        protected: bool,
    },
}

#[derive(Default)]
struct Logged {
    dram: Dram,
    written: Vec<u64>,
}

impl Memory for Logged {
    fn read(&mut self, address: u64, to: &mut [u8]) {
        self.dram.read(address, to);
    }

    fn write(&mut self, address: u64, from: &[u8]) {
        self.dram.write(address, from);
        self.written.push(address);
    }
}

pub struct Pair {
    pub rig: Rig,
    reference: Engine,
    memory: Logged,
    registers: Registers,
    /// What each protected line was last given. This checks the reference too.
    plaintexts: BTreeMap<u64, Line>,
    boots: u64,
    pub events: BTreeMap<Event, u64>,
}

impl Pair {
    pub fn new(design: &Design) -> Self {
        Self {
            rig: Rig::new(design, keys(0)).unwrap(),
            reference: Engine::new(keys(0)),
            memory: Logged::default(),
            registers: Registers::default(),
            plaintexts: BTreeMap::new(),
            boots: 0,
            events: BTreeMap::new(),
        }
    }

    pub fn count(&self, event: Event) -> u64 {
        self.events.get(&event).copied().unwrap_or(0)
    }

    pub fn command(&mut self, command: Command) -> Result<(), Error> {
        self.request(&Request::Command(command)).map(drop)
    }

    pub fn access(&mut self, message: Message) -> Response {
        self.request(&Request::Access(message))
    }

    /// The two memories start equal, so they still are if the same lines were written alike.
    pub fn request(&mut self, request: &Request) -> Response {
        let (was_locked, mountings) = (self.reference.locked(), self.reference.mountings());
        let expected = self.ask_reference(request);
        let response = self.rig.request(request);
        assert_eq!(response, expected, "the response to {request:x?}");
        assert_eq!(self.rig.is_locked(), self.reference.locked().is_some(), "the lock");
        self.note(Event::Request);
        match response {
            Ok(line) => self.check_plaintext(request, line),
            Err(error) => self.note(Event::Refused(error)),
        }
        if was_locked != self.reference.locked() {
            // The two write in different orders, so they stop at different points.
            self.adopt_memory();
            return response;
        }

        let [written, expected] =
            [&mut self.rig.memory.written, &mut self.memory.written].map(|log| {
                log.sort_unstable();
                mem::take(log)
            });
        assert_eq!(written, expected, "the addresses written for {request:x?}");
        let mut parts = BTreeMap::new();
        for address in written {
            let (line, expected) =
                (self.rig.memory.dram.line(address), self.memory.dram.line(address));
            assert_eq!(line, expected, "the line at {address:#x} after {request:x?}");
            *parts.entry(Part::at(address)).or_insert(0) += 1;
        }
        if self.reference.mountings() > mountings {
            self.note(Event::Mounted { written_back: parts.contains_key(&Part::RootTree(0)) });
        }
        for (part, _) in parts.into_iter().filter(|&(part, lines)| part != Part::Tag && lines > 1) {
            self.note(Event::Resealed(part));
        }
        response
    }

    /// Resets both, so many cycles into a request that only the RTL sees.
    pub fn reset_during(&mut self, request: &Request, cycles: u64) {
        assert!(self.rig.memory.dram == self.memory.dram, "the memories differ");
        let in_request = self.rig.request_within(request, cycles).is_none();
        self.adopt_memory();
        self.boots += 1;
        self.rig.reset(keys(self.boots));
        self.reference = Engine::new(keys(self.boots));
        self.registers = Registers::default();
        self.plaintexts.clear();
        self.note(Event::Reset { in_request });
    }

    pub fn flip(&mut self, address: u64, bit: u8) {
        for dram in [&mut self.rig.memory.dram, &mut self.memory.dram] {
            let byte = dram.line(address)[(address % LINE_BYTES) as usize];
            dram.write(address, &[byte ^ 1 << bit]);
        }
    }

    pub fn set_registers(&mut self, registers: Registers) {
        self.rig.set_registers(registers);
        self.registers = registers;
    }

    pub fn registers(&self) -> Registers {
        self.registers
    }

    pub fn translate(&mut self, machine: bool, address: u64) {
        let protected = if machine {
            Registers::protects_in_machine_mode(address)
        } else {
            self.registers.protects(address)
        };
        let registers = self.registers;
        assert_eq!(self.rig.protects(machine, address), protected, "{address:#x}, {registers:x?}");
        self.note(Event::Translated { machine, protected });
    }

    fn note(&mut self, event: Event) {
        *self.events.entry(event).or_insert(0) += 1;
    }

    fn ask_reference(&mut self, request: &Request) -> Response {
        let (engine, memory) = (&mut self.reference, &mut self.memory);
        match *request {
            Request::Command(command) => engine.command(memory, command)?,
            Request::Access(Message {
                opcode: opcode @ (opcode::GET | opcode::PUT_FULL_DATA | opcode::PUT_PARTIAL_DATA),
                param: 0,
                size: 6,
                mask: u64::MAX,
                corrupt: false,
                address,
                data,
            }) => match opcode {
                opcode::GET => return engine.read(memory, address),
                _ => engine.write(memory, address, &data)?,
            },
            Request::Access(_) => return Err(engine.locked().unwrap_or(Error::Unsupported)),
        }
        Ok([0; _])
    }

    fn check_plaintext(&mut self, request: &Request, line: Line) {
        let mut forget = |start: u64, bytes| {
            self.plaintexts.extract_if(start..start + bytes, |_, _| true).count();
        };
        match *request {
            Request::Command(Command::Revoke { subtree }) => {
                forget(subtree * SUBTREE_SPAN, SUBTREE_SPAN);
            }
            Request::Command(Command::Clear { page }) => forget(page * PAGE_BYTES, PAGE_BYTES),
            Request::Access(Message { opcode, address, data, .. }) if address & PROTECTED != 0 => {
                if opcode == opcode::GET {
                    let expected = self.plaintexts.get(&(address ^ PROTECTED)).copied();
                    assert_eq!(line, expected.unwrap_or([0; _]), "the plaintext at {address:#x}");
                    self.note(Event::Read { written: expected.is_some() });
                } else {
                    self.plaintexts.insert(address ^ PROTECTED, data);
                }
            }
            _ => {}
        }
    }

    /// Makes the reference's memory the RTL's, after a request that was cut short.
    fn adopt_memory(&mut self) {
        let written = self.rig.memory.written.drain(..).chain(self.memory.written.drain(..));
        for address in written.map(|address| address & !(LINE_BYTES - 1)).collect::<BTreeSet<_>>() {
            let line = self.rig.memory.dram.line(address);
            self.rig.memory.dram.write(address, &line);
            self.memory.dram.write(address, &line);
        }
    }
}
