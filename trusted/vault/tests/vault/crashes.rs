//! A crash after every call of the disk, with what was not synced lost, torn and reordered.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use ringfort_vault::{BLOCK, Cipher, Fault};

use crate::disk::{Call, Vault, contents, create, holding, key, open, pattern, workspace};

/// The calls of a writer, and its contents at each commit with the number of calls by its end.
struct History {
    calls: Vec<Call>,
    commits: Vec<(usize, Vec<u8>)>,
}

fn history() -> History {
    // Once it has freed so large a block, glibc keeps memory. That makes these tests far quicker.
    drop(std::hint::black_box(vec![0_u8; 16 << 20]));
    let (mut vault, mut commits) = (create(Cipher::Aegis), vec![(0, Vec::new())]);
    let mut settle = |vault: &mut Vault, close| {
        vault.commit().unwrap();
        commits.push((vault.disk().calls.len(), contents(vault).unwrap()));
        if close {
            vault.close().unwrap();
        }
    };
    let writes = [(0, 100), (50, 9000), (4096, 4096), (600_000, 5000), (10, 1), (0, 12_288)];
    for (seed, (offset, size)) in (0..).zip(writes) {
        vault.write(offset, &pattern(seed, size)).unwrap();
        vault.write(offset + 20, &pattern(!seed, 30)).unwrap();
        settle(&mut vault, seed % 3 == 2);
    }
    for size in [5000, 0] {
        vault.resize(size).unwrap();
        vault.write(3, b"short").unwrap();
        settle(&mut vault, true);
    }
    History { calls: std::mem::take(&mut vault.disk().calls), commits }
}

/// Some of a call: nothing, all, a start, an end, or any of its sectors.
fn apply_part(call: &Call, bytes: &mut Vec<u8>, random: &mut TestRng) {
    let mut below = |limit: usize| random.next_u64() as usize % limit;
    match (call, below(5)) {
        (_, 0) => {}
        (Call::Write(offset, from), way @ 1..4) => {
            let cut = below(from.len());
            let parts = match way {
                1 => vec![(0, cut)],
                2 => vec![(cut, from.len())],
                _ => {
                    let sectors = (0..from.len()).step_by(512).filter(|_| below(2) == 0);
                    sectors.map(|start| (start, from.len().min(start + 512))).collect()
                }
            };
            for (start, end) in parts {
                Call::Write(offset + start, from[start..end].to_vec()).apply(bytes);
            }
        }
        _ => call.apply(bytes),
    }
}

/// What a new writer finds. It must be able to carry on.
fn recover(bytes: &[u8]) -> Result<Vec<u8>, Fault> {
    let mut vault = match open(bytes) {
        Err(Fault::Empty) => {
            Vault::create(holding(bytes), workspace(), &key(), Cipher::Aegis).unwrap()
        }
        other => other?,
    };
    let found = contents(&mut vault)?;
    vault.write(found.len() as u64, &[9; BLOCK]).unwrap();
    vault.close().unwrap();
    assert!(contents(&mut open(&vault.disk().bytes)?)? == [&found[..], &[9; BLOCK]].concat());
    Ok(found)
}

/// Returns the first point at which a crash loses something. `obeys` says which syncs are real.
fn first_loss(obeys: impl Fn(usize) -> bool) -> Option<usize> {
    let History { calls, commits } = history();
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let tries = if std::env::var_os("RINGFORT_FULL_TESTS").is_some() { 600 } else { 30 };
    let (mut durable, mut synced) = (Vec::new(), 0);
    (1..=calls.len()).find(|&made| {
        if matches!(calls[made - 1], Call::Sync) && obeys(made) {
            calls[synced..made].iter().for_each(|call| call.apply(&mut durable));
            synced = made;
        }
        let acknowledged = commits.iter().rposition(|(calls, _)| *calls <= made).unwrap();
        (0..tries).any(|_| {
            let (mut bytes, mut pending) = (durable.clone(), calls[synced..made].to_vec());
            while !pending.is_empty() {
                let call = pending.swap_remove(random.next_u64() as usize % pending.len());
                apply_part(&call, &mut bytes, &mut random);
            }
            let found = recover(&bytes);
            !commits[acknowledged..].iter().take(2).any(|(_, state)| found.as_ref() == Ok(state))
        })
    })
}

#[test]
fn a_crash_leaves_the_last_commit_or_the_one_under_way() {
    assert_eq!(first_loss(|_| true), None);
}

#[test]
fn the_same_search_finds_a_loss_on_a_disk_that_skips_syncs() {
    assert!(first_loss(|call| call % 2 == 0).is_some());
}

#[test]
fn every_write_may_stop_at_any_byte() {
    let History { calls, commits } = history();
    let mut before = Vec::new();
    for (made, call) in calls.iter().enumerate() {
        let acknowledged = commits.iter().rposition(|(calls, _)| *calls <= made).unwrap();
        if let Call::Write(offset, from) = call {
            // Outside the header, no byte of a block matters more than another.
            for cut in (0..from.len()).filter(|cut| offset + cut < 700 || cut % 1021 == 0) {
                let mut bytes = before.clone();
                Call::Write(*offset, from[..cut].to_vec()).apply(&mut bytes);
                let found = recover(&bytes).unwrap();
                assert!(commits[acknowledged..].iter().take(2).any(|(_, state)| *state == found));
            }
        }
        call.apply(&mut before);
    }
}
