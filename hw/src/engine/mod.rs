//! Drives the tree engine: a core and a cache on one side, and a memory on the other. Each holds
//! the engine to TileLink's rules, and fails the run if it breaks one or hangs.

mod memory;

use anyhow::Result;
use fastrand::Rng;
use ringfort_hw_model::engine::{Command, Error, Keys, Line, Registers};

pub use self::memory::{MemorySide, Timing};
use crate::{Design, Sim, ports};

/// TileLink's opcodes.
pub mod opcode {
    /// Writes every byte of its size.
    pub const PUT_FULL_DATA: u8 = 0;
    /// Writes the bytes of its mask.
    pub const PUT_PARTIAL_DATA: u8 = 1;
    /// An atomic sum, least or most, which is beyond TileLink-UL.
    pub const ARITHMETIC_DATA: u8 = 2;
    /// An atomic operation on bits, likewise.
    pub const LOGICAL_DATA: u8 = 3;
    /// Reads.
    pub const GET: u8 = 4;
    /// A hint, which is beyond TileLink-UL too.
    pub const INTENT: u8 = 5;

    const ACCESS_ACK: u8 = 0;
    pub(super) const ACCESS_ACK_DATA: u8 = 1;
    const HINT_ACK: u8 = 2;

    /// What answers a message on channel D. An acquire's own answer would need a channel E.
    pub(super) fn answer(request: u8) -> u8 {
        match request {
            GET | ARITHMETIC_DATA | LOGICAL_DATA => ACCESS_ACK_DATA,
            INTENT => HINT_ACK,
            _ => ACCESS_ACK,
        }
    }
}

/// Far more than the longest request, which renews every level of both trees.
const PATIENCE: u64 = 200_000;

ports!(struct Pins {
    keys_i, locked_o, status_o,
    cmd_valid_i, cmd_ready_o, cmd_opcode_i, cmd_number_i, cmd_address_i, rsp_valid_o, rsp_ready_i,
    csr_we_i, csr_select_i, csr_wdata_i, csr_rdata_o, machine_i, virtual_page_i, protect_o,
    cpu_a_valid_i, cpu_a_ready_o, cpu_a_opcode_i, cpu_a_param_i, cpu_a_size_i, cpu_a_source_i,
    cpu_a_address_i, cpu_a_mask_i, cpu_a_data_i, cpu_a_corrupt_i,
    cpu_d_valid_o, cpu_d_ready_i, cpu_d_opcode_o, cpu_d_param_o, cpu_d_size_o, cpu_d_source_o,
    cpu_d_denied_o, cpu_d_data_o, cpu_d_corrupt_o,
});

/// The whole engine.
pub fn design() -> Design {
    Design::new("engine", "rf_engine")
}

/// A message on channel A.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields are TileLink's")]
pub struct Message {
    pub opcode: u8,
    pub param: u8,
    pub size: u8,
    pub address: u64,
    pub mask: u64,
    pub data: Line,
    pub corrupt: bool,
}

impl Message {
    /// Reads a line.
    pub fn get(address: u64) -> Self {
        Self { opcode: opcode::GET, ..Self::put(address, [0xee; _]) }
    }

    /// Writes a line.
    pub fn put(address: u64, data: Line) -> Self {
        let opcode = opcode::PUT_FULL_DATA;
        Self { opcode, param: 0, size: 6, address, mask: u64::MAX, data, corrupt: false }
    }
}

/// Anything that the engine answers.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// On the port for commands.
    Command(Command),
    /// On the bus.
    Access(Message),
}

/// The data of a read, or zeros.
pub type Response = Result<Line, Error>;

/// A simulated engine with what surrounds it.
pub struct Rig {
    sim: Sim,
    pins: Pins,
    rng: Rng,
    /// The far side.
    pub memory: MemorySide,
    /// The chance, in 256, that the core is not ready for a response in a cycle, and that another
    /// request is pressed on the engine while it is busy.
    pub stalls: u8,
    /// The cycles in which a response had to wait.
    pub responses_stalled: u64,
    /// The cycles in which the engine held a request off.
    pub requests_stalled: u64,
}

impl Rig {
    /// An engine that has just left reset, between a prompt core and a prompt memory.
    pub fn new(design: &Design, keys: Keys) -> Result<Self> {
        let sim = design.simulate()?;
        let (pins, memory) = (Pins::of(&sim), MemorySide::new(&sim));
        let rng = Rng::with_seed(1);
        let mut rig =
            Self { sim, pins, rng, memory, stalls: 0, responses_stalled: 0, requests_stalled: 0 };
        rig.reset(keys);
        Ok(rig)
    }

    /// Resets the engine and both buses. The memory keeps its contents.
    pub fn reset(&mut self, keys: Keys) {
        self.sim.set(self.pins.cmd_valid_i, false);
        self.sim.set(self.pins.cpu_a_valid_i, false);
        self.sim.set_bytes(self.pins.keys_i, &[keys.cipher, keys.mac].concat());
        self.memory.reset(&mut self.sim);
        self.sim.reset();
    }

    /// Runs a command.
    pub fn command(&mut self, command: Command) -> Result<(), Error> {
        self.request(&Request::Command(command)).map(drop)
    }

    /// Reads a line.
    pub fn read(&mut self, address: u64) -> Response {
        self.request(&Request::Access(Message::get(address)))
    }

    /// Writes a line.
    pub fn write(&mut self, address: u64, line: Line) -> Result<(), Error> {
        self.request(&Request::Access(Message::put(address, line))).map(drop)
    }

    /// Runs a request to its end.
    pub fn request(&mut self, request: &Request) -> Response {
        let response = self.request_within(request, PATIENCE);
        response.unwrap_or_else(|| panic!("the engine hangs on {request:x?}"))
    }

    /// Runs a request for at most so many cycles. If it has not ended, only a reset may follow.
    pub fn request_within(&mut self, request: &Request, cycles: u64) -> Option<Response> {
        let pins = self.pins;
        let (valid, ready, other_valid) = match request {
            Request::Command(_) => (pins.rsp_valid_o, pins.rsp_ready_i, pins.cpu_d_valid_o),
            Request::Access(_) => (pins.cpu_d_valid_o, pins.cpu_d_ready_i, pins.rsp_valid_o),
        };
        let source = self.rng.u8(..16);
        self.offer(request, source);
        let pressing = self.press();
        self.sim.set(ready, false);

        let mut answer = None;
        for _ in 0..cycles {
            self.memory.cycle(&mut self.sim);
            assert!(!self.sim.is_high(other_valid), "a response on the wrong port");
            if pressing {
                assert!(!self.sim.is_high(pins.cpu_a_ready_o), "a second access is taken");
                assert!(!self.sim.is_high(pins.cmd_ready_o), "a second command is taken");
                self.requests_stalled += 1;
            }
            if self.sim.is_high(valid) {
                let response = self.response(request, source);
                assert_eq!(*answer.get_or_insert(response), response, "a response changes");
                assert!(self.memory.is_quiet(), "a response comes before its transfers end");
                if self.rng.u8(..) >= self.stalls {
                    self.sim.set(ready, true);
                    self.sim.tick();
                    self.sim.set(pins.cmd_valid_i, false);
                    self.sim.set(pins.cpu_a_valid_i, false);
                    return answer;
                }
                self.responses_stalled += 1;
            } else {
                assert!(answer.is_none(), "a response is withdrawn");
                assert!(self.sim.bytes(pins.cpu_d_data_o) == [0; 64], "data shows too early");
            }
            self.sim.tick();
        }
        None
    }

    /// Writes a mode or hole register, and gives what it then reads as.
    pub fn write_register(&mut self, number: u8, value: u64) -> u64 {
        self.sim.set(self.pins.csr_select_i, number);
        self.sim.set(self.pins.csr_wdata_i, value);
        self.sim.set(self.pins.csr_we_i, true);
        self.sim.tick();
        self.sim.set(self.pins.csr_we_i, false);
        self.sim.set(self.pins.csr_wdata_i, !value);
        self.sim.get(self.pins.csr_rdata_o)
    }

    /// Writes all three.
    pub fn set_registers(&mut self, registers: Registers) {
        let values = [registers.mode as u64, registers.hole_start, registers.hole_size];
        for (number, value) in (0..).zip(values) {
            let kept = if number == 0 { value } else { value & !0xfff };
            assert_eq!(self.write_register(number, value), kept, "register {number}");
        }
    }

    /// What the hart is told as it translates an address.
    pub fn protects(&mut self, machine: bool, virtual_address: u64) -> bool {
        self.sim.set(self.pins.machine_i, machine);
        self.sim.set(self.pins.virtual_page_i, virtual_address >> 12);
        self.sim.is_high(self.pins.protect_o)
    }

    /// Whether the engine says that it is locked.
    pub fn is_locked(&mut self) -> bool {
        self.sim.is_high(self.pins.locked_o)
    }

    /// How often the clock has ticked. A request takes from the cycle in which it is offered to
    /// that in which its response is taken, both included.
    pub fn cycles(&self) -> u64 {
        self.sim.cycles()
    }

    /// An idle engine takes a request at once.
    fn offer(&mut self, request: &Request, source: u8) {
        let Self { sim, pins, .. } = self;
        let ready = match *request {
            Request::Command(command) => {
                let (opcode, number, address) = command.encode();
                sim.set(pins.cmd_opcode_i, opcode);
                sim.set(pins.cmd_number_i, number);
                sim.set(pins.cmd_address_i, address);
                sim.set(pins.cmd_valid_i, true);
                sim.set(pins.cpu_a_valid_i, self.rng.u8(..) < self.stalls);
                assert!(!sim.is_high(pins.cpu_a_ready_o), "an access is taken with a command");
                pins.cmd_ready_o
            }
            Request::Access(message) => {
                sim.set(pins.cpu_a_opcode_i, message.opcode);
                sim.set(pins.cpu_a_param_i, message.param);
                sim.set(pins.cpu_a_size_i, message.size);
                sim.set(pins.cpu_a_source_i, source);
                sim.set(pins.cpu_a_address_i, message.address);
                sim.set(pins.cpu_a_mask_i, message.mask);
                sim.set_bytes(pins.cpu_a_data_i, &message.data);
                sim.set(pins.cpu_a_corrupt_i, message.corrupt);
                sim.set(pins.cpu_a_valid_i, true);
                pins.cpu_a_ready_o
            }
        };
        assert!(sim.is_high(ready), "an idle engine is not ready");
        sim.tick();
    }

    /// Replaces the request that was taken with noise, which may claim to be the next.
    fn press(&mut self) -> bool {
        let Self { sim, pins, rng, .. } = self;
        for port in [pins.cmd_number_i, pins.cmd_address_i, pins.cpu_a_address_i] {
            sim.set(port, rng.u64(..));
        }
        for port in [pins.cmd_opcode_i, pins.cpu_a_opcode_i, pins.cpu_a_size_i, pins.cpu_a_source_i]
        {
            sim.set(port, rng.u8(..8));
        }
        sim.set_bytes(pins.cpu_a_data_i, &[rng.u8(..); 64]);
        let [command, access] = [(); 2].map(|()| rng.u8(..) < self.stalls);
        sim.set(pins.cmd_valid_i, command);
        sim.set(pins.cpu_a_valid_i, access);
        command || access
    }

    fn response(&mut self, request: &Request, source: u8) -> Response {
        let Self { sim, pins, .. } = self;
        let status = sim.get(pins.status_o);
        let error = Error::ALL.into_iter().find(|&error| error as u64 == status);
        assert_eq!(error.is_some(), status != 0, "status {status} is unknown");

        let mut has_data = false;
        if let Request::Access(message) = request {
            let (answer, denied) = (opcode::answer(message.opcode), error.is_some());
            let carries_data = answer == opcode::ACCESS_ACK_DATA;
            let expected = [
                (pins.cpu_d_opcode_o, answer),
                (pins.cpu_d_param_o, 0),
                (pins.cpu_d_size_o, message.size),
                (pins.cpu_d_source_o, source),
                (pins.cpu_d_denied_o, denied.into()),
                (pins.cpu_d_corrupt_o, (denied && carries_data).into()),
            ];
            for (port, value) in expected {
                assert_eq!(sim.get(port), value.into(), "channel D's {port:?} for {message:x?}");
            }
            has_data = carries_data && !denied;
        }
        let data = sim.bytes(pins.cpu_d_data_o).try_into().expect("the bus is a line wide");
        assert!(has_data || data == [0; 64], "data shows in a response that has none");
        error.map_or(Ok(data), Err)
    }
}
