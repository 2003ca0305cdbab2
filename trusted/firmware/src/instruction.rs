//! The instructions that `mstatus.TVM` traps, which the firmware performs for the host.

use ringfort_calls::Registers;

/// All but the two sources, and the bit that makes `sfence.vma` an `sinval.vma`.
const FENCE_MASK: u64 = 0xfa00_7fff;
const FENCE: u64 = 0x1200_0073;
/// The register's number, and the opcode.
const CSR_MASK: u64 = 0xfff0_007f;
const SATP: u64 = 0x1800_0073;

/// What a trapped instruction asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trapped {
    /// `sfence.vma`, or `sinval.vma`, which it may stand for.
    Fence {
        /// The virtual address, or `None` for all.
        address: Option<u64>,
        /// The address space, or `None` for all.
        asid: Option<u64>,
    },
    /// An access to `satp`.
    Satp {
        /// The register that gets the old value, unless that is `x0`.
        destination: Option<usize>,
        /// The new value, unless the instruction only reads.
        written: Option<u64>,
    },
}

impl Trapped {
    /// Decodes `instruction`, on a hart with these `registers` and this `satp`.
    #[inline]
    pub fn decode(instruction: u64, registers: &Registers, satp: u64) -> Option<Self> {
        let field = |shift: u32| Some((instruction >> shift & 31) as usize).filter(|&it| it != 0);
        let register = |shift| field(shift).map(|number| registers.0[number]);
        if instruction & FENCE_MASK == FENCE {
            return Some(Self::Fence { address: register(15), asid: register(20) });
        }
        if instruction & CSR_MASK != SATP {
            return None;
        }
        let is_immediate = instruction & 1 << 14 != 0;
        let operand = if is_immediate { field(15).map(|bits| bits as u64) } else { register(15) };
        let written = match instruction >> 12 & 3 {
            0 => return None,
            1 => Some(operand.unwrap_or(0)),
            2 => operand.map(|bits| satp | bits),
            _ => operand.map(|bits| satp & !bits),
        };
        Some(Self::Satp { destination: field(7), written })
    }
}
