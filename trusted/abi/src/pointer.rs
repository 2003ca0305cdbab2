//! The form of a pointer into a store: a 12-bit tag, a 4-bit store number and a 48-bit offset.
//!
//! The tag sets bit 63 and clears bit 56, so the address is not canonical with four or five levels
//! of page tables, with or without linear address masking. An access that the pass missed faults
//! in the CPU, before any page table that the host controls is consulted. Bit 63 also lets
//! generated code rule out a store with one test of the sign.

/// The top twelve bits of every store pointer.
pub const TAG: usize = 0x80a << TAG_SHIFT;
/// Where the tag starts.
pub const TAG_SHIFT: u32 = 52;
/// Where the store's number starts.
pub const STORE_SHIFT: u32 = 48;
/// The most stores that one program can use.
pub const MAX_STORES: usize = 1 << (TAG_SHIFT - STORE_SHIFT);
/// Offsets that a store hands out are below this.
pub const SPAN: u64 = 1 << 46;

/// The address of `offset` in the store that has this number.
pub const fn join(store: usize, offset: usize) -> usize {
    TAG | (store << STORE_SHIFT) | offset
}

/// The store's number and the offset, or `None` for any other address, `(void *)-1` included.
pub const fn split(address: usize) -> Option<(usize, usize)> {
    if address >> TAG_SHIFT == TAG >> TAG_SHIFT {
        Some(((address >> STORE_SHIFT) % MAX_STORES, address % (1 << STORE_SHIFT)))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_joined_address_splits() {
        assert_eq!(split(join(15, 0x1234)), Some((15, 0x1234)));
        for other in [0, 0x7fff_ffff_f000, usize::MAX, 1 << 63] {
            assert_eq!(split(other), None);
        }
    }
}
