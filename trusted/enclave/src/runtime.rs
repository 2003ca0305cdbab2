//! The state of one program, and the router of its traps.

use ringfort_base::{Page, Perm};
use ringfort_calls::{Registers, Upcall};
use ringfort_requests::layout::MANIFEST;
use ringfort_requests::{Ending, Errno, Fault, Manifest};

use crate::calls::{Clocks, Signals};
use crate::descriptors::Descriptors;
use crate::host::Host;
use crate::machine::read_words;
use crate::memory::Memory;
use crate::{Machine, storage};

/// Values of `mcause`.
const SYSTEM_CALL: u64 = 8;
const FETCH_FAULT: u64 = 12;
const LOAD_FAULT: u64 = 13;
const STORE_FAULT: u64 = 15;

/// Linux, as far as one program can tell.
pub struct Runtime<M: Machine> {
    pub(crate) machine: M,
    pub(crate) host: Host<M>,
    /// The file system server, if the program is bound to one.
    pub(crate) server: Option<u64>,
    pub(crate) memory: Memory<M>,
    pub(crate) descriptors: Descriptors,
    pub(crate) signals: Signals,
    pub(crate) clocks: Clocks,
    pub(crate) umask: u64,
    pub(crate) user: u64,
    pub(crate) group: u64,
}

impl<M: Machine> Runtime<M> {
    /// Takes over the program that was loaded. All that it learns of it comes from measured pages.
    ///
    /// It is apart from [`Self::start`] so that the value never moves: each copy would take a page
    /// of stack in every enclave.
    #[inline(never)]
    pub fn new(machine: M) -> Self {
        let manifest = manifest(machine);
        Self {
            machine,
            host: Host(machine),
            server: manifest.storage.map(|binding| storage::connect(Host(machine), &binding)),
            memory: Memory::new(machine, &manifest),
            descriptors: Descriptors::new(),
            signals: Signals::new(),
            clocks: Clocks::default(),
            umask: 0o022,
            user: 0,
            group: 0,
        }
    }

    /// Gives the program its stack, and the `registers` to start with at `entry`.
    #[inline(never)]
    pub fn start(&mut self, entry: u64, registers: &mut Registers) {
        let stack = self.fill_stack(&manifest(self.machine), entry);
        *registers = Registers::default();
        registers.0[Registers::PC] = entry;
        registers.0[Registers::SP] =
            stack.unwrap_or_else(|_| self.machine.end(Ending::RuntimeFailed));
    }

    /// Serves a trap, and leaves the registers with which the program goes on.
    pub fn handle(&mut self, upcall: &mut Upcall) {
        let access = match upcall.cause {
            SYSTEM_CALL => {
                let registers = &mut upcall.registers;
                let [arguments @ .., _, number] = registers.arguments();
                registers.0[Registers::A0] =
                    self.call(number, &arguments).unwrap_or_else(Errno::negated);
                registers.0[Registers::PC] = registers.0[Registers::PC].wrapping_add(4);
                return;
            }
            FETCH_FAULT => Some(Perm::EXEC),
            LOAD_FAULT => Some(Perm::READ),
            STORE_FAULT => Some(Perm::WRITE),
            _ => None,
        };
        let page = Page::containing(upcall.value);
        if access.is_none_or(|access| self.memory.touch(page, access).is_err()) {
            self.machine.end(Ending::Faulted(Fault::new(upcall.cause)));
        }
    }
}

fn manifest(machine: impl Machine) -> Manifest {
    let manifest = Manifest::from_words(&read_words(machine, MANIFEST));
    manifest.unwrap_or_else(|| machine.end(Ending::RuntimeFailed))
}
