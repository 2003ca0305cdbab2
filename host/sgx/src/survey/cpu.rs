//! Reads SGX's leaves of `CPUID` (SDM volume 3D, "Intel SGX Resource Enumeration Leaves").

use std::arch::x86_64::CpuidResult;

use ringfort_base::Pages;

use crate::Cpu;

const FEATURES: u32 = 1;
const MORE_FEATURES: u32 = 7;
const SGX: u32 = 0x12;
const EXTENDED: u32 = 0x8000_0000;
const BRAND: [u32; 3] = [EXTENDED + 2, EXTENDED + 3, EXTENDED + 4];

/// The subleaves that can describe a section of EPC. Linux reads as many.
const SECTIONS: std::ops::Range<u32> = 2..10;

pub fn read(cpuid: impl Fn(u32, u32) -> CpuidResult) -> Cpu {
    // Past its last leaf, a processor repeats that one.
    let leaf = |leaf: u32, subleaf| {
        let exists = leaf <= cpuid(leaf & EXTENDED, 0).eax;
        if exists { cpuid(leaf, subleaf) } else { CpuidResult { eax: 0, ebx: 0, ecx: 0, edx: 0 } }
    };
    let words = BRAND.map(|part| leaf(part, 0)).map(|it| [it.eax, it.ebx, it.ecx, it.edx]);
    let name = words.into_iter().flatten().flat_map(u32::to_le_bytes);
    let name: String = name.take_while(|&byte| byte != 0).map(char::from).collect();

    let (features, versions) = (leaf(MORE_FEATURES, 0), leaf(SGX, 0).eax);
    let has_sgx = bit(features.ebx, 2);
    let version = [0, 1].into_iter().take_while(|&number| bit(versions, number)).count() as u8;
    let sections = SECTIONS.map(|number| leaf(SGX, number));
    let sections = sections.take_while(|section| has_sgx && section.eax & 0xf == 1);
    Cpu {
        name: name.trim().into(),
        is_virtual: bit(leaf(FEATURES, 0).ecx, 31),
        sgx: has_sgx.then_some(version),
        launch_control: bit(features.ecx, 30),
        epc: Pages(sections.map(pages_of).sum()),
    }
}

/// Bits 12 to 31 of the size are in place in `ECX`, and bits 32 to 51 at the bottom of `EDX`.
fn pages_of(section: CpuidResult) -> u64 {
    u64::from(section.edx & 0xf_ffff) << 20 | u64::from(section.ecx >> 12)
}

fn bit(register: u32, number: u32) -> bool {
    register >> number & 1 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A processor with two sections of EPC, of 4 GiB + 8 MiB and of 93.5 MiB.
    fn processor(last_leaf: u32, versions: u32) -> Cpu {
        read(|leaf, subleaf| {
            let [eax, ebx, ecx, edx] = match (leaf, subleaf) {
                (0, _) => [last_leaf, 0, 0, 0],
                (7, 0) => [0, 0x4, 0x4000_0000, 0],
                (0x12, 0) => [versions, 1, 0, 0x381f],
                (0x12, 2) => [0x7020_0001, 0, 0x0080_0002, 1],
                (0x12, 3) => [0x7020_0001, 0x20, 0x05d8_0001, 0],
                (0x12, 5) => [1; 4],
                (0x8000_0000, _) => [0x8000_0008, 0, 0, 0],
                (0x8000_0002, _) => [*b"  Xe", *b"on 6", [0; 4], *b"junk"].map(u32::from_le_bytes),
                _ => [0; 4],
            };
            CpuidResult { eax, ebx, ecx, edx }
        })
    }

    #[test]
    fn the_sections_are_summed_up_to_the_first_that_is_invalid() {
        let epc = Pages::mib(4096 + 8 + 93) + Pages(128);
        let name = "Xeon 6".into();
        let expected = Cpu { name, is_virtual: false, sgx: Some(2), launch_control: true, epc };
        assert_eq!(processor(0x1b, 0x403), expected);
    }

    #[test]
    fn each_version_needs_the_one_before() {
        assert_eq!([0, 1, 2].map(|bits| processor(0x1b, bits).sgx), [Some(0), Some(1), Some(0)]);
    }

    #[test]
    fn a_leaf_past_the_last_is_not_believed() {
        assert_eq!((processor(0xd, 3).sgx, processor(0xd, 3).epc), (Some(0), Pages::ZERO));
        assert_eq!(processor(6, 3).sgx, None);
    }
}
