//! A nested host's loads and stores of the PLIC's registers, which the G-stage traps.

use ringfort_boot::layout::PLIC;

/// An access to a whole register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlicAccess {
    /// Whether it is `sw` and not `lw`.
    pub is_store: bool,
    /// The number of the register that is stored or loaded. It may be `x0`.
    pub register: usize,
    /// The bytes of the instruction.
    pub len: u64,
}

impl PlicAccess {
    /// Decodes `instruction`, if `address` is that of one of the PLIC's registers.
    pub fn decode(instruction: u64, address: u64) -> Option<Self> {
        let field = |shift: u32| (instruction >> shift & 31) as usize;
        let (is_store, register, len) = match (instruction & 0x707f, instruction & 0xe003) {
            (0x2003, _) => (false, field(7), 4),
            (0x2023, _) => (true, field(20), 4),
            (_, kind @ (0x4000 | 0xc000)) => (kind == 0xc000, 8 + field(2) % 8, 2),
            _ => return None,
        };
        let is_register = PLIC.contains(&address) && address.is_multiple_of(4);
        is_register.then_some(Self { is_store, register, len })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loads_and_stores_of_words_are_decoded() {
        let access = |is_store, register, len| Some(PlicAccess { is_store, register, len });
        for (text, instruction, expected) in [
            ("lw t6, 4(a0)", 0x0045_2f83, access(false, 31, 4)),
            ("sw zero, 0(a0)", 0x0005_2023, access(true, 0, 4)),
            ("sw s2, 0(a0)", 0x0125_2023, access(true, 18, 4)),
            ("c.lw a5, 4(a0)", 0xffff_415c, access(false, 15, 2)),
            ("c.sw s0, 0(a1)", 0xc180, access(true, 8, 2)),
            ("ld a0, 0(a0)", 0x0005_3503, None),
            ("sb a1, 0(a0)", 0x00b5_0023, None),
            ("c.ld a0, 0(a0)", 0x6108, None),
            ("amoswap.w a0, a1, (a0)", 0x08b5_252f, None),
            ("what could not be fetched", 0, None),
        ] {
            assert_eq!(PlicAccess::decode(instruction, PLIC.start), expected, "{text}");
        }
    }

    #[test]
    fn only_the_plics_own_registers_are_reached() {
        let reaches = |address| PlicAccess::decode(0x415c, address).is_some();
        assert_eq!([PLIC.start, PLIC.end - 4].map(reaches), [true; 2]);
        assert_eq!([PLIC.start - 4, PLIC.end - 2, PLIC.end, 1 << 31].map(reaches), [false; 4]);
    }
}
