//! A disk that fails for a while, from each of its calls in turn.

use std::collections::BTreeMap;

use ringfort_vault::{BLOCK, Cipher, Error, Fault};

use crate::disk::{Full, Vault, create, open};

#[derive(Clone, Copy)]
enum Step {
    /// One byte.
    Write(u64),
    Resize(u64),
    Close,
}

/// The tree grows to every height, and its nodes drive each other out of the cache.
const SCRIPT: [Step; 14] = [
    Step::Write(5),
    Step::Write(1 << 34),
    Step::Write(1 << 27),
    Step::Close,
    Step::Write(1 << 42),
    Step::Write(6),
    Step::Write(1 << 40),
    Step::Write((1 << 27) + 9),
    Step::Resize((1 << 27) + 5),
    Step::Close,
    Step::Resize(1 << 41),
    Step::Write(1 << 29),
    Step::Resize(6),
    Step::Close,
];

/// The size, and the bytes that are not zero.
type State = (u64, BTreeMap<u64, u8>);

fn state_of(vault: &mut Vault) -> State {
    let (mut bytes, mut offset, mut block) = (BTreeMap::new(), 0, [0; BLOCK]);
    while offset < vault.size() {
        offset = vault.next_data(offset).unwrap();
        let count = vault.read(offset, &mut block).unwrap();
        bytes.extend((offset..).zip(block).take(count).filter(|(_, byte)| *byte != 0));
        offset += count as u64;
    }
    (vault.size(), bytes)
}

/// Returns whether the script came to the failures.
fn survives(first: isize, count: isize) -> bool {
    let mut vault = create(Cipher::Aegis);
    vault.disk().failing = first..first + count;
    // What the disk may have: the last commit, and each that failed since.
    let (mut state, mut kept) = (State::default(), vec![State::default()]);
    for (value, step) in (1..).zip(SCRIPT) {
        let outcome = match step {
            Step::Write(at) => vault.write(at, &[value]).map(|_| {
                state.0 = state.0.max(at + 1);
                state.1.insert(at, value);
            }),
            Step::Resize(size) => vault.resize(size).map(|()| {
                state.0 = size;
                state.1.split_off(&size);
            }),
            Step::Close => {
                kept.push(state.clone());
                vault.close().map(|()| kept = vec![state.clone()])
            }
        };
        assert!(matches!(outcome, Ok(()) | Err(Error::Disk(Full) | Error::File(Fault::Poisoned))));
        let found = state_of(&mut open(&vault.disk().bytes).unwrap());
        assert!(kept.contains(&found), "{count} from {first}, step {value}: {found:?}");
    }
    vault.disk().failing.start < 0
}

#[test]
fn a_call_that_fails_changes_nothing() {
    for count in [1, 2, 5] {
        let reached = (0..10_000).take_while(|&first| survives(first, count)).count();
        assert!((50..10_000).contains(&reached), "{reached}");
    }
}
