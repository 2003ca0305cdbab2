//! The simulation behind the sizes of the stashes. `docs/oram.md` gives the argument.

use ringfort_oram::Algorithm;

use crate::rig::{ALGORITHMS, filled, is_full, settings};

/// Counts of fewer accesses are too noisy to fit.
const ENOUGH: u64 = 300;

/// For each size, how many accesses needed a larger stash. A scan is the worst pattern, and the
/// tree is as full as it gets.
fn tail(algorithm: Algorithm, leaves: usize, accesses: u64) -> Vec<u64> {
    let blocks = leaves + leaves / 8;
    let mut oram = filled(settings(algorithm, 64), blocks);
    let mut larger = vec![0; algorithm.stash()];
    for block in (0..blocks).cycle().take(accesses as usize) {
        oram.read(block * 64, &mut [0; 64]).unwrap();
        larger[..oram.stash_needed()].iter_mut().for_each(|count| *count += 1);
    }
    larger
}

/// The bits of security at the algorithm's stash, if the tail goes on as it ends.
fn extrapolate(algorithm: Algorithm, accesses: u64) -> f64 {
    let tail = tail(algorithm, 1 << 12, accesses);
    let bits = |size: usize| (accesses as f64 / tail[size] as f64).log2();
    let last = tail.iter().rposition(|&count| count >= ENOUGH).unwrap();
    let first = last.div_ceil(2);
    let slope = (bits(last) - bits(first)) / (last - first) as f64;
    let found = bits(last) + slope * (algorithm.stash() - last) as f64;
    println!("{algorithm:?}, {accesses} accesses: {tail:?}; {slope:.2} bits a slot; 2^-{found:.0}");
    found
}

#[test]
fn the_stash_overflows_less_than_once_in_2_to_the_60_accesses() {
    for (algorithm, accesses) in ALGORITHMS.into_iter().zip([1 << 21, 1 << 18]) {
        let accesses = if is_full() { accesses << 5 } else { accesses };
        // An access goes through up to four trees.
        assert!(extrapolate(algorithm, accesses) >= 62.0);
    }
}

#[test]
fn growth_puts_no_more_strain_on_the_stash() {
    for algorithm in ALGORITHMS {
        let (mut oram, mut most) = (filled(settings(algorithm, 64), 9), 0);
        for blocks in (3..14).map(|power| 9 << power >> 3) {
            oram.reserve(blocks * 64).unwrap();
            for block in (0..blocks).rev() {
                oram.write(block * 64, &[1; 64]).unwrap();
                most = most.max(oram.stash_needed());
            }
        }
        assert!(most <= algorithm.stash() / 4, "{algorithm:?} needed {most}");
    }
}
