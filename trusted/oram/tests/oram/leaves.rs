//! The leaves that accesses show are uniform, and independent of each other and of the index.

use crate::rig::{ALGORITHMS, Oram, filled, rig, settings};

const BLOCKS: usize = 256;
const ACCESSES: usize = 10_000;

/// Pearson's statistic for 256 classes, in standard deviations from its mean.
fn deviation(classes: impl Iterator<Item = usize>) -> f64 {
    let mut counts = [0.0_f64; 256];
    classes.for_each(|class| counts[class] += 1.0);
    let expected = counts.iter().sum::<f64>() / 256.0;
    let statistic: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    (statistic - 255.0).abs() / 510.0_f64.sqrt()
}

/// The worst of three tests: of the leaves, of neighbouring pairs, and of each with its index.
fn worst(oram: &mut Oram, index: impl Fn(usize) -> usize) -> f64 {
    let access = |step| {
        oram.read(index(step) * 64, &mut [0; 8]).unwrap();
        let (leaf, leaves) = oram.leaf();
        leaf * 256 / leaves
    };
    let leaves: Vec<_> = (0..ACCESSES).map(access).collect();
    let pairs = leaves.chunks(2).map(|pair| pair[0] % 16 * 16 + pair[1] % 16);
    let mixed = leaves.iter().enumerate().map(|(step, leaf)| (leaf ^ index(step)) % 256);
    deviation(leaves.iter().copied()).max(deviation(pairs)).max(deviation(mixed))
}

#[test]
fn leaves_are_uniform_whatever_is_accessed() {
    for algorithm in ALGORITHMS {
        let mut oram = filled(settings(algorithm, 64), BLOCKS);
        assert!(worst(&mut oram, |_| 7) < 4.5);
        assert!(worst(&mut oram, |step| step % BLOCKS) < 4.5);

        let mut empty = Oram::new(rig(2), settings(algorithm, 64)).unwrap();
        empty.reserve(ACCESSES * 64).unwrap();
        assert!(worst(&mut empty, |step| step) < 4.5, "a first access");
    }
}

#[test]
fn the_same_test_fails_when_labels_are_not_drawn_afresh() {
    let mut oram = filled(settings(ALGORITHMS[0], 64), BLOCKS);
    oram.platform().stuck = Some([5; 16]);
    assert!(worst(&mut oram, |_| 7) > 100.0);
}
