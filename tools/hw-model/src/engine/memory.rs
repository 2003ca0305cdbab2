//! The memory behind the engine, which an attacker can read and change.

use std::collections::HashMap;

use super::{LINE_BYTES, Line};

/// Physical memory. No access of the engine's crosses the end of a line.
pub trait Memory {
    /// Copies bytes in.
    fn read(&mut self, address: u64, to: &mut [u8]);
    /// Copies bytes out.
    fn write(&mut self, address: u64, from: &[u8]);
}

/// A sparse memory. What was never written is rubbish, as after power-on, and not zeros.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dram(HashMap<u64, Line>);

impl Dram {
    /// The line that holds this address.
    pub fn line(&self, address: u64) -> Line {
        let number = address / LINE_BYTES;
        self.0.get(&number).copied().unwrap_or_else(|| rubbish(number))
    }
}

impl Memory for Dram {
    fn read(&mut self, address: u64, to: &mut [u8]) {
        to.copy_from_slice(&self.line(address)[offset(address)..][..to.len()]);
    }

    fn write(&mut self, address: u64, from: &[u8]) {
        let number = address / LINE_BYTES;
        let line = self.0.entry(number).or_insert_with(|| rubbish(number));
        line[offset(address)..][..from.len()].copy_from_slice(from);
    }
}

fn offset(address: u64) -> usize {
    (address % LINE_BYTES) as usize
}

fn rubbish(number: u64) -> Line {
    std::array::from_fn(|byte| (number as u8 ^ 0xa5).wrapping_add(byte as u8).wrapping_mul(151))
}
