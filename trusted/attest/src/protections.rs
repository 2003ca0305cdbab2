//! What a machine does against those who can reach its memory bus or share its caches.

bitflags::bitflags! {
    /// The hardware mechanisms that protect an enclave. QEMU has none of them.
    ///
    /// A bit only ever adds a protection, so a verifier may ignore those that it does not know.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Protections: u32 {
        /// Secure memory is encrypted outside the chip.
        const MEMORY_ENCRYPTION = 1;
        /// A change to it outside the chip, or a replay, is caught.
        const MEMORY_INTEGRITY = 2;
        /// The page walker itself keeps the host's tables inside their area.
        const WALKER_CHECK = 4;
        /// An enclave can reserve ways of the shared cache.
        const CACHE_LOCKING = 8;
    }
}
