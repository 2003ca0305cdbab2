//! An attacker with a probe on the memory. Each attack has a control, in which it is not made or
//! the engine is built without its check.

use std::collections::HashSet;

use ringfort_hw::engine::{Rig, design};
use ringfort_hw_model::engine::{
    Command, Dram, Error, LINE_BYTES, Line, Memory, PAGE_BYTES, PROTECTED,
};

use super::bugs::without_the_tag_check;
use super::layout::{self, INIT, Span, allocate, keys};

/// The victim's subtree, and one that is used alike under another child of the root tree's top.
const SUBTREES: [u64; 2] = [3, 4099];
const LINE: u64 = 70;
/// Under other nodes at each level, and beside the victim.
const OTHERS: [u64; 3] = [40_000, 130, LINE + 1];

const OLD: Line = [0x11; _];
const NEW: Line = [0x22; _];

fn victim() -> u64 {
    layout::line(SUBTREES[0], LINE)
}

/// All that is checked on the way to a line from the root of roots, from the top down.
fn spans(subtree: u64, line: u64) -> Vec<Span> {
    [layout::root_path(subtree), layout::path(layout::line(subtree, line) ^ PROTECTED)].concat()
}

fn bytes(dram: &Dram, (start, length): Span) -> Vec<u8> {
    dram.line(start)[(start % LINE_BYTES) as usize..][..length as usize].to_vec()
}

fn fill(rig: &mut Rig, subtree: u64, with: Line) {
    rig.command(allocate(subtree)).unwrap();
    for line in OTHERS.into_iter().chain([LINE]) {
        rig.write(layout::line(subtree, line), with).unwrap();
    }
}

/// Sends every root back to the meta-zone.
fn unmount_all(rig: &mut Rig) {
    for subtree in 9000..9034 {
        assert_eq!(rig.read(layout::line(subtree, 0)), Err(Error::Unallocated));
    }
}

/// Each is a way for the victim to go from `OLD` to `NEW`.
type Change = fn(&mut Rig);

fn overwrite(rig: &mut Rig) {
    rig.write(victim(), NEW).unwrap();
}

/// Starts again, and gives the memory as it was before the change.
fn prepare(rig: &mut Rig, change: Change) -> Dram {
    rig.reset(keys(0));
    rig.memory.dram = Dram::default();
    rig.command(INIT).unwrap();
    for subtree in SUBTREES {
        fill(rig, subtree, OLD);
    }
    unmount_all(rig);
    let before = rig.memory.dram.clone();
    change(rig);
    unmount_all(rig);
    before
}

fn put(rig: &mut Rig, changes: &[(u64, Vec<u8>)]) {
    let untouched = rig.memory.dram.clone();
    for (address, bytes) in changes {
        rig.memory.dram.write(*address, bytes);
    }
    assert!(rig.memory.dram != untouched, "the attack changes nothing");
}

/// The read fails, and nothing works after it, though the memory is put right.
fn assert_caught(rig: &mut Rig, changes: &[(u64, Vec<u8>)]) {
    let honest = rig.memory.dram.clone();
    put(rig, changes);
    assert!(!rig.is_locked());
    assert_eq!(rig.read(victim()), Err(Error::Tampered), "{changes:x?}");

    rig.memory.dram = honest;
    let transfers = rig.memory.transfers;
    assert!(rig.is_locked());
    assert_eq!(rig.read(victim()), Err(Error::Tampered));
    assert_eq!(rig.write(0, NEW), Err(Error::Tampered));
    assert_eq!(rig.command(INIT), Err(Error::Tampered));
    assert_eq!(rig.memory.transfers, transfers, "a locked engine uses the bus");
}

fn rig() -> Rig {
    Rig::new(&design(), keys(0)).unwrap()
}

fn replay(before: &Dram, spans: &[Span]) -> Vec<(u64, Vec<u8>)> {
    spans.iter().map(|&span| (span.0, bytes(before, span))).collect()
}

fn flip(rig: &Rig, span: Span, word: usize) -> [(u64, Vec<u8>); 1] {
    let mut bytes = bytes(&rig.memory.dram, span);
    bytes[8 * word + word] ^= 1 << word;
    [(span.0, bytes)]
}

fn splice(rig: &Rig, onto: &[Span], from: &[Span]) -> Vec<(u64, Vec<u8>)> {
    onto.iter().zip(from).map(|(onto, &from)| (onto.0, bytes(&rig.memory.dram, from))).collect()
}

#[test]
fn a_flip_in_any_word_on_the_way_is_caught() {
    let mut rig = rig();
    for span in spans(SUBTREES[0], LINE) {
        for word in 0..span.1 as usize / 8 {
            prepare(&mut rig, overwrite);
            let attack = flip(&rig, span, word);
            assert_caught(&mut rig, &attack);
        }
    }
}

/// The donors were written alike, so each has the counter of the line that it replaces, or nearly.
#[test]
fn lines_from_elsewhere_are_caught_alone_and_with_all_below_them() {
    let mut rig = rig();
    let own = spans(SUBTREES[0], LINE);
    let donors = OTHERS.map(|line| spans(SUBTREES[0], line));
    for donor in donors.into_iter().chain([spans(SUBTREES[1], LINE)]) {
        for first in (0..own.len()).filter(|&at| own[at] != donor[at]) {
            for end in [first + 1, own.len()] {
                prepare(&mut rig, |_| {});
                let attack = splice(&rig, &own[first..end], &donor[first..end]);
                assert_caught(&mut rig, &attack);
            }
        }
    }
}

fn assert_no_replay_after(change: Change) {
    let mut rig = rig();
    let spans = spans(SUBTREES[0], LINE);
    prepare(&mut rig, change);
    assert_eq!(rig.read(victim()), Ok(NEW), "the control: with no attack");
    for first in 0..spans.len() {
        for end in [first + 1, spans.len()] {
            let before = prepare(&mut rig, change);
            assert_caught(&mut rig, &replay(&before, &spans[first..end]));
        }
    }
}

#[test]
fn old_lines_are_caught_alone_and_with_all_below_them() {
    assert_no_replay_after(overwrite);
}

#[test]
fn old_lines_are_caught_when_the_local_counter_has_come_round() {
    assert_no_replay_after(|rig| (0..63).for_each(|_| overwrite(rig)));
}

#[test]
fn old_lines_are_caught_when_the_page_was_cleared() {
    assert_no_replay_after(|rig| {
        rig.command(Command::Clear { page: (victim() ^ PROTECTED) / PAGE_BYTES }).unwrap();
        overwrite(rig);
    });
}

#[test]
fn old_lines_are_caught_when_the_subtree_was_revoked_and_written_again_alike() {
    assert_no_replay_after(|rig| {
        rig.command(Command::Revoke { subtree: SUBTREES[0] }).unwrap();
        fill(rig, SUBTREES[0], NEW);
    });
}

#[test]
fn the_memory_of_an_earlier_boot_is_caught_if_the_keys_are_new() {
    let mut rig = rig();
    for (boot, expected) in [(1, Err(Error::Tampered)), (0, Ok(OLD))] {
        let before = prepare(&mut rig, |_| {});
        rig.reset(keys(boot));
        rig.command(INIT).unwrap();
        for subtree in SUBTREES {
            fill(&mut rig, subtree, NEW);
        }
        assert_eq!(rig.read(victim()), Ok(NEW));
        rig.memory.dram = before;
        assert_eq!(rig.read(victim()), expected);
    }
}

#[test]
fn without_the_tag_check_the_same_attacks_work() {
    let mut rig = Rig::new(&without_the_tag_check(), keys(0)).unwrap();
    let spans = spans(SUBTREES[0], LINE);

    let before = prepare(&mut rig, overwrite);
    put(&mut rig, &replay(&before, &spans));
    assert_eq!(rig.read(victim()), Ok(OLD));

    prepare(&mut rig, overwrite);
    let attack = flip(&rig, spans[8], 0);
    put(&mut rig, &attack);
    assert_eq!(rig.read(victim()).map(|line| line[0]), Ok(NEW[0] ^ 1));

    prepare(&mut rig, overwrite);
    let attack = splice(&rig, &spans[8..], &self::spans(SUBTREES[1], LINE)[8..]);
    put(&mut rig, &attack);
    assert!(rig.read(victim()).is_ok_and(|line| line != NEW));
}

/// An old leaf would have the write use a keystream that the attacker has seen before.
#[test]
fn nothing_is_written_under_a_counter_that_fails_its_check() {
    for (design, is_sound) in [(design(), true), (without_the_tag_check(), false)] {
        let mut rig = Rig::new(&design, keys(0)).unwrap();
        let spans = spans(SUBTREES[0], LINE);
        let before = prepare(&mut rig, overwrite);
        put(&mut rig, &replay(&before, &spans[7..8]));
        rig.memory.written.clear();
        assert_eq!(rig.write(victim(), NEW).is_err(), is_sound);
        assert_eq!(rig.memory.written.is_empty(), is_sound);
    }
}

#[test]
fn an_overflow_does_not_give_a_changed_neighbour_a_good_tag() {
    let mut rig = rig();
    let neighbour = layout::line(SUBTREES[0], LINE + 1);
    let [.., data, tag] = layout::path(neighbour ^ PROTECTED);
    for attacked in [false, true] {
        let before = prepare(&mut rig, |_| {});
        if attacked {
            let attack = flip(&rig, data, 0);
            put(&mut rig, &attack);
        }
        let failure = (0..63).find_map(|_| rig.write(victim(), NEW).err());
        assert_eq!(failure, attacked.then_some(Error::Tampered));
        assert_eq!(bytes(&rig.memory.dram, tag) == bytes(&before, tag), attacked);
        assert_eq!(rig.read(neighbour), failure.map_or(Ok(OLD), Err));
    }
}

/// With zeros as the plaintext, memory holds the keystream itself.
#[test]
fn no_keystream_comes_twice() {
    let mut rig = rig();
    let page = (victim() ^ PROTECTED) / PAGE_BYTES;
    let mut seen = HashSet::from([[0; 16]]);
    rig.command(INIT).unwrap();
    for round in 0..4 {
        if round % 2 == 0 {
            fill(&mut rig, SUBTREES[0], [0; _]);
        }
        for address in [victim(), victim() + LINE_BYTES].repeat(130) {
            rig.write(address, [0; _]).unwrap();
            let keystream = rig.read(address ^ PROTECTED).unwrap();
            assert!(keystream.as_chunks().0.iter().all(|&block| seen.insert(block)));
        }
        let ends = [Command::Clear { page }, Command::Revoke { subtree: SUBTREES[0] }];
        rig.command(ends[round % 2]).unwrap();
    }
}

#[test]
fn the_plain_view_of_a_protected_line_can_only_spoil_it() {
    let mut rig = rig();
    prepare(&mut rig, overwrite);
    let ciphertext = rig.read(victim() ^ PROTECTED).unwrap();
    assert!(ciphertext.iter().zip(NEW).filter(|&(a, b)| *a == b).count() < 4);
    rig.write(victim() ^ PROTECTED, ciphertext).unwrap();
    assert_eq!(rig.read(victim()), Ok(NEW), "the control: a write that changes nothing");
    rig.write(victim() ^ PROTECTED, NEW).unwrap();
    assert_eq!(rig.read(victim()), Err(Error::Tampered));
}

#[test]
fn a_page_that_the_host_has_used_needs_clearing() {
    let mut rig = rig();
    let neighbour = victim() + LINE_BYTES;
    for cleared in [true, false] {
        prepare(&mut rig, overwrite);
        rig.write(neighbour ^ PROTECTED, NEW).unwrap();
        if cleared {
            rig.command(Command::Clear { page: (victim() ^ PROTECTED) / PAGE_BYTES }).unwrap();
        }
        assert_eq!((0..64).all(|_| rig.write(victim(), NEW).is_ok()), cleared);
        assert_eq!(rig.read(neighbour), if cleared { Ok([0; _]) } else { Err(Error::Tampered) });
    }
}
