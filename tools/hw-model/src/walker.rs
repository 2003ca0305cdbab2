//! An Sv39 walker (Privileged ISA 1.12, "Virtual Address Translation Process") with the check of
//! the Guarded Page Table.
//!
//! While [`GUARD`] is set, below machine mode:
//!
//! - translation is on;
//! - each of the host's tables lies in its level's part of the table area, and each of an enclave's
//!   lies outside the area;
//! - no leaf covers any of the area, but for the host's read-only ones under [`READABLE`].
//!
//! The walker never writes. Where an A or D bit would have to change, it raises a page fault.

use std::ops::Range;

use crate::memory::{Memory, WORD};

/// The bit of [`Register::Control`] that turns the check on.
pub const GUARD: u64 = 1;
/// The bit which says that user mode is an enclave.
pub const ENCLAVE: u64 = 2;
/// The bit that lets the host map the area read-only, as Linux must.
pub const READABLE: u64 = 4;

/// The mode field of a `satp` that selects Sv39.
pub const SV39: u64 = 8 << 60;

/// The bits of an entry.
pub mod pte {
    /// Valid.
    pub const V: u64 = 1;
    /// Readable.
    pub const R: u64 = 1 << 1;
    /// Writable.
    pub const W: u64 = 1 << 2;
    /// Executable.
    pub const X: u64 = 1 << 3;
    /// For user mode.
    pub const U: u64 = 1 << 4;
    /// Accessed.
    pub const A: u64 = 1 << 6;
    /// Dirty.
    pub const D: u64 = 1 << 7;

    /// The entry that names the page at `address`.
    pub const fn new(address: u64, flags: u64) -> u64 {
        address >> 12 << 10 | flags
    }
}

const PAGE: u64 = 4096;
const FRAMES: u64 = 1 << 44;

/// The bytes that an entry covers at `level`, which is 0 for a leaf table and 2 for a root.
pub const fn span(level: usize) -> u64 {
    PAGE << (9 * level)
}

/// A privilege mode, by its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Privilege {
    /// The host's programs, and enclaves.
    User = 0,
    /// The host's kernel.
    Supervisor = 1,
    /// The monitor.
    Machine = 3,
}

/// One of the walker's control registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// Bare or Sv39, with no address-space identifier.
    Satp,
    /// [`GUARD`], [`ENCLAVE`] and [`READABLE`].
    Control,
    /// One of four ascending addresses. Tables of level `n` lie between bounds `n` and `n + 1`.
    Bound(usize),
}

/// The instruction that used a register is illegal, and has changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Illegal;

/// What an address is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reading.
    Load = 0,
    /// Writing.
    Store = 1,
    /// Running.
    Fetch = 2,
}

/// An address to translate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// The virtual address.
    pub address: u64,
    /// Its use.
    pub access: Access,
    /// The effective mode, after `mstatus.MPRV`.
    pub privilege: Privilege,
    /// `mstatus.SUM`.
    pub sum: bool,
    /// `mstatus.MXR`.
    pub mxr: bool,
}

impl Request {
    /// A request with `SUM` and `MXR` clear.
    pub fn new(privilege: Privilege, access: Access, address: u64) -> Self {
        Self { address, access, privilege, sum: false, mxr: false }
    }
}

/// What a TLB may keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Translation {
    /// The physical address.
    pub address: u64,
    /// The leaf's level, or 0 if there was no walk.
    pub level: usize,
    /// The leaf's low byte, or 0 if there was no walk.
    pub flags: u8,
}

/// Why there is no translation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A page fault.
    Page = 1,
    /// An access fault: memory refused an entry, or an untranslated address has over 56 bits.
    Access = 2,
    /// The check failed. This trap is the monitor's.
    Guard = 3,
}

/// The walker of one hart. Its default is its state after a reset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Walker {
    satp: u64,
    control: u64,
    bounds: [u64; 4],
}

impl Walker {
    /// Reads a register.
    ///
    /// # Errors
    /// If it does not exist, or the mode is too low: only `satp` is the supervisor's.
    pub fn read(&self, privilege: Privilege, register: Register) -> Result<u64, Illegal> {
        match (register, privilege) {
            (Register::Satp, Privilege::Supervisor | Privilege::Machine) => Ok(self.satp),
            (Register::Control, Privilege::Machine) => Ok(self.control),
            (Register::Bound(n), Privilege::Machine) => self.bounds.get(n).copied().ok_or(Illegal),
            _ => Err(Illegal),
        }
    }

    /// Writes a register. A `satp` with a mode that the walker lacks is ignored, as the ISA says.
    ///
    /// # Errors
    /// As [`Self::read`], and if a guarded supervisor selects Bare.
    pub fn write(
        &mut self,
        privilege: Privilege,
        register: Register,
        value: u64,
    ) -> Result<(), Illegal> {
        self.read(privilege, register)?;
        match register {
            Register::Satp => match value >> 60 << 60 {
                0 if self.has(GUARD) && privilege != Privilege::Machine => return Err(Illegal),
                mode @ (0 | SV39) => self.satp = mode | (value % FRAMES),
                _ => {}
            },
            Register::Control => self.control = value & (GUARD | ENCLAVE | READABLE),
            Register::Bound(n) => self.bounds[n] = value / PAGE % FRAMES * PAGE,
        }
        Ok(())
    }

    /// Translates an address. A table that fails the check is not read.
    ///
    /// # Errors
    /// The first fault that the walk meets. At a leaf, a page fault comes before the check.
    pub fn translate(&self, request: Request, memory: &mut Memory) -> Result<Translation, Fault> {
        let Request { address, privilege, .. } = request;
        let is_guarded = self.has(GUARD) && privilege != Privilege::Machine;
        let is_enclave = self.has(ENCLAVE) && privilege == Privilege::User;
        if privilege == Privilege::Machine || self.satp & SV39 == 0 {
            require(!is_guarded, Fault::Guard)?;
            require(address < FRAMES * PAGE, Fault::Access)?;
            return Ok(Translation { address, level: 0, flags: 0 });
        }
        require(matches!(address.cast_signed() >> 38, 0 | -1), Fault::Page)?;

        let area = self.bounds[0]..self.bounds[3];
        let mut table = self.satp % FRAMES * PAGE;
        for level in (0..3).rev() {
            let part = self.bounds[level]..self.bounds[level + 1];
            let is_placed = if is_enclave { !area.contains(&table) } else { part.contains(&table) };
            require(is_placed || !is_guarded, Fault::Guard)?;

            let slot = table + address / span(level) % 512 * WORD;
            let entry = memory.read(slot).map_err(|_| Fault::Access)?;
            let is_reserved = entry >> 54 != 0 || entry & (pte::R | pte::W) == pte::W;
            require(entry & pte::V != 0 && !is_reserved, Fault::Page)?;
            let target = (entry >> 10) * PAGE;
            if entry & (pte::R | pte::X) == 0 {
                require(entry & (pte::U | pte::A | pte::D) == 0, Fault::Page)?;
                table = target;
                continue;
            }

            require(permits(entry, request) && target.is_multiple_of(span(level)), Fault::Page)?;
            let is_excused = self.has(READABLE) && !is_enclave && entry & pte::W == 0;
            let is_clear = !overlap(&(target..target + span(level)), &area);
            require(is_clear || is_excused || !is_guarded, Fault::Guard)?;
            let address = target + address % span(level);
            return Ok(Translation { address, level, flags: entry as u8 });
        }
        Err(Fault::Page)
    }

    fn has(&self, bit: u64) -> bool {
        self.control & bit != 0
    }
}

fn permits(leaf: u64, request: Request) -> bool {
    let has = |bits| leaf & bits == bits;
    let suits_mode = match request.privilege {
        Privilege::User => has(pte::U),
        _ => !has(pte::U) || request.sum && request.access != Access::Fetch,
    };
    let suits_access = match request.access {
        Access::Load => has(pte::R) || request.mxr && has(pte::X),
        Access::Store => has(pte::W | pte::D),
        Access::Fetch => has(pte::X),
    };
    suits_mode && suits_access && has(pte::A)
}

fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

fn require(condition: bool, fault: Fault) -> Result<(), Fault> {
    if condition { Ok(()) } else { Err(fault) }
}
