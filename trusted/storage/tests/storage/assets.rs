//! The PSA calls, beside a map that follows the specification's text.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use ringfort_requests::Errno;
use ringfort_requests::storage::{Failure, Order};

use crate::rig::{Files, Rig, pattern};

const WRITE_ONCE: u64 = 1;

struct Asset {
    value: Vec<u8>,
    capacity: usize,
    flags: u64,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Set(usize, u64),
    Get(usize, usize),
    Describe,
    Remove,
    Create(usize, u64),
    Patch(usize, usize),
    Restart,
}

fn step() -> impl Strategy<Value = Step> {
    let size = || select(&[0, 0, 1, 2, 100, 4096, 5000, 16_320]);
    let flags = || select(&[0, 0, 0, 0, 0, 0, 2, 4, 6, WRITE_ONCE, 8]);
    prop_oneof![
        (size(), flags()).prop_map(|(len, flags)| Step::Set(len, flags)),
        (size(), size()).prop_map(|(offset, room)| Step::Get(offset, room)),
        (prop_oneof![size(), Just(16_321)], flags())
            .prop_map(|(most, flags)| Step::Create(most, flags)),
        (size(), size()).prop_map(|(offset, len)| Step::Patch(offset, len)),
        select(&[Step::Describe, Step::Describe, Step::Remove, Step::Remove, Step::Restart]),
    ]
}

fn expected(slot: &mut Option<Asset>, step: Step, data: &[u8]) -> Result<Vec<u8>, Errno> {
    match (step, &mut *slot) {
        (Step::Set(_, 8) | Step::Create(_, 8 | WRITE_ONCE), _) => return Err(Errno::OPNOTSUPP),
        (Step::Set(..) | Step::Remove | Step::Patch(..), Some(Asset { flags: WRITE_ONCE, .. })) => {
            return Err(Errno::PERM);
        }
        (Step::Set(capacity, flags), _) => {
            *slot = Some(Asset { value: data.into(), capacity, flags });
        }
        (Step::Create(..), Some(_)) => return Err(Errno::EXIST),
        (Step::Create(16_321, _), None) => return Err(Errno::NOSPC),
        (Step::Create(capacity, flags), None) => {
            *slot = Some(Asset { value: vec![], capacity, flags });
        }
        (_, None) => return Err(Errno::NOENT),
        (Step::Get(offset, room), Some(Asset { value, .. })) => {
            return Ok(value
                .get(offset..)
                .ok_or(Errno::INVAL)?
                .iter()
                .take(room)
                .copied()
                .collect());
        }
        (Step::Describe, Some(Asset { value, capacity, flags })) => {
            return Ok([*capacity as u64, value.len() as u64, *flags]
                .map(u64::to_le_bytes)
                .concat());
        }
        (Step::Patch(offset, len), Some(Asset { value, capacity, .. })) => {
            if offset > value.len() || offset + len > *capacity {
                return Err(Errno::INVAL);
            }
            value.splice(offset..value.len().min(offset + len), data.iter().copied());
        }
        (Step::Remove | Step::Restart, Some(_)) => *slot = None,
    }
    Ok(Vec::new())
}

/// A space, an identifier, a step, and the seed of its data.
type Call = (u64, u64, Step, u8);

fn call() -> impl Strategy<Value = Call> {
    (0..2_u64, select(&[0, 1, 1, 1, 1, u64::MAX]), step(), any::<u8>())
}

fn follow(steps: &[Call]) {
    let (mut files, mut assets) = (Files::new(), BTreeMap::new());
    for run in steps.split(|(_, _, step, _)| matches!(step, Step::Restart)) {
        let rig = Rig::over(files);
        let client = rig.start(1);
        for &(space, uid, step, seed) in run {
            let (len, room) = match step {
                Step::Set(len, _) | Step::Patch(_, len) => (len, 0),
                Step::Get(_, room) => (0, room as u64),
                _ => (0, 24),
            };
            let (data, len) = (pattern(seed, len), len as u64);
            let order = match step {
                Step::Set(_, flags) => Order::Set { len, room, space, uid, flags },
                Step::Get(at, _) => Order::Get { len, room, space, uid, offset: at as u64 },
                Step::Describe => Order::Describe { len, room, space, uid },
                Step::Remove | Step::Restart => Order::Remove { len, room, space, uid },
                Step::Create(most, flags) => {
                    Order::Create { len, room, space, uid, flags, capacity: most as u64 }
                }
                Step::Patch(at, _) => Order::Patch { len, room, space, uid, offset: at as u64 },
            };
            let found =
                client.order(order, &data).map(|(count, data)| data[..count as usize].to_vec());
            let slot = assets.entry((space, uid)).or_default();
            let expected = if uid == 0 { Err(Errno::INVAL) } else { expected(slot, step, &data) };
            assert_eq!(found, expected.map_err(Failure::Errno));
        }
        files = rig.host.files();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn random_calls_agree_with_the_specification_and_need_no_exit_to_last(
        calls in prop::collection::vec(call(), 0..60),
    ) {
        follow(&calls);
    }
}
