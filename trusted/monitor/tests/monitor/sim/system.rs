//! The parts of firmware, kernel and runtime that tests need: traps, and the usual runs of calls.

use ringfort_attest::{Measurement, Measurer};
use ringfort_calls::{EnclaveCall, Error, Figure, HostCall, Registers, Stop, ZEROS};
use ringfort_mmu::Perm;
use ringfort_monitor::{Frame, Hart, Monitor, Owner, Trap, World};

use super::{Cpu, HARTS, KERNEL, LEAVES, MIB, MIDDLES, Machine, PAGE, RAM, ROOTS, V};
use super::{pte, signer, sv39};

/// A page of the kernel's for the arguments of calls.
pub const LIST: u64 = KERNEL.start + PAGE;
/// The first page that the host can give away.
pub const SPARE: u64 = KERNEL.end;
/// A 2 MiB page of the host's.
pub const HUGE: u64 = RAM + 2 * MIB;
/// The first page of the second subtree.
pub const FAR: u64 = RAM + 4 * MIB;

/// A test enclave's runtime is one page here, and its program one page of data.
pub const CODE: u64 = 0x1_0000;
pub const DATA: u64 = 0x2_0000;
/// Enclaves write this to private pages and to registers. Nobody else ever does.
pub const SECRET: u64 = 0x5ec2_e75e_c2e7_5ec2;

/// The bits of `PROT_*`.
pub const READ: u64 = 1;
pub const RW: u64 = 3;
pub const RX: u64 = 5;

pub const PC: usize = Registers::PC;
pub const A0: usize = Registers::A0;
pub const TIMER: u64 = 1 << 63 | 7;

pub struct Thread<'a, const GUARDED: bool> {
    pub hart: Hart<'a, Cpu<'a, GUARDED>>,
    pub registers: Registers,
}

impl<const GUARDED: bool> Thread<'_, GUARDED> {
    pub fn trap(&mut self, cause: u64, value: u64) {
        assert_eq!(self.hart.trap(&mut self.registers, cause, value), Trap::Handled);
    }

    pub fn ecall(&mut self, cause: u64, arguments: [u64; 8]) {
        self.registers.0[A0..A0 + 8].copy_from_slice(&arguments);
        self.trap(cause, 0);
    }

    pub fn answer(&self) -> Result<u64, Error> {
        Error::from_code(self.registers.0[A0]).map_or(Ok(self.registers.0[A0 + 1]), Err)
    }

    pub fn host(&mut self, call: HostCall) -> Result<u64, Error> {
        self.ecall(9, call.encode());
        self.answer()
    }

    pub fn enclave(&mut self, call: EnclaveCall) -> Result<u64, Error> {
        self.ecall(8, call.encode());
        self.answer()
    }

    pub fn run(&mut self, enclave: u64) -> Result<(), Error> {
        self.host(HostCall::Run { enclave }).map(drop)
    }

    pub fn stop(&self) -> Stop {
        Stop::decode(self.answer().unwrap()).unwrap()
    }
}

pub struct System<'a, const GUARDED: bool> {
    pub machine: &'a Machine,
    pub monitor: &'a Monitor<'a>,
    pub harts: [Thread<'a, GUARDED>; HARTS],
}

/// Runs `test` on a machine of 4 MiB whose harts are all guarded.
pub fn simulate<const GUARDED: bool, T>(test: impl FnOnce(&mut System<GUARDED>) -> T) -> T {
    simulate_on(&Machine::new(4 * MIB), test)
}

pub fn simulate_on<const GUARDED: bool, T>(
    machine: &Machine,
    test: impl FnOnce(&mut System<GUARDED>) -> T,
) -> T {
    let monitor = machine.boot::<GUARDED>(machine.board()).unwrap();
    let mut system = System::admit(machine, &monitor);
    if machine.nested {
        return test(&mut system);
    }
    // The first 2 MiB of addresses go through the first table of each part.
    system.set(ROOTS, pte(MIDDLES, V)).unwrap();
    system.set(MIDDLES, pte(LEAVES, V)).unwrap();
    for thread in &mut system.harts {
        thread.host(HostCall::Guard { satp: sv39(ROOTS) }).unwrap();
    }
    test(&mut system)
}

pub const fn room_address(room: u64) -> u64 {
    HUGE + room * 170 * PAGE
}

/// The measurement of one page of zeros, entered at its start.
pub fn measure(address: u64, perm: Perm) -> Measurement {
    let mut measurer = Measurer::new();
    measurer.page(address, perm, &[0; 4096]);
    measurer.finish(address)
}

/// The header of the test runtime, signed as `version`.
pub fn header(version: u8) -> Vec<u8> {
    signer().sign_runtime(version, measure(CODE, Perm::READ | Perm::EXEC), 0).to_vec()
}

impl<'a, const GUARDED: bool> System<'a, GUARDED> {
    pub fn admit(machine: &'a Machine, monitor: &'a Monitor<'a>) -> Self {
        let harts = std::array::from_fn(|hart| Thread {
            hart: monitor.admit(Cpu(machine, hart)).unwrap(),
            registers: Registers::default(),
        });
        Self { machine, monitor, harts }
    }

    pub fn host(&mut self, call: HostCall) -> Result<u64, Error> {
        self.harts[0].host(call)
    }

    pub fn in_enclave(&self, hart: usize) -> bool {
        self.machine.core(hart).world == Some(World::Enclave)
    }

    pub fn owner(&self, address: u64) -> Option<Owner> {
        self.monitor.owner(Frame::containing(address))
    }

    pub fn figure(&mut self, figure: Figure) -> u64 {
        self.host(HostCall::Query { figure: figure as u64 }).unwrap()
    }

    pub fn set(&mut self, slot: u64, value: u64) -> Result<u64, Error> {
        self.host(HostCall::SetEntry { slot, value })
    }

    pub fn write(&self, address: u64, words: impl IntoIterator<Item = u64>) {
        (address..).step_by(8).zip(words).for_each(|(at, word)| self.machine.poke(at, word));
    }

    pub fn write_bytes(&self, address: u64, bytes: &[u8]) {
        self.write(address, bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)));
    }

    pub fn donate(&mut self, pages: &[u64]) -> Result<u64, Error> {
        self.write(LIST, pages.iter().copied());
        self.host(HostCall::Donate { list: LIST, count: pages.len() as u64 })
    }

    pub fn donate_from(&mut self, first: u64, count: u64) {
        let pages: Vec<_> = (0..count).map(|index| first + index * PAGE).collect();
        for batch in pages.chunks(512) {
            self.donate(batch).unwrap();
        }
    }

    /// Lends one of three rooms, which lie in [`HUGE`].
    pub fn lend(&mut self, room: u64) -> Result<u64, Error> {
        self.host(HostCall::Lend { room: room_address(room) })
    }

    pub fn reclaim_all(&mut self) -> Vec<u64> {
        let mut pages = Vec::new();
        while let count @ 1.. = self.host(HostCall::Reclaim { list: LIST, count: 512 }).unwrap() {
            pages.extend((0..count).map(|index| self.machine.peek(LIST + index * 8)));
        }
        pages
    }

    /// Loads the test runtime, and a program of one page. It takes six secure pages.
    pub fn load(&mut self, limit: u64, address: u64, source: u64, perm: u64) -> u64 {
        let enclave = self.host(HostCall::Create { limit }).unwrap();
        self.host(HostCall::AddPage {
            enclave,
            address: CODE,
            source: ZEROS,
            perm: RX,
            program: 0,
        })
        .unwrap();
        self.host(HostCall::AddPage { enclave, address, source, perm, program: 1 }).unwrap();
        enclave
    }

    pub fn finish(&mut self, enclave: u64, header: &[u8]) -> Result<u64, Error> {
        self.write_bytes(LIST, header);
        let (runtime_entry, program_entry) = (CODE, DATA);
        self.host(HostCall::Finish { enclave, runtime_entry, program_entry, header: LIST })
    }

    pub fn launch(&mut self, limit: u64) -> u64 {
        let enclave = self.load(limit, DATA, ZEROS, RW);
        self.finish(enclave, &header(2)).unwrap();
        enclave
    }

    /// Gives the number of calls that it took.
    pub fn destroy(&mut self, enclave: u64) -> u64 {
        let mut calls = 1;
        while self.host(HostCall::Destroy { enclave }).unwrap() == 1 {
            calls += 1;
        }
        calls
    }

    /// Makes a stopped enclave of the six pages from `first`, and gives the one with its secret.
    pub fn victim(&mut self, first: u64) -> u64 {
        self.donate_from(first, 6);
        let enclave = self.launch(6);
        self.harts[0].run(enclave).unwrap();
        self.machine.store(0, DATA, SECRET).unwrap();
        self.harts[0].trap(TIMER, 0);
        let mut pages = (0..6).map(|index| first + index * PAGE);
        pages.find(|&page| self.machine.peek(page) == SECRET).unwrap()
    }

    /// Whether the host on `hart` can read the secret at `address`, or overwrite it in `page`.
    pub fn reaches(&self, hart: usize, address: u64, page: u64) -> bool {
        let read = self.machine.load(hart, address) == Ok(SECRET);
        let written = self.machine.store(hart, address, 1).is_ok() && self.machine.peek(page) == 1;
        read || written
    }
}
