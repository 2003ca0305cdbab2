//! Random use beside a plain file, with the disk now and then full.

use std::fs::File;
use std::os::unix::fs::FileExt;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use ringfort_vault::{BLOCK, Cipher, Error, Fault, LARGEST_FILE};

use crate::disk::{Full, Vault, contents, create, open, pattern};

#[derive(Clone, Debug)]
enum Step {
    Write(u64, usize, u8),
    Read(u64, usize),
    Resize(u64),
    Discard(u64, usize),
    Commit,
    Reopen,
    /// Leaves the disk so many more bytes, or no limit.
    Limit(Option<usize>),
}

/// Near the edges of nodes of each level, and where nodes contend for a place in the cache.
fn offset() -> impl Strategy<Value = u64> {
    let edges = [0, 1 << 19, 1 << 26, 1 << 27, 1 << 28, 1 << 29, 1 << 33, 1 << 34, 1 << 40];
    let near = prop_oneof![0..20_000_u64, (0..6_u64).prop_map(|blocks| blocks * BLOCK as u64)];
    let edge = prop_oneof![Just(0_u64), select(edges.to_vec())];
    (edge, near).prop_map(|(edge, near)| (edge + near).saturating_sub(2 * BLOCK as u64))
}

fn step() -> impl Strategy<Value = Step> {
    let size = || prop_oneof![4 => 1..9000_usize, 2 => Just(BLOCK), 1 => 1..700_000_usize];
    prop_oneof![
        8 => (offset(), size(), any::<u8>()).prop_map(|(at, size, seed)| Step::Write(at, size, seed)),
        6 => (offset(), size()).prop_map(|(at, size)| Step::Read(at, size)),
        3 => offset().prop_map(Step::Resize),
        2 => (offset(), size()).prop_map(|(at, size)| Step::Discard(at, size)),
        2 => Just(Step::Commit),
        1 => Just(Step::Reopen),
        2 => prop::option::of(0..30_000_usize).prop_map(Step::Limit),
    ]
}

fn assert_agree(vault: &mut Vault, plain: &File, offset: u64, size: usize) {
    let (mut found, mut expected) = (vec![1; size], vec![1; size]);
    assert_eq!(vault.read(offset, &mut found), Ok(plain.read_at(&mut expected, offset).unwrap()));
    assert!(found == expected, "{size} bytes at {offset} differ");
    let hole = vault.next_data(offset).unwrap().saturating_sub(offset).min(size as u64);
    assert!(expected[..hole as usize].iter().all(|&byte| byte == 0), "data at {offset} is skipped");
}

fn reopened(mut vault: Vault) -> Vault {
    vault.close().unwrap();
    open(&vault.disk().bytes).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn random_operations_agree_with_a_plain_file(
        cipher in select(&[Cipher::Aegis, Cipher::AesGcm]),
        steps in prop::collection::vec(step(), 0..60),
    ) {
        let (mut vault, plain) = (create(cipher), tempfile::tempfile().unwrap());
        for step in &steps {
            let length = vault.disk().bytes.len();
            match *step {
                Step::Write(at, size, seed) => match vault.write(at, &pattern(seed, size)) {
                    Ok(count) => {
                        assert!(count == size || vault.disk().room.is_some());
                        plain.write_all_at(&pattern(seed, count), at).unwrap();
                    }
                    Err(error) => assert_eq!(error, Error::Disk(Full)),
                },
                Step::Read(at, size) => assert_agree(&mut vault, &plain, at, size),
                Step::Resize(size) => match vault.resize(size) {
                    Ok(()) => plain.set_len(size).unwrap(),
                    Err(error) => assert_eq!(error, Error::Disk(Full)),
                },
                Step::Discard(at, size) => {
                    // One that fails may be half done, so it is done again with room.
                    if let Err(error) = vault.discard(at..at + size as u64) {
                        assert_eq!(error, Error::Disk(Full));
                        vault.disk().room = None;
                        vault.discard(at..at + size as u64).unwrap();
                    }
                    let within = vault.size().saturating_sub(at).min(size as u64);
                    plain.write_all_at(&vec![0; within as usize], at).unwrap();
                }
                Step::Commit => vault.commit().unwrap(),
                Step::Reopen => vault = reopened(vault),
                Step::Limit(more) => vault.disk().room = more.map(|more| length + more),
            }
            assert_eq!(vault.size(), plain.metadata().unwrap().len());
        }
        vault = reopened(vault);
        for step in steps {
            if let Step::Write(at, size, _) = step {
                assert_agree(&mut vault, &plain, at, size + BLOCK);
            }
        }
        // Nothing leaks: all the room can be given back.
        vault.resize(0).unwrap();
        assert_eq!(reopened(vault).disk().bytes.len(), BLOCK);
    }
}

#[test]
fn rewriting_a_file_reuses_its_room() {
    let mut vault = create(Cipher::Aegis);
    vault.write(0, &pattern(0, 300 * BLOCK)).unwrap();
    for round in 0..2000 {
        vault.write(round * 7919 % (299 * BLOCK as u64), &[1; 100]).unwrap();
        vault.commit().unwrap();
    }
    assert!(vault.disk().bytes.len() < 320 * BLOCK);
    assert_eq!(contents(&mut reopened(vault)).unwrap().len(), 300 * BLOCK);
}

#[test]
fn the_largest_file_can_be_written_and_no_larger() {
    let mut vault = create(Cipher::Aegis);
    assert_eq!(vault.write(LARGEST_FILE - 1, b"z"), Ok(1));
    assert_eq!(vault.write(LARGEST_FILE, b"z"), Err(Fault::TooLarge.into()));
    assert_eq!(vault.resize(u64::MAX), Err(Fault::TooLarge.into()));
    assert_eq!(vault.next_data(5), Ok(LARGEST_FILE - BLOCK as u64));
    let mut last = [0; 2];
    assert_eq!(reopened(vault).read(LARGEST_FILE - 2, &mut last), Ok(2));
    assert_eq!(&last, b"\0z");
}
