//! Turns any bytes into the requests of hostile callers, for the tests and the fuzzer.

use ringfort_requests::{CURRENT_FOLDER, Entry, Request, Status};

use super::{Client, Rig};

/// Most arguments are small, so that they name what is there.
const NUMBERS: [u64; 32] = [
    0,
    0,
    0,
    0,
    1,
    1,
    1,
    1,
    2,
    2,
    3,
    4,
    5,
    6,
    7,
    8,
    0o102,
    0o102,
    0o3102,
    0x200,
    4096,
    16_320,
    16_321,
    (1 << 30) - 1,
    1 << 30,
    (1 << 63) - 1,
    1 << 63,
    u64::MAX,
    CURRENT_FOLDER,
    CURRENT_FOLDER,
    CURRENT_FOLDER,
    CURRENT_FOLDER,
];
const LETTERS: &[u8; 8] = b"aabb//..";

/// Lets two copies of program 1 do as `script` says. Nothing may panic, no answer may be one that
/// stops an honest runtime, and program 2 must be none the worse.
pub fn play(rig: &Rig, script: &[u8]) {
    let bystander = rig.start(2);
    bystander.save("a", b"the bystander's").unwrap();
    let mut callers = [rig.start(1), rig.start(1)];
    // A caller that gives false keys must not be the one that makes the store.
    let _ = callers[0].root();
    for &[who, what, ref arguments @ .., low, middle, high] in script.as_chunks::<12>().0 {
        let caller = &mut callers[usize::from(who % 2)];
        let letters = u32::from_le_bytes([low, middle, high, 0]);
        let data: Vec<_> =
            (0..8).map(|index| LETTERS[letters as usize >> (3 * index) & 7]).collect();
        let mut arguments = arguments.map(|index| NUMBERS[usize::from(index) % NUMBERS.len()]);
        if who & 2 == 0 {
            arguments[0] = CURRENT_FOLDER;
        }
        match u32::from(what % 56) {
            number @ 0..32 => check(*caller, number, arguments, &data),
            32..42 => {
                let flags = [0, 0o102][usize::from(who >> 2 & 1)];
                let open = [CURRENT_FOLDER, arguments[1], flags, 0, u64::from(who >> 6), 0, 0];
                check(*caller, 2, open, &data);
            }
            number @ 42..50 => check(*caller, number + 230, arguments, &data),
            number @ 50..53 => check(*caller, number + 206, arguments, &data),
            _ => {
                caller.kill();
                *caller = rig.start(1);
            }
        }
    }
    for caller in callers {
        let _ = caller.exit();
    }
    assert_eq!(bystander.load("a").unwrap(), b"the bystander's");
}

fn check(caller: Client, number: u32, arguments: [u64; 7], data: &[u8]) {
    let Ok((count, data)) = caller.call((number, arguments), data) else { return };
    assert!(count.cast_signed() >= 0);
    match Request::decode(number, arguments) {
        Some(Request::Status { .. }) => {
            let words = std::array::from_fn(|index| u64::from_le_bytes(data.as_chunks().0[index]));
            assert!(Status::from_words(&words).is_some());
        }
        Some(Request::List { len, .. }) => {
            let mut records = &data[..len as usize][..count as usize];
            while !records.is_empty() {
                Entry::take(&mut records).unwrap();
            }
        }
        Some(Request::Read { len, .. } | Request::Write { len, .. }) => assert!(count <= len),
        _ => {}
    }
}
