//! What the stores need to know of x86-64.

use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

/// Starts to bring a line into the CPU's cache.
#[inline]
pub fn prefetch(line: *const u8) {
    // SAFETY: a prefetch never faults, and every x86-64 CPU has SSE.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(line.cast()) };
}

/// How many blocks one AES instruction takes. It executes CPUID.
#[cfg(not(feature = "fixed-cpu"))]
pub fn aes_lanes() -> u32 {
    cpufeatures::new!(four_lanes, "vaes", "avx512f");
    cpufeatures::new!(two_lanes, "vaes", "avx2");
    match (four_lanes::get(), two_lanes::get()) {
        (true, _) => 4,
        (false, true) => 2,
        (false, false) => 1,
    }
}
