//! The simulation behind the sizes of the stashes. `docs/oram.md` gives the argument.

use rand_chacha::rand_core::Rng;
use ringfort_oram::Algorithm;

use crate::model::Model;
use crate::rig::{ALGORITHMS, Oram, filled, is_full, rig, settings};

/// Counts of fewer accesses are too noisy to judge.
const ENOUGH: u64 = 10;

/// The chance that an access needs more than `size` slots is at most 2 to the minus this.
fn bound(algorithm: Algorithm, size: usize) -> f64 {
    match algorithm {
        Algorithm::Circuit => 1.6 * size as f64 - 1.0,
        Algorithm::Path => 3.0 + 0.75 * size as f64,
    }
}

/// The fullest that a tree gets.
fn most_blocks(leaves: usize) -> usize {
    leaves + leaves / 8
}

/// For each size from one, how many accesses needed a larger stash. A scan leaves the most time
/// between two accesses of a block.
fn tail(algorithm: Algorithm, leaves: usize, accesses: usize) -> Vec<u64> {
    let blocks = most_blocks(leaves);
    let mut access: Box<dyn FnMut(usize) -> usize> = if algorithm == Algorithm::Circuit {
        let (mut model, mut random) = (Model::new(leaves, blocks), rig(1).random.clone());
        // The stash is so seldom used that the root is counted as part of it.
        Box::new(move |block| model.access(block, random.next_u32()) + model.in_root())
    } else {
        let mut oram = Oram::new(rig(1), settings(algorithm, 64)).unwrap();
        assert_eq!((oram.reserve(blocks * 64), oram.leaf().1), (Ok(true), leaves));
        Box::new(move |block| {
            oram.read(block * 64, &mut [0; 64]).unwrap();
            oram.stash_needed()
        })
    };
    let mut larger = vec![0; algorithm.stash()];
    (0..blocks).for_each(|block| _ = access(block));
    for block in (0..blocks).cycle().take(accesses) {
        larger[..access(block)].iter_mut().for_each(|count| *count += 1);
    }
    larger.into_iter().skip(1).take_while(|&count| count > 0).collect()
}

/// Checks that the tail lies below the bound, and that its far half falls faster.
fn simulate(algorithm: Algorithm, depth: u32, accesses: u32) {
    let tail = tail(algorithm, 1 << depth, 1 << accesses);
    let bits = |size: usize| f64::from(accesses) - (tail[size - 1] as f64).log2();
    let last = tail.iter().take_while(|&&count| count >= ENOUGH).count();
    let first = last.div_ceil(2);
    println!("{algorithm:?}, 2^{depth} leaves, 2^{accesses} accesses: {tail:?}");
    let slope = (bits(last) - bits(first)) / (last - first) as f64;
    assert!((1..=last).all(|size| bits(size) > bound(algorithm, size)));
    assert!(slope > bound(algorithm, 1) - bound(algorithm, 0));
}

#[test]
fn the_model_needs_the_same_stash_as_the_code_at_every_access() {
    let blocks = most_blocks(1024);
    let mut oram = Oram::new(rig(1), settings(Algorithm::Circuit, 64)).unwrap();
    assert_eq!((oram.reserve(blocks * 64), oram.leaf().1), (Ok(true), 1024));
    let (mut model, mut most) = (Model::new(1024, blocks), 0);
    for step in 0..if is_full() { 1 << 21 } else { 1 << 17 } {
        // Bursts of labels that start alike keep the stash busy.
        let alike = if step % 512 < 16 { 5 } else { 0 };
        let (block, label) = (step % blocks, oram.platform().random.next_u32() << alike);
        oram.platform().stuck = Some([label; 16]);
        oram.read(block * 64, &mut [0; 64]).unwrap();
        assert_eq!(oram.stash_needed(), model.access(block, label));
        most = most.max(oram.stash_needed());
    }
    assert!(most >= 4);
}

#[test]
fn the_stash_overflows_less_than_once_in_2_to_the_60_accesses() {
    for (algorithm, accesses) in ALGORITHMS.into_iter().zip([21, 16]) {
        // An access goes through up to four trees.
        assert!(bound(algorithm, algorithm.stash()) - 2.0 >= 60.0);
        simulate(algorithm, 10, if is_full() { accesses + 4 } else { accesses });
    }
}

/// Takes minutes, and gives its part of the table in `docs/oram.md`.
#[test]
fn circuits_bound_holds_far_out_and_at_every_depth() {
    if !is_full() {
        return;
    }
    for (depth, accesses) in [(10, 25), (15, 25), (20, 25), (24, 25)] {
        simulate(Algorithm::Circuit, depth, accesses);
    }
}

/// Takes minutes, and gives its part of the table in `docs/oram.md`.
#[test]
fn paths_bound_holds_far_out_and_at_every_depth() {
    if !is_full() {
        return;
    }
    for (depth, accesses) in [(6, 21), (10, 23), (14, 21), (17, 20)] {
        simulate(Algorithm::Path, depth, accesses);
    }
}

#[test]
fn growth_puts_no_more_strain_on_the_stash() {
    for algorithm in ALGORITHMS {
        let (mut oram, mut most) = (filled(settings(algorithm, 64), 9), 0);
        for blocks in [4, 5, 6, 7, 8, 9, 10, 13].map(|power| 9 << power >> 3) {
            oram.reserve(blocks * 64).unwrap();
            for block in (0..blocks).rev() {
                oram.write(block * 64, &[1; 64]).unwrap();
                most = most.max(oram.stash_needed());
            }
        }
        assert!(most <= algorithm.stash() / 4, "{algorithm:?} needed {most}");
    }
}
