//! What the stores need to know of RV64GC.

/// There is no such instruction.
#[inline]
pub fn prefetch(_: *const u8) {}

/// There are no AES instructions either, and the ciphers' bitsliced code gains nothing from lanes.
pub fn aes_lanes() -> u32 {
    1
}
