//! The runtime's use of addresses that the program gives it.
//!
//! Each is checked against the program's mappings, as the hardware would check it, and its page is
//! added if it is missing. So a call cannot make the runtime fault, or reach the runtime's pages or
//! the host's. A peer may change a shared region between two reads, so nothing that the runtime
//! needs for its own safety may rest on their agreeing.

use ringfort_base::{PAGE_SIZE, Page, Perm};
use ringfort_requests::Errno;

use super::Memory;
use crate::machine::{read_words, write_words};
use crate::{Machine, Result, size};

impl<M: Machine> Memory<M> {
    /// Makes `len` bytes ready for `access` through the [`Machine`].
    pub fn open(&self, address: u64, len: u64, access: Perm) -> Result<()> {
        let Some(extent) = len.checked_sub(1) else { return Ok(()) };
        if self.regions.cover(address, len) {
            return Ok(());
        }
        let last = address.checked_add(extent).ok_or(Errno::FAULT)?;
        (address / PAGE_SIZE..=last / PAGE_SIZE).try_for_each(|page| self.touch(Page(page), access))
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.open(address, bytes.len() as u64, Perm::READ)?;
        self.machine.read(address, bytes);
        Ok(())
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.open(address, bytes.len() as u64, Perm::WRITE)?;
        self.machine.write(address, bytes);
        Ok(())
    }

    pub fn load<const N: usize>(&self, address: u64) -> Result<[u64; N]> {
        self.open(address, size_of::<[u64; N]>() as u64, Perm::READ)?;
        Ok(read_words(self.machine, address))
    }

    /// Gives zero, as most calls that fill a structure do.
    pub fn store<const N: usize>(&self, address: u64, words: [u64; N]) -> Result {
        self.open(address, size_of_val(&words) as u64, Perm::WRITE)?;
        write_words(self.machine, address, words);
        Ok(0)
    }

    /// As [`Self::store`], unless the address is null.
    pub fn offer<const N: usize>(&self, address: u64, words: [u64; N]) -> Result {
        if address == 0 { Ok(0) } else { self.store(address, words) }
    }

    /// The length of a string, if its zero is within `room` bytes.
    pub fn string_len(&self, address: u64, room: u64) -> Result<Option<u64>> {
        // An aligned block never reaches into a page that the string does not.
        const BLOCK: u64 = 128;
        let (mut block, mut len) = ([0; 128], 0);
        while len < room {
            let at = address.checked_add(len).ok_or(Errno::FAULT)?;
            let block = &mut block[..size((BLOCK - at % BLOCK).min(room - len))];
            self.read(at, block)?;
            if let Some(zero) = block.iter().position(|&byte| byte == 0) {
                return Ok(Some(len + zero as u64));
            }
            len += block.len() as u64;
        }
        Ok(None)
    }
}
