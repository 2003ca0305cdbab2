//! The host's instructions on `satp`, which `mstatus.TVM` traps.

use ringfort_calls::Registers;

/// The register's number and the opcode, and their values.
const MASK: u64 = 0xfff0_007f;
const SATP: u64 = 0x1800_0073;

/// What an instruction does with `satp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SatpAccess {
    /// The register that gets the old value, unless that is `x0`.
    pub destination: Option<usize>,
    /// The new value, unless the instruction only reads.
    pub written: Option<u64>,
}

impl SatpAccess {
    /// Decodes `instruction`, on a hart with these `registers` and this `satp`.
    #[inline]
    pub fn decode(instruction: u64, registers: &Registers, satp: u64) -> Option<Self> {
        if instruction & MASK != SATP {
            return None;
        }
        let field = |shift: u32| Some((instruction >> shift & 31) as usize).filter(|&it| it != 0);
        let is_immediate = instruction & 1 << 14 != 0;
        let operand = field(15).map(|it| if is_immediate { it as u64 } else { registers.0[it] });
        let written = match instruction >> 12 & 3 {
            0 => return None,
            1 => Some(operand.unwrap_or(0)),
            2 => operand.map(|bits| satp | bits),
            _ => operand.map(|bits| satp & !bits),
        };
        Some(Self { destination: field(7), written })
    }
}
