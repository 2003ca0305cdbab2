//! Random use beside an array.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use ringfort_oram::{Algorithm, Overflow, Settings, Vectors};

use crate::rig::{ALGORITHMS, Oram, filled, rig, settings};

#[derive(Clone, Debug)]
enum Step {
    Grow(usize),
    /// Where, how many bytes, whether aligned to that size, and what to write if not reading.
    Access(Index, usize, bool, Option<u8>),
}

fn step() -> impl Strategy<Value = Step> {
    let size = prop_oneof![1..700_usize, (0..11).prop_map(|bit| 1_usize << bit)];
    let access = (any::<Index>(), size, any::<bool>(), any::<Option<u8>>());
    prop_oneof![
        1 => (1..20_000_usize).prop_map(Step::Grow),
        12 => access.prop_map(|(at, size, aligned, byte)| Step::Access(at, size, aligned, byte)),
    ]
}

fn assert_holds(oram: &mut Oram, offset: usize, expected: &[u8]) {
    let mut found = vec![0xee; expected.len()];
    oram.read(offset, &mut found).unwrap();
    assert!(found == expected, "{} bytes at {offset} differ", expected.len());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: ProptestConfig::default().cases / 4,
        ..ProptestConfig::default()
    })]

    #[test]
    fn random_accesses_agree_with_an_array(
        algorithm in select(&ALGORITHMS),
        block_size in select(&[64, 128, 512]),
        vectors in select(Vectors::available().collect::<Vec<_>>()),
        (seed, stacked) in any::<(u64, bool)>(),
        steps in prop::collection::vec(step(), 0..60),
    ) {
        let mut platform = rig(seed);
        platform.stacked = stacked;
        let settings = Settings { vectors, ..settings(algorithm, block_size) };
        let mut oram = Oram::new(platform, settings).unwrap();
        let mut array = Vec::new();
        for step in [Step::Grow(1024)].into_iter().chain(steps) {
            match step {
                Step::Grow(more) => {
                    array.resize(array.len() + more, 0);
                    assert_eq!(oram.reserve(array.len()), Ok(true));
                }
                Step::Access(at, size, aligned, byte) => {
                    let at = at.index(array.len() - size + 1);
                    let at = if aligned { at - at % size } else { at };
                    let bytes = &mut array[at..][..size];
                    if let Some(byte) = byte {
                        for (step, each) in bytes.iter_mut().enumerate() {
                            *each = byte ^ step as u8;
                        }
                        oram.write(at, bytes).unwrap();
                    } else {
                        assert_holds(&mut oram, at, bytes);
                    }
                }
            }
        }
        assert_holds(&mut oram, 0, &array);
    }
}

#[test]
fn the_contents_survive_each_new_tree_of_labels() {
    for algorithm in ALGORITHMS {
        let mut oram = Oram::new(rig(1), settings(algorithm, 64)).unwrap();
        let mut written = Vec::new();
        for blocks in [100, 18_000, 19_000, 1 << 20, 5 << 18] {
            assert_eq!(oram.reserve(blocks * 64), Ok(true));
            for offset in (0..blocks * 64).step_by(blocks / 50 * 64) {
                oram.write(offset, &offset.to_le_bytes()).unwrap();
                written.push(offset);
            }
            for &at in &written {
                assert_holds(&mut oram, at, &at.to_le_bytes());
            }
        }
    }
}

#[test]
fn a_long_unaligned_copy_is_whole() {
    let mut oram = filled(settings(Algorithm::Circuit, 4096), 200);
    let bytes: Vec<_> = (0..700_001).map(|index| (index % 251) as u8).collect();
    oram.write(777, &bytes).unwrap();
    assert_holds(&mut oram, 776, &[&[1], &bytes[..], &[1]].concat());
}

#[test]
fn the_number_of_accesses_depends_on_the_size_and_not_on_where_blocks_end() {
    let mut oram = filled(settings(Algorithm::Circuit, 512), 16);
    for (size, stride, expected) in [
        (1, 1, 1),
        (8, 8, 1),
        (64, 64, 1),
        (512, 512, 1),
        (1024, 512, 2),
        (16, 8, 2),
        (100, 100, 2),
    ] {
        for offset in (0..4096).step_by(stride) {
            let before = oram.accesses();
            oram.read(offset, &mut vec![0; size]).unwrap();
            assert_eq!(oram.accesses() - before, expected, "{size} bytes at {offset}");
        }
    }
}

#[test]
fn after_one_unaligned_offset_no_other_of_that_size_shows_whether_it_is_aligned() {
    let mut oram = filled(settings(Algorithm::Circuit, 512), 16);
    let accesses = [(0, 64), (72, 64), (128, 64), (128, 8)].map(|(offset, size)| {
        let before = oram.accesses();
        assert_holds(&mut oram, offset, &vec![1; size]);
        oram.accesses() - before
    });
    assert_eq!(accesses, [1, 2, 2, 1]);
}

#[test]
fn growth_that_is_refused_changes_nothing() {
    for algorithm in ALGORITHMS {
        let mut oram = filled(settings(algorithm, 64), 100);
        oram.platform().most_lines = 1 << 12;
        for size in [1 << 20, 1 << 36, usize::MAX] {
            assert_eq!(oram.reserve(size), Ok(false));
        }
        assert_eq!((oram.blocks(), oram.leaf().1), (100, 128));
        assert_eq!(oram.reserve(64_000), Ok(true));
        assert_holds(&mut oram, 0, &[1; 6400]);
    }
}

#[test]
fn a_stash_of_any_size_reports_its_overflow_before_a_block_is_read_wrongly() {
    for (algorithm, stash) in ALGORITHMS.into_iter().flat_map(|each| [(each, 20), (each, 200)]) {
        let mut oram = filled(Settings { stash, ..settings(algorithm, 64) }, 1024);
        // Every block now goes to one leaf, whose path has eleven buckets.
        oram.platform().stuck = Some([0; 16]);
        let overflows = |&block: &usize| {
            let mut bytes = [0; 64];
            oram.read(block * 64, &mut bytes).map(|()| assert_eq!(bytes, [1; 64])) == Err(Overflow)
        };
        assert!((stash - 5..=stash + 44).contains(&(0..1024).find(overflows).unwrap()));
    }
}
