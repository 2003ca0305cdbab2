//! The audit of the hardware: subtrees and their rooms, what is encrypted, and each hart's registers.

use std::collections::BTreeSet;

use ringfort_calls::{PRIVATE, REGIONS, ROOM_PAGES, SHARED};
use ringfort_hw_model::engine::{METADATA_BYTES, Mode, PROTECTED, SUBTREE_SPAN};
use ringfort_hw_model::walker::{ENCLAVE, GUARD, Privilege, READABLE, Register};
use ringfort_monitor::Owner;

use super::{HARTS, KERNEL, LEAVES, LINE, PAGE, System};

/// The word of a record that holds its locked ways.
const WAYS: u64 = 55;

impl System<'_, true> {
    /// The first page of a spare room is linked as a free one is.
    #[inline(never)]
    pub(super) fn starts_spare_room(&self, page: u64) -> bool {
        self.owner(page + PAGE) == Some(Owner::Room)
            && !self.machine.chip().rooms.values().any(|&room| room == page + PAGE)
    }

    pub(super) fn audit_chip(&self) {
        self.audit_subtrees();
        let touched = std::mem::take(&mut self.machine.chip().touched);
        for page in touched {
            self.audit_contents(page);
        }
        (0..HARTS).for_each(|hart| self.audit_registers(hart));
    }

    /// Whether a page is protected, unless it is the engine's.
    fn is_protected(&self, page: u64, owner: Owner) -> Option<bool> {
        let is_engines = owner == Owner::Room || self.machine.zone().contains(&page);
        (!is_engines).then_some(!matches!(owner, Owner::Host { .. }))
    }

    fn audit_subtrees(&self) {
        let (mut needed, mut lent) = (BTreeSet::new(), BTreeSet::new());
        for (page, owner) in self.pages() {
            if self.is_protected(page, owner) == Some(true) {
                needed.insert(page / SUBTREE_SPAN);
            } else if owner == Owner::Room {
                lent.insert(page);
            }
        }
        let rooms = self.machine.chip().rooms.clone();
        assert!(rooms.keys().eq(&needed), "subtrees {rooms:x?} exist, and {needed:x?} are needed");
        for room in rooms.into_values().filter(|room| !self.machine.zone().contains(room)) {
            let mut pages = (room..room + METADATA_BYTES).step_by(PAGE as usize);
            assert!(pages.all(|page| lent.remove(&page)), "the room at {room:#x} is not its own");
        }
        let is_linked = |&&page: &&u64| matches!(self.owner(page), Some(Owner::Free { .. }));
        let spare = lent.iter().filter(is_linked).count() as u64;
        assert_eq!(lent.len() as u64, spare * ROOM_PAGES, "a room has leaked");
    }

    /// Read as its owner would read it, a page holds what was stored there.
    fn audit_contents(&self, page: u64) {
        let Some(protected) = self.is_protected(page, self.holder(page)) else { return };
        for line in (page..page + PAGE).step_by(LINE as usize) {
            let expected: [_; 8] =
                std::array::from_fn(|word| self.machine.peek(line + word as u64 * 8).to_le_bytes());
            let found = self.machine.chip().inspect(line | (u64::from(protected) * PROTECTED));
            assert_eq!(found.unwrap(), expected.as_flattened(), "{line:#x} does not read back");
        }
    }

    fn audit_registers(&self, hart: usize) {
        let record = self.in_enclave(hart).then(|| self.running(hart).unwrap());
        let ways = record.map_or(0, |record| self.machine.peek(record + WAYS * 8));
        assert_eq!(self.machine.locked_ways(hart), ways, "the locked ways of hart {hart}");
        let chip = self.machine.chip();
        let modes = chip.modes[hart];
        if record.is_some() {
            let edges = [PRIVATE.start, REGIONS.end - 1, SHARED.start, SHARED.end - 1];
            assert_eq!(edges.map(|address| modes.protects(address)), [true, true, false, false]);
        } else {
            assert!(modes.mode == Mode::Host && modes.hole_size <= KERNEL.start - LEAVES);
        }
        let control = chip.walkers[hart].read(Privilege::Machine, Register::Control).unwrap();
        let guarded = GUARD | READABLE | record.map_or(0, |_| ENCLAVE);
        assert_eq!(control, if self.machine.nested { 0 } else { guarded });
    }
}
