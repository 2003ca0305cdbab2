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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_decoded_as_the_assembler_encodes_it() {
        let mut registers = Registers(core::array::from_fn(|number| 0x100 + number as u64));
        registers.0[Registers::A0] = 0xf0;
        let access = |destination, written| Some(SatpAccess { destination, written });
        for (text, instruction, expected) in [
            ("csrr a1, satp", 0x1800_25f3, access(Some(11), None)),
            ("csrw satp, a0", 0x1805_1073, access(None, Some(0xf0))),
            ("csrw satp, zero", 0x1800_1073, access(None, Some(0))),
            ("csrrw t6, satp, t6", 0x180f_9ff3, access(Some(31), Some(0x11f))),
            ("csrs satp, a0", 0x1805_2073, access(None, Some(0xfc))),
            ("csrc satp, a0", 0x1805_3073, access(None, Some(0x0c))),
            ("csrwi satp, 10", 0x1805_5073, access(None, Some(10))),
            ("csrsi satp, 1", 0x1800_e073, access(None, Some(0x3d))),
            ("csrrci ra, satp, 0", 0x1800_70f3, access(Some(1), None)),
            ("csrw sepc, a0", 0x1415_1073, None),
            ("addi a0, a0, 0x180", 0x1805_0513, None),
            ("a reserved function", 0x1805_4073, None),
        ] {
            assert_eq!(SatpAccess::decode(instruction, &registers, 0x3c), expected, "{text}");
        }
    }
}
