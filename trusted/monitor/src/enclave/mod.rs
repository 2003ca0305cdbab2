//! Enclaves. Each is a record in a secure page, and the tables and pages that hang from it, so
//! only memory limits their number.
//!
//! An enclave is on at most one hart at a time: the one with its [`Lease`]. That hart flushes when
//! the enclave leaves, so a change to an enclave's tables never needs a shootdown. The tables
//! that copies share are their template's, and never change.

mod evidence;
mod exchange;
mod fork;
mod life;
mod mappings;
mod regions;
mod running;
mod slots;
mod space;
mod ways;

pub use exchange::Step;
use ringfort_calls::Error;
pub use running::Next;

use crate::sv39::WORD;
use crate::{Frame, Monitor, Owner, Platform};

/// An id is a serial number above this many bits, which index the record's page.
pub const INDEX_BITS: u32 = 24;

/// The record and the serial number that an id claims.
#[inline]
fn parts(monitor: &Monitor, id: u64) -> (Frame, u64) {
    (Frame(monitor.owners.first.0 + id % (1 << INDEX_BITS)), id >> INDEX_BITS)
}

/// The sole right to run or change one enclave.
pub struct Lease<'a> {
    monitor: &'a Monitor<'a>,
    record: Frame,
    serial: u64,
}

impl<'a> Lease<'a> {
    /// Never waits.
    #[inline]
    pub fn take(monitor: &'a Monitor, id: u64) -> Result<Self, Error> {
        let (record, serial) = parts(monitor, id);
        let [idle, busy] = [false, true].map(|busy| Owner::Record { serial, busy });
        match monitor.owners.exchange(record, idle, busy) {
            Ok(()) => Ok(Self { monitor, record, serial }),
            Err(found) if found == Some(busy) => Err(Error::Busy),
            Err(_) => Err(Error::NoSuchEnclave),
        }
    }

    pub fn id(&self) -> u64 {
        self.serial << INDEX_BITS | (self.record.0 - self.monitor.owners.first.0)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let [idle, busy] = [false, true].map(|busy| Owner::Record { serial: self.serial, busy });
        // It fails, rightly, if the enclave was destroyed under this lease.
        let _ = self.monitor.owners.exchange(self.record, busy, idle);
    }
}

/// Where each part of a record starts, in words. A new record is all zeros.
#[derive(Clone, Copy)]
enum Field {
    Stage = 0,
    /// The frame of the root table.
    Root = 1,
    /// The secure pages that it holds or borrows, and the most that it may.
    Pages = 2,
    Limit = 3,
    HandlerEntry = 4,
    HandlerStack = 5,
    /// The upcalls that it has not returned from.
    Depth = 6,
    Id = 7,
    RuntimeMeasurer = 8,
    ProgramMeasurer = 16,
    /// A copy's template: its id, which is never zero, and the frame of its root.
    Template = 24,
    TemplateRoot = 25,
    /// A template's copies.
    Copies = 26,
    /// The address of the slot or queue that it sleeps on, or zero.
    Asleep = 27,
    /// Whether the `ecall` at its `pc` has already sent its message.
    Begun = 28,
    /// The id of the caller that it must answer, or zero, and the address of that call's slot.
    Serving = 29,
    ServedSlot = 30,
    /// The complement of a stop that came in another's run, which its own next run gives.
    KeptStop = 31,
    Identity = 32,
    /// The ways of the cache that it has locked, or zero.
    Ways = 55,
    /// The head of the calls that wait for it.
    Queue = 56,
    Registers = 64,
    Float = 96,
    Slots = 160,
}

/// An enclave goes from `Loading` or `Filling` to `Runnable`, or from `Loading` to `Template`, and
/// from any stage to `Ended`. A `Port` is a record that stands for the host, and never runs.
#[derive(Clone, Copy)]
enum Stage {
    Loading = 0,
    Runnable = 1,
    Ended = 2,
    Template = 3,
    Filling = 4,
    Port = 5,
}

/// An enclave, for as long as its lease is held.
pub struct Enclave<'a, P> {
    monitor: &'a Monitor<'a>,
    platform: &'a P,
    record: Frame,
}

impl<'a, P: Platform> Enclave<'a, P> {
    #[inline]
    pub fn new(lease: &'a Lease, platform: &'a P) -> Self {
        Self { monitor: lease.monitor, platform, record: lease.record }
    }

    /// The owner of its tables and data.
    fn owner(&self) -> Owner {
        Owner::Enclave { record: self.record }
    }

    fn owns(&self, frame: Frame) -> bool {
        self.monitor.owners.get(frame) == Some(self.owner())
    }

    fn require(&self, stage: Stage) -> Result<(), Error> {
        (self.get(Field::Stage) == stage as u64).then_some(()).ok_or(Error::WrongStage)
    }

    /// Whoever then finds the stage under the switchboard also finds all that came before it.
    fn advance(&self, stage: Stage) {
        let _switchboard = self.monitor.switchboard.lock();
        self.set(Field::Stage, stage as u64);
    }

    fn get(&self, field: Field) -> u64 {
        self.platform.load(self.address(field))
    }

    fn set(&self, field: Field, value: u64) {
        self.platform.store(self.address(field), value);
    }

    fn load(&self, field: Field, words: &mut [u64]) {
        self.platform.load_all(self.address(field), words);
    }

    fn store(&self, field: Field, words: &[u64]) {
        self.platform.store_all(self.address(field), words);
    }

    fn set_bytes(&self, field: Field, bytes: &[u8]) {
        for (word, index) in to_words(bytes).zip(0..) {
            self.platform.store(self.address(field) + index * WORD, word);
        }
    }

    fn get_bytes<const N: usize>(&self, field: Field) -> [u8; N] {
        to_bytes(|index| self.platform.load(self.address(field) + index * WORD))
    }

    fn address(&self, field: Field) -> u64 {
        self.record.address() | (field as u64 * WORD)
    }
}

/// Asks for each word once, by its index.
fn to_bytes<const N: usize>(word: impl Fn(u64) -> u64) -> [u8; N] {
    let mut bytes = [0; N];
    for (chunk, index) in bytes.chunks_mut(size_of::<u64>()).zip(0..) {
        chunk.copy_from_slice(&word(index).to_le_bytes()[..chunk.len()]);
    }
    bytes
}

/// Pads the last word with zeros.
fn to_words(bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> {
    let word = |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    bytes.chunks(size_of::<u64>()).map(word)
}
