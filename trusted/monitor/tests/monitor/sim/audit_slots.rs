//! The audit of slots: who holds each region, and the queues of calls.

use std::collections::HashMap;

use ringfort_calls::{REGIONS, SLOT_BYTES, SLOTS};
use ringfort_monitor::Owner;

use super::audit::Findings;
use super::{PAGE, R, System, U, V, W, X, pte, slot_address, sv39, target};

/// Where a record has its id, its queue and its slots, in words, and the words of a slot.
const ID: u64 = 7;
const QUEUE: u64 = 56;
const FIRST_SLOT: u64 = 160;
const SLOT_WORDS: u64 = 9;
const QUEUED: u64 = 1;
const ENDED: u64 = 2;

impl System<'_, true> {
    pub(super) fn audit_slots(&self, found: &mut Findings) {
        let mut holders = HashMap::new();
        for (record, _) in self.pages().filter(|(_, it)| matches!(it, Owner::Record { .. })) {
            let root = self.machine.peek(record + 8) * PAGE;
            self.audit_links(record + QUEUE * 8);
            for number in 0..SLOTS {
                let slot = record + (FIRST_SLOT + number * SLOT_WORDS) * 8;
                let [server, state, region] = [2, 3, 4].map(|at| self.machine.peek(slot + at * 8));
                let (region, is_usable) = (region * PAGE, state == 0 && region != 0);
                let entry = self.machine.peek(root + (REGIONS.start / SLOT_BYTES + number) * 8);
                // An enclave that is being destroyed need not map the regions of its withdrawn calls.
                let is_excused = entry == 0 && self.machine.peek(record) == ENDED;
                let expected = if is_usable { pte(region, V) } else { 0 };
                assert!(entry == expected || is_excused, "a slot maps what it does not hold");
                if region != 0 {
                    *holders.entry(region).or_insert(0) += 1;
                }
                if is_usable {
                    let addresses = (slot_address(number)..).step_by(PAGE as usize);
                    let pages = addresses.zip(self.region_pages(region));
                    found.mapped.extend(pages.map(|(at, page)| (sv39(root), at, page)));
                }
                if state == QUEUED {
                    self.audit_links(slot);
                    self.audit_queue(slot, server);
                }
            }
        }
        for (&region, &holders) in &holders {
            let data = self.region_pages(region);
            let pages = data.len() as u64;
            assert_eq!(self.owner(region), Some(Owner::Region { holders, pages }));
            assert!(pages > 0 && found.held.insert(region));
            for page in self.machine.contents(region).map(|(_, it)| target(it)).chain(data) {
                assert_eq!(self.owner(page), Some(Owner::InRegion));
                assert!(found.held.insert(page), "{page:#x} is held twice");
            }
        }
    }

    /// They must start at its first address, and have no gap.
    fn region_pages(&self, region: u64) -> Vec<u64> {
        let mut pages = Vec::new();
        for (table, pointer) in self.machine.contents(region) {
            assert_eq!(pointer % 1024, V);
            for (index, leaf) in self.machine.contents(target(pointer)) {
                assert_eq!(table * 512 + index, pages.len() as u64);
                assert_eq!(leaf & (V | R | W | X | U), V | R | W | U);
                pages.push(target(leaf));
            }
        }
        pages
    }

    fn audit_links(&self, node: u64) {
        for (there, back) in [(0, 8), (8, 0)] {
            let neighbour = self.machine.peek(node + there);
            assert!(matches!(self.owner(neighbour), Some(Owner::Record { .. })), "a stale link");
            assert_eq!(self.machine.peek(neighbour + back), node);
        }
    }

    /// A queued call is in its server's ring, unless that has ended.
    fn audit_queue(&self, slot: u64, server: u64) {
        let record = self.record(server);
        let exists = matches!(self.owner(record), Some(Owner::Record { .. }))
            && self.machine.peek(record + ID * 8) == server;
        if exists && self.machine.peek(record) != ENDED {
            let next = |&node: &u64| Some(self.machine.peek(node)).filter(|&it| it != slot);
            assert!(std::iter::successors(Some(slot), next).any(|it| it == record + QUEUE * 8));
        }
    }
}
