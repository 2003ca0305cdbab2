//! Bad requests get their errors, at the very edges too, and so do transfers that memory denies.

use ringfort_hw::engine::{Message, Request, Rig, design, opcode};
use ringfort_hw_model::engine::{
    Command, Error, LINE_BYTES, MEMORY_BYTES, META_ZONE_BYTES, METADATA_BYTES, Mode, PAGE_BYTES,
    PROTECTED, Registers, SUBTREE_SPAN,
};

use super::layout::{self, INIT, allocate, keys};
use super::pair::Pair;

const LAST_SUBTREE: u64 = MEMORY_BYTES / SUBTREE_SPAN - 1;
const LAST_LINE: u64 = MEMORY_BYTES - LINE_BYTES;

fn write_and_read(pair: &mut Pair, address: u64) {
    assert_eq!(pair.access(Message::put(address, [5; _])).err(), None);
    assert_eq!(pair.access(Message::get(address)), Ok([5; _]));
}

#[test]
fn each_mistake_has_its_error_and_the_engine_goes_on() {
    let mut pair = Pair::new(&design());
    write_and_read(&mut pair, 0);
    assert_eq!(pair.access(Message::get(PROTECTED)), Err(Error::Uninitialised));
    assert_eq!(pair.command(allocate(0)), Err(Error::Uninitialised));
    assert_eq!(pair.command(INIT), Ok(()));
    assert_eq!(pair.command(allocate(0)), Ok(()));

    for unknown in (5..=255).chain([0]) {
        assert_eq!(pair.command(Command::Unknown(unknown)), Err(Error::UnknownCommand));
    }
    for (command, error) in [
        (INIT, Error::Initialised),
        (allocate(0), Error::Allocated),
        (allocate(LAST_SUBTREE + 1), Error::OutOfRange),
        (Command::Allocate { subtree: 1, metadata: 8 }, Error::Misaligned),
        (Command::Allocate { subtree: 1, metadata: !63 }, Error::OutOfRange),
        (Command::Revoke { subtree: LAST_SUBTREE }, Error::Unallocated),
        (Command::Revoke { subtree: LAST_SUBTREE + 1 }, Error::OutOfRange),
        (Command::Clear { page: MEMORY_BYTES / PAGE_BYTES - 1 }, Error::Unallocated),
        (Command::Clear { page: MEMORY_BYTES / PAGE_BYTES }, Error::OutOfRange),
    ] {
        assert_eq!(pair.command(command), Err(error), "{command:x?}");
    }
    for (message, error) in [
        (Message::get(PROTECTED | SUBTREE_SPAN), Error::Unallocated),
        (Message::put(PROTECTED | LAST_LINE, [0; _]), Error::Unallocated),
        (Message::get(MEMORY_BYTES), Error::OutOfRange),
        (Message::put(PROTECTED | MEMORY_BYTES, [0; _]), Error::OutOfRange),
        (Message::get(PROTECTED | 32), Error::Misaligned),
        (Message { size: 3, mask: 0xff, ..Message::get(0) }, Error::Unsupported),
        (Message { opcode: opcode::ARITHMETIC_DATA, ..Message::get(0) }, Error::Unsupported),
        (Message { opcode: opcode::LOGICAL_DATA, ..Message::get(0) }, Error::Unsupported),
        (Message { opcode: opcode::INTENT, ..Message::get(0) }, Error::Unsupported),
    ] {
        assert_eq!(pair.access(message), Err(error), "{message:x?}");
    }
    write_and_read(&mut pair, PROTECTED);
    write_and_read(&mut pair, LAST_LINE);
}

#[test]
fn metadata_may_end_where_memory_does_and_no_later() {
    let mut pair = Pair::new(&design());
    let init = |meta_zone| Command::Init { meta_zone, stamp_limit: u64::MAX };
    assert_eq!(pair.command(init(LAST_LINE - META_ZONE_BYTES + 128)), Err(Error::OutOfRange));
    assert_eq!(pair.command(init(MEMORY_BYTES - META_ZONE_BYTES)), Ok(()));
    for subtree in (LAST_SUBTREE - 40..=LAST_SUBTREE).rev() {
        assert_eq!(pair.command(allocate(subtree)), Ok(()));
    }
    assert_eq!(pair.command(allocate(LAST_SUBTREE)), Err(Error::Allocated));

    pair.reset_during(&Request::Command(INIT), 0);
    let allocate = |metadata| Command::Allocate { subtree: 0, metadata };
    assert_eq!(pair.command(INIT), Ok(()));
    assert_eq!(pair.command(allocate(LAST_LINE - METADATA_BYTES + 128)), Err(Error::OutOfRange));
    assert_eq!(pair.command(allocate(MEMORY_BYTES - METADATA_BYTES)), Ok(()));
    write_and_read(&mut pair, layout::line(0, 65_535));
}

/// Each limit stops the run at another step: in a leaf, an inner node or a top, of either tree.
#[test]
fn the_engine_locks_at_its_last_stamp_wherever_that_is_needed() {
    let mut pair = Pair::new(&design());
    for stamp_limit in (0..6).chain(96..108) {
        let init = Command::Init { meta_zone: layout::META_ZONE, stamp_limit };
        assert_eq!(pair.command(init), Ok(()));
        let failure = (0..40).find_map(|subtree| {
            let write = Message::put(layout::line(subtree, 0), [1; _]);
            pair.command(allocate(subtree)).and_then(|()| pair.access(write)).err()
        });
        assert_eq!(failure, Some(Error::Exhausted));
        assert_eq!(pair.access(Message::get(0)), Err(Error::Exhausted));
        pair.reset_during(&Request::Command(INIT), 0);
    }
}

#[test]
fn a_denied_transfer_locks_the_engine_only_if_protection_depends_on_it() {
    let mut rig = Rig::new(&design(), keys(0)).unwrap();
    let address = layout::line(1, 70);
    for (start, length) in layout::path(address ^ PROTECTED) {
        for is_write in [false, true] {
            rig.reset(keys(0));
            rig.command(INIT).unwrap();
            rig.command(allocate(1)).unwrap();
            rig.memory.broken = start..start + length;
            assert_eq!(rig.read(address), Ok([0; _]), "what was never written is not needed");

            if is_write {
                assert_eq!(rig.write(address, [1; _]), Err(Error::Tampered));
            } else {
                rig.memory.broken = 0..0;
                rig.write(address, [1; _]).unwrap();
                rig.memory.broken = start..start + length;
                assert_eq!(rig.read(address), Err(Error::Tampered));
            }
        }
    }
}

#[test]
fn data_that_memory_marks_as_corrupt_counts_as_denied() {
    let mut rig = Rig::new(&design(), keys(0)).unwrap();
    let address = layout::line(1, 70);
    for (start, length) in layout::path(address ^ PROTECTED) {
        rig.reset(keys(0));
        rig.memory.corrupt = 0..0;
        rig.command(INIT).unwrap();
        rig.command(allocate(1)).unwrap();
        rig.write(address, [1; _]).unwrap();
        assert_eq!(rig.read(address), Ok([1; _]), "the control: with no mark");
        rig.memory.corrupt = start..start + length;
        assert_eq!(rig.read(address), Err(Error::Tampered));
    }
    rig.reset(keys(0));
    rig.memory.corrupt = 0..64;
    assert_eq!(rig.read(0), Err(Error::OutOfRange));
}

#[test]
fn a_denied_plain_access_is_out_of_range() {
    let mut rig = Rig::new(&design(), keys(0)).unwrap();
    rig.memory.broken = 0..64;
    assert_eq!(rig.read(0), Err(Error::OutOfRange));
    assert_eq!(rig.write(0, [1; _]), Err(Error::OutOfRange));
    assert_eq!(rig.write(64, [1; _]), Ok(()));
}

#[test]
fn an_unknown_register_reads_as_zero_and_changes_no_other() {
    let mut pair = Pair::new(&design());
    pair.set_registers(Registers { mode: Mode::Enclave, hole_start: 0x5000, hole_size: 0x2000 });
    assert_eq!(pair.rig.write_register(3, !1), 0);
    let answers = [0x4fff, 0x5000, 0x6fff, 0x7000].map(|address| pair.rig.protects(false, address));
    assert_eq!(answers, [true, false, false, true]);
}
