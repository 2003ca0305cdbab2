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

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const ES16: u64 = 0x8000_0000;

    fn words(count: usize, mut answers: impl Iterator<Item = u64>) -> Vec<Option<u64>> {
        let mut entropy = Entropy::default();
        (0..count).map(|_| entropy.word(|| answers.next().unwrap())).collect()
    }

    /// Penglai's generator gave one fixed word.
    #[test]
    fn no_word_repeats_and_each_depends_on_every_bit_of_32_samples() {
        let with_bit =
            |bit: u64| (0..32).map(move |at| ES16 | u64::from(at == bit / 16) << (bit % 16));
        let all: HashSet<_> = words(4 * 512, (0..512).flat_map(with_bit)).into_iter().collect();
        assert!(all.len() == 4 * 512 && !all.contains(&None));
    }

    #[test]
    fn answers_that_are_not_samples_count_for_nothing() {
        let (waiting, testing_itself) = (0x4000_0007, 0x0000_0007);
        let slow = (ES16..).flat_map(|sample| [waiting, testing_itself, sample]);
        assert_eq!(words(8, slow), words(8, ES16..));
    }

    #[test]
    fn a_dead_source_gives_nothing() {
        assert_eq!(words(1, (ES16..).take(31).chain([0xc000_0000])), [None]);
    }
}
