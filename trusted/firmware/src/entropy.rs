//! Random words from the `seed` register (RISC-V Scalar Cryptography, "Entropy Source").
//!
//! Its samples are biased, and must be conditioned. Hashing 512 bits to 256 gives full entropy.

use sha2::{Digest, Sha512_256};

/// The top two of a sample's 32 bits. The other two states mean that it is not ready.
const READY: u64 = 2;
const DEAD: u64 = 3;

/// The words of the last hash that have not been given out.
#[derive(Default)]
pub struct Entropy([Option<u64>; 4]);

impl Entropy {
    /// Gives 64 fresh bits and forgets them, or `None` if the source has failed for good. `poll`
    /// reads the register.
    pub fn word(&mut self, mut poll: impl FnMut() -> u64) -> Option<u64> {
        if self.0.iter().all(Option::is_none) {
            let mut samples = [[0; 2]; 32];
            for sample in &mut samples {
                let answers = core::iter::repeat_with(&mut poll);
                let mut alive = answers.take_while(|answer| answer >> 30 & 3 != DEAD);
                let [low, high, ..] = alive.find(|answer| answer >> 30 & 3 == READY)?.to_le_bytes();
                *sample = [low, high];
            }
            let hash = Sha512_256::digest(samples.as_flattened());
            self.0 = core::array::from_fn(|at| Some(u64::from_le_bytes(hash.as_chunks().0[at])));
        }
        self.0.iter_mut().find_map(Option::take)
    }
}
