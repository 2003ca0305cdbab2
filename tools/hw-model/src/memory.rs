//! The memory behind the walker and the cache: 64-bit words, on a bus whose transfers are logged.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

/// The bytes of a word.
pub const WORD: u64 = 8;

/// One word that was asked of the bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// From this address.
    Read(u64),
    /// To this address, of this value.
    Write(u64, u64),
}

/// The bus refused a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BusError;

/// Sparse memory, which starts as zeros. Addresses are of bytes, and aligned to words.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    words: BTreeMap<u64, u64>,
    log: Vec<Transfer>,
    /// Reads of these addresses fail.
    pub unreadable: Range<u64>,
    /// Writes to these addresses fail.
    pub unwritable: Range<u64>,
}

impl Memory {
    /// Looks at a word without using the bus.
    pub fn peek(&self, address: u64) -> u64 {
        self.words.get(&address).copied().unwrap_or(0)
    }

    /// Changes a word without using the bus.
    pub fn poke(&mut self, address: u64, value: u64) {
        self.words.insert(address, value);
    }

    /// Reads a word over the bus.
    ///
    /// # Errors
    /// If it is [`Self::unreadable`].
    pub fn read(&mut self, address: u64) -> Result<u64, BusError> {
        self.log.push(Transfer::Read(address));
        if self.unreadable.contains(&address) { Err(BusError) } else { Ok(self.peek(address)) }
    }

    /// Writes a word over the bus.
    ///
    /// # Errors
    /// If it is [`Self::unwritable`].
    pub fn write(&mut self, address: u64, value: u64) -> Result<(), BusError> {
        self.log.push(Transfer::Write(address, value));
        if self.unwritable.contains(&address) {
            return Err(BusError);
        }
        self.poke(address, value);
        Ok(())
    }

    /// The transfers since the last call, oldest first.
    pub fn take_log(&mut self) -> Vec<Transfer> {
        mem::take(&mut self.log)
    }
}
